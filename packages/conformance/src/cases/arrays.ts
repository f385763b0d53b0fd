/** The array library, against NumPy's values; and its scans and scatters at sizes that take many groups of threads. */
import * as core from '@custos/core';
import { complex, DeviceBuffer, finfo, isDType, OverflowError, tree, type Device, type DType } from '@custos/core';
import { BOTH, type Mode } from '../agree.js';
import { holds, Mismatch, refuses, same, show } from '../assert.js';
import type { Case } from '../context.js';
import { NUMPY } from '../oracle/numpy.js';
import { group, test } from './define.js';

const ARRAY = /^(\w+)(\[.*\]) ?(.*)$/;
/** These wait for the device, and so do not compile. */
const ASYNC = ['filter', 'nonzero', 'unique'];
/** Their floats lie within a few roundings of NumPy's. Those of the others are the same. */
const ROUNDED = ['cov', 'interp', 'norm', 'nanMean', 'quantile', 'histogram'];

function decoded(device: Device, given: unknown): unknown {
  if (Array.isArray(given)) return given.map((item) => decoded(device, item));
  if (typeof given === 'object' && given !== null)
    return Object.fromEntries(Object.entries(given).map(([key, item]) => [key, decoded(device, item)]));
  if (typeof given !== 'string') return given;
  const [, dtype, shape, text] = ARRAY.exec(given) ?? [];
  if (!dtype) return given.endsWith('Infinity') ? Number(given) : given;
  const words = text === '' ? [] : text!.split(' ');
  const values = /[iu]64/.test(dtype) ? words.map(BigInt) : words.map(Number);
  const lengths = JSON.parse(shape!) as number[];
  if (dtype[0] !== 'c') return device.from(values, { dtype: dtype as DType, shape: lengths });
  const parts = device.from(values, { dtype: finfo(dtype as DType).dtype, shape: [...lengths, 2] });
  return complex(parts.slice('...', 0), parts.slice('...', 1));
}

function called(device: Device, name: string, args: readonly unknown[]): unknown {
  const isMethod = name in DeviceBuffer.prototype;
  const owner = isMethod ? (args[0] as object) : name in device ? device : core;
  return Reflect.apply(Reflect.get(owner, name) as () => unknown, owner, args.slice(Number(isMethod)));
}

async function checkResult(found: unknown, expected: unknown, isRounded: boolean, what: string): Promise<void> {
  const [buffers, wanted] = [tree.flatten({ found }), tree.flatten({ found: expected })];
  same(Object.keys(buffers).sort(), Object.keys(wanted).sort(), `${what}: the results`);
  for (const [key, model] of Object.entries(wanted)) {
    const buffer = buffers[key]!;
    same([buffer.dtype, ...buffer.shape], [model.dtype, ...model.shape], `${what}: the form of ${key}`);
    const [actual, values] = [Array.from((await buffer.read()) as Float64Array), (await model.read()) as Float64Array];
    const tolerance = isRounded && isDType(model, ['real floating', 'complex floating']) ? 8 * finfo(model).eps : 0;
    const agrees = (value: number, i: number): boolean =>
      value === values[i] ||
      Object.is(value, values[i]) ||
      (tolerance > 0 && Number.isFinite(values[i]) && Math.abs(value - values[i]!) <= tolerance * Math.abs(values[i]!));
    if (!actual.every(agrees)) throw new Mismatch(`${what}: ${key} is ${show(actual)}, expected ${show([...values])}`);
  }
}

/** Makes the calls of one function whose dtypes are all among `dtypes`. */
export async function agreesWithNumPy(
  device: Device,
  name: string,
  modes: readonly Mode[],
  dtypes: readonly string[] = device.info.dtypes,
): Promise<void> {
  for (const call of NUMPY[name]!) {
    const text = JSON.stringify(call).replaceAll('"c64', '"f32').replaceAll('"c128', '"f64');
    if (!(text.match(/\b[fiu](8|16|32|64)\b/g) ?? []).every((dtype) => dtypes.includes(dtype))) continue;
    const [args, expected] = decoded(device, call) as [unknown[], unknown];
    const run = (): unknown => called(device, name, args);
    using compiled = device.compile(run);
    for (const mode of ASYNC.includes(name) ? ['eager'] : modes) {
      const what = `${mode} ${name} of ${JSON.stringify(call[0])}`;
      await checkResult(await (mode === 'eager' ? run : compiled)(), expected, ROUNDED.includes(name), what);
    }
  }
}

const scrambled = (i: number): number => Math.imul(i + 1, 0x9e3779b1) >> 8;

function running(values: readonly number[], step: number, combine: (a: number, b: number) => number): number[] {
  const totals = [...values];
  for (let i = step; i < totals.length; i++) totals[i] = combine(totals[i - step]!, totals[i]!);
  return totals;
}

export function arrayCases(thorough: boolean): Case[] {
  const long = (at: (i: number) => number): number[] => Array.from({ length: 140_000 }, (_, i) => at(i));
  return group('arrays', [
    (thorough ? Object.keys(NUMPY) : ['scatter']).map((name) =>
      test(`${name} gives what NumPy does`, (context) => {
        const dtypes = context.device.info.dtypes.filter((dtype) => thorough || /i32|f64/.test(dtype));
        return agreesWithNumPy(context.device, name, thorough ? BOTH : ['eager'], dtypes);
      }),
    ),
    test('running maxima and products along a long row and down long columns', async ({ device }) => {
      const rising = long((i) => (i === 139_000 ? NaN : (scrambled(i) % 1000) + i - 2e5));
      // The powers of two take turns, so that every partial product is exact.
      const factors = long((i) => (scrambled(i) % 2 === 0 ? 1 : -1) * (i % 8 < 4 ? 2 : 0.5));
      for (const width of thorough ? [1, 4] : [1]) {
        const [x, y] = [rising, factors].map((values) => device.from(values, { shape: [-1, width] }));
        await holds(x!.cummax(0), running(rising, width, Math.max));
        await holds(
          y!.cumprod(0),
          running(factors, width, (a, b) => a * b),
        );
      }
    }),
    test('a running product of integers that does not fit is an OverflowError', async ({ device }) => {
      const product = (...factors: number[]): DeviceBuffer => device.from(factors, { dtype: 'i32' }).cumprod();
      await holds(product(2 ** 16, -(2 ** 15), 0, 2 ** 30, 2 ** 30), [2 ** 16, -(2 ** 31), 0, 0, 0]);
      for (const last of [2 ** 15, 2 ** 16]) await refuses(OverflowError, () => product(2 ** 16, last, 0).read());
    }),
    test('of many values that meet in a scatter, the last, the greatest or the least wins', async ({ device }) => {
      const [places, values] = [long((i) => Math.abs(scrambled(i)) % 37), long((i) => scrambled(3 * i) / 4)];
      const combiners = { set: (_: number, value: number) => value, max: Math.max, min: Math.min };
      for (const [combine, choose] of Object.entries(combiners)) {
        const expected = new Array<number>(40).fill(0);
        places.forEach((place, i) => (expected[place] = choose(expected[place]!, values[i]!)));
        const options = { combine: combine as 'set' };
        await holds(device.zeros([40]).scatter(places, device.from(values), 0, options), expected);
      }
    }),
  ]);
}
