/** Operands that their common dtype cannot hold. The expected values come from JS's exact comparisons, or by hand. */
import { DTYPES, DTypeError, where, type Device, type DeviceBuffer, type DType } from '@custos/core';
import { check, holds, refuses, show } from '../assert.js';
import type { Case } from '../context.js';
import { isFloat, rangeOf, type Value } from '../oracle/dtypes.js';
import { BINARY } from '../oracle/functions.js';
import { wordsAt } from '../oracle/philox.js';
import { group, test } from './define.js';

const RELATIONS = ['eq', 'ne', 'lt', 'le', 'gt', 'ge'] as const;
const INTEGERS = DTYPES.filter((dtype) => dtype !== 'bool' && !isFloat(dtype));

type Formula = (x: DeviceBuffer, number: number) => DeviceBuffer[];

/** Runs `formula` with each number in turn: eagerly, and in both compiled forms, where the number is a parameter. */
async function inEveryForm<N extends Value>(
  x: DeviceBuffer,
  formula: Formula,
  numbers: readonly N[],
  expected: (number: N) => Value[][],
): Promise<void> {
  using compiled = x.device.compile(formula);
  using frozen = x.device.compile(formula as never as () => DeviceBuffer[], { frozen: true });
  for (const [form, run] of Object.entries<Formula>({ eager: formula, compiled, frozen })) {
    for (const number of numbers) {
      const results = run(x, number as number);
      const wanted = expected(number);
      await Promise.all(results.map((result, i) => holds(result, wanted[i]!, `${form}, result ${i} for ${number}`)));
    }
  }
}

function edgesOf(dtype: DType): bigint[] {
  const [least, greatest] = rangeOf(dtype);
  const inner = [-2n, -1n, 0n, 1n, 2n, 2049n, 2n ** 24n + 1n, -(2n ** 24n) - 1n, 2n ** 60n, 2n ** 60n + 1n];
  return [least, least + 1n, greatest - 1n, greatest, ...inner.filter((value) => value > least && value < greatest)];
}

function withNumbers(dtype: DType): Case {
  return test(`${dtype} is compared with any number`, async (context) => {
    context.needDTypes(dtype);
    const values = edgesOf(dtype);
    const [least, greatest] = rangeOf(dtype);
    const ends = [least, greatest].flatMap((end) => [-1, -0.5, 0, 0.5, 1].map((step) => Number(end) + step));
    await inEveryForm(
      context.device.from(values, { dtype }),
      (x, number) => RELATIONS.map((name) => x[name](number)),
      [...new Set([1, 0.5, -1.5, NaN, Infinity, -Infinity, 1e30, ...ends]), greatest, greatest + 1n, least - 1n],
      (number) => RELATIONS.map((name) => values.map((value) => Number(BINARY[name].test(value, number)))),
    );
  });
}

const FLOAT_EDGES = [
  NaN,
  Infinity,
  0,
  0.5,
  1,
  2048,
  2 ** 24,
  2 ** 31 - 128,
  2 ** 31,
  2 ** 32,
  2 ** 60,
  2 ** 63,
  2 ** 64,
];

function withBuffers(left: DType, right: DType): Case {
  return test(`${left} is compared exactly with ${right}`, async (context) => {
    context.needDTypes(left, right);
    const { device } = context;
    const x = device.from(edgesOf(left), { dtype: left }).unsqueeze(1);
    const y = device.from(isFloat(right) ? FLOAT_EDGES.flatMap((size) => [size, -size]) : edgesOf(right), {
      dtype: right,
    });
    const [xs, ys] = [[...(await x.read())], [...(await y.read())]];
    const table = (name: (typeof RELATIONS)[number], mirrored: boolean): number[] =>
      xs.flatMap((a) => ys.map((b) => Number(mirrored ? BINARY[name].test(b, a) : BINARY[name].test(a, b))));
    using all = device.compile(() => RELATIONS.flatMap((name) => [x[name](y), y[name](x)]));
    const checks = all().map((result, i) => holds(result, table(RELATIONS[i >> 1]!, i % 2 === 1), RELATIONS[i >> 1]));
    await Promise.all([...checks, holds(x.lt(y), table('lt', false), 'eager lt')]);
  });
}

const PAIRS: readonly (readonly [DType, DType])[] = [
  ['i32', 'u32'],
  ['i8', 'u64'],
  ['i64', 'u64'],
  ['i16', 'f16'],
  ['i32', 'bf16'],
  ['i32', 'f32'],
  ['u32', 'f32'],
  ['i64', 'f32'],
  ['i64', 'f64'],
  ['u64', 'f64'],
];

/** Values one over and one under a tie between two floats, which a first rounding would move onto it. */
function castsOnce(from: DType, to: DType, precision: number): Case {
  return test(`a cast from ${from} to ${to} rounds once`, async (context) => {
    context.needDTypes(from, to);
    const [least, greatest] = rangeOf(from);
    const pairs = Array.from({ length: 64 - 25 }, (_, i) => 1n << BigInt(25 + i))
      .flatMap((power) => {
        const half = power >> BigInt(precision);
        return [
          [power + half + 1n, power + 2n * half],
          [power + 3n * half - 1n, power + 2n * half],
          [power + half, power],
          [2n * power - 1n, 2n * power],
        ];
      })
      .flatMap((pair) => [pair, pair.map((value) => -value)])
      .filter(([value]) => value! >= least && value! <= greatest) as [bigint, bigint][];
    const values = pairs.map(([value]) => value);
    const expected = pairs.map(([, rounded]) => Number(rounded));
    await holds(context.device.from(values, { dtype: from }).cast(to), expected, 'on the device');
    await holds(context.device.from(values, { dtype: to }), expected, 'on the host');
  });
}

const halves = (device: Device, values: number[]): DeviceBuffer => device.from(values, { dtype: 'f16' });

export function mixedOperandCases(thorough: boolean): Case[] {
  return group('mixed operands', [
    (thorough ? INTEGERS : (['u8', 'i32', 'u64'] as const)).map(withNumbers),
    PAIRS.map(([left, right]) => withBuffers(left, right)),
    test('a bound beyond the dtype binds nothing', async (context) => {
      context.needDTypes('u8');
      const bytes = context.device.from(Uint8Array.of(0, 50, 255));
      await inEveryForm(
        bytes,
        (x, high) => [x.clip(10, high), x.clip(-5, high), x.minimum(high), x.maximum(-Infinity)],
        [100, 300, Infinity],
        (high) => [10, 0, 0].map((low) => [low, 50, Math.min(high, 255)]).concat([[0, 50, 255]]),
      );
      await refuses(DTypeError, () => bytes.clip(300, 400), /cannot hold 300/);
      await refuses(DTypeError, () => bytes.minimum(-1), /cannot hold -1/);
      await refuses(DTypeError, () => bytes.clip(0.5, 2), /cannot hold 0.5/);
    }),
    (['i32', 'u32', 'i64', 'u64'] as const).map((dtype) =>
      test(`softmax tells apart the greatest values of ${dtype}`, async (context) => {
        context.needDTypes(dtype);
        const [least, greatest] = rangeOf(dtype);
        const x = context.device.from([least, greatest - 1n, greatest], { dtype });
        using compiled = context.device.compile((row: DeviceBuffer) => row.logSoftmax().exp());
        for (const result of [x.softmax(), compiled(x)]) {
          const shares = await result.read();
          const near = [0, 0.26894142, 0.73105858].every((share, i) => Math.abs(Number(shares[i]) - share) < 1e-6);
          check(near, `${show(shares)} are 0, 1 / (1 + e) and e / (1 + e)`);
        }
      }),
    ),
    test('a number that f16 would lose stays f32 in arithmetic', async (context) => {
      context.needDTypes('f16');
      const products = new Map([
        [2049, [0, 20.484375, Infinity]],
        [65536, [0, 655.5, Infinity]],
        [-1e9, [0, -Infinity, -Infinity]],
        [1e-8, [0, 0, 1258 * 2 ** -21]],
      ]);
      const x = halves(context.device, [0, 0.01, 60000]);
      await inEveryForm(
        x,
        (y, factor) => [y.mul(factor)],
        [...products.keys()],
        (factor) => [products.get(factor)!],
      );
      await holds(x.slice(2).div(1e5), [0.60009765625]);
      await holds(x.slice(2).sub(70000), [-10000]);
      await holds(x.slice(2).mod(1e5), [60000]);
      await holds(x.slice([2]).scatterAdd([0], -70000), [-10000]);
    }),
    test('a number that f16 would make zero or infinite is compared as it is', async (context) => {
      context.needDTypes('f16');
      const x = halves(context.device, [0, 0.1, Infinity]);
      await holds(x.lt(1e-10), [1, 0, 0]);
      await holds(x.gt(1e5), [0, 0, 1]);
      await holds(x.eq(0.1), [0, 1, 0]);
    }),
    test('an integer that f16 would lose stays f32 in arithmetic', async (context) => {
      context.needDTypes('f16');
      const { device } = context;
      const words = device.from(Int32Array.of(70000, 2049));
      const factors = halves(device, [0.5, 3]);
      await holds(factors.mul(words), [35008, 6144]);
      await holds(words.div(halves(device, [4])), [17504, 512]);
      await holds(factors.matmul(words), [41152]);
      await holds(
        halves(device, [0.5, 0, 0, 3])
          .reshape([2, 2])
          .matmul(words.unsqueeze(1).broadcastTo([2, 2])),
        [35008, 35008, 6144, 6144],
      );
    }),
    test('a wide integer keeps its digits where a float cancels it', async (context) => {
      const { device } = context;
      const ids = device.from([1_700_000_001, 2 ** 31 - 3, -1_700_000_063, 5], { dtype: 'i32' });
      const near = device.from([1_700_000_000, 2 ** 31, -1_700_000_000, 0.5], { dtype: 'f32' });
      await holds(ids.sub(near), [1, -3, -63, 4.5]);
      await holds(near.sub(ids), [-1, 3, 63, -4.5]);
      await holds(near.neg().add(ids), [1, -3, -63, 4.5]);
      await holds(
        device
          .from([2 ** 32 - 2, 2 ** 31 + 1], { dtype: 'u32' })
          .sub(device.from([2 ** 32, 2 ** 31], { dtype: 'f32' })),
        [-2, 1],
      );
      if (!context.has('i64') || !context.has('f64')) return;
      await holds(device.from([2n ** 40n + 997n]).sub(device.from([2 ** 40], { dtype: 'f32' })), [997]);
      await holds(device.from([2n ** 60n - 7n]).sub(device.from([2n ** 60n + 1n], { dtype: 'u64' })), [-8]);
    }),
    test('where refuses a whole number that it would make f32 and change', async ({ device }) => {
      const flags = device.from([true, false]);
      await refuses(DTypeError, () => where(flags, 2 ** 24 + 1, 0), /f32 by default/);
      await holds(where(flags, -1e9, 2 ** 24), [-1e9, 2 ** 24]);
    }),
    test('gelu has its limits at the infinities', async ({ device }) => {
      const x = device.from([-Infinity, -1e30, Infinity, NaN]);
      for (const approximate of [false, true]) await holds(x.gelu({ approximate }), [0, 0, Infinity, NaN]);
    }),
    (['i32', 'u32', 'i64', 'u64'] as const).flatMap((from) => [castsOnce(from, 'bf16', 8), castsOnce(from, 'f32', 24)]),
    (['u32', 'i64', 'u64'] as const).map((dtype) =>
      test(`random integers of ${dtype} have the bits of Philox, over its whole range`, async (context) => {
        context.needDTypes(dtype);
        const [least, greatest] = rangeOf(dtype);
        const rng = context.device.rng(7);
        const ranges = [
          [least, greatest + 1n],
          [greatest - 9n, greatest + 1n],
          [5n, greatest / 3n],
        ] as const;
        for (const [draw, [low, high]] of ranges.entries()) {
          const expected = Array.from({ length: 100 }, (_, place) => {
            const words = wordsAt(7n, BigInt(draw), place).slice(0, high - low > 2n ** 32n ? 4 : 2);
            const fraction = words.reduce((bits, word) => (bits << 32n) | word);
            return low + ((fraction * (high - low)) >> BigInt(32 * words.length));
          });
          await holds(rng.integers(low, high, [100], { dtype }), expected, `from ${low} to ${high}`);
        }
        await refuses(DTypeError, () => rng.integers(0, greatest + 2n, [1], { dtype }), /cannot hold/);
      }),
    ),
  ]);
}
