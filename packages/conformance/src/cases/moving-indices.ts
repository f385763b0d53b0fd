/** The random programs, compiled once and called with slice bounds that differ from call to call. */
import type { DType } from '@custos/core';
import { asBuffer, asTensor, matches, upload, type Tensor } from '../agree.js';
import type { Case, Context } from '../context.js';
import { whole } from '../data.js';
import { group, test } from './define.js';
import { EXACT, holdsFor, play, scripts, type Script, type Step } from './programs.js';

const CALLS = 4;

/** Gives the next bound. `at` says what it is in each call. */
type NextBound = (at: (call: number) => number) => number;

/** A line or a window of `a`, forwards or backwards, whose shape is the same wherever it lies. */
function moved(a: Tensor, choice: number, next: NextBound): Tensor {
  const axis = choice % 2;
  const source = choice & 2 ? a.flip(axis) : a;
  const length = a.shape[axis]!;
  const before = axis === 0 ? [] : [null];
  if (choice % 5 === 0) {
    const index = next((call) => ((choice + 3 * call) % (2 * length)) - length);
    return source.slice(...before, index).unsqueeze(axis);
  }
  const kept = Math.max(1, length - 3);
  const start = (call: number): number => (choice + call) % (length - kept + 1);
  return source.slice(...before, [next(start), next((call) => start(call) + kept)]);
}

/** Every third of the program's values, so that the others may be fused away. */
function run(script: Script, inputs: Tensor[], next: NextBound): Tensor[] {
  const table = Object.entries(EXACT).map(([name, step]): [string, Step] => [
    name,
    (a, b, choice) => step(moved(a, choice, next), choice & 4 ? moved(b, choice >> 3, next) : b, choice),
  ]);
  const values = play(Object.fromEntries(table), script, inputs).slice(inputs.length);
  return values.filter((_, i) => (values.length - i) % 3 === 1);
}

async function callsAgree({ device }: Context, dtype: DType, script: Script): Promise<void> {
  const program = (inputs: Tensor[], ...bounds: number[]): Tensor[] => run(script, inputs, () => bounds.shift()!);
  using compiled = device.compile(program as never as () => void);
  for (let call = 0; call < CALLS; call++) {
    const inputs = [1, 2].map((seed) => whole(dtype, script.shape, seed + call));
    const copies = inputs.map((input) => input.clone());
    const bounds: number[] = [];
    const expected = [...run(script, copies, (at) => bounds[bounds.push(at(call)) - 1]!), ...copies];
    await device.scope(() => {
      const buffers = inputs.map((input) => asTensor(upload(device, input)));
      const results = [...(compiled as never as typeof program)(buffers, ...bounds), ...buffers];
      return Promise.all(
        results.map((result, i) => matches(asBuffer(result), expected[i]!, `call ${call}, value ${i}`)),
      );
    });
  }
}

export function movingIndexCases(thorough: boolean): Case[] {
  const dtypes: DType[] = thorough ? ['f32', 'f32', 'f32', 'i32', 'u8', 'i16', 'i64', 'f64'] : ['f32'];
  return group('moving indices', [
    test('an index into a reversed temporary', async ({ device }) => {
      const program = (x: Tensor, index: number): Tensor => x.mul(2).flip(0).slice(index).add(0);
      using compiled = device.compile(program as never as () => void);
      const x = whole('i32', [10], 1);
      using buffer = upload(device, x);
      for (const index of [3, 0, 9, -4]) {
        using result = asBuffer((compiled as never as typeof program)(asTensor(buffer), index));
        await matches(result, program(x, index), `index ${index}`);
      }
    }),
    dtypes.map((dtype, seed) =>
      test(`random programs in ${dtype}, seed ${seed}`, (context) => {
        context.needDTypes(dtype);
        return holdsFor(scripts(EXACT, 20), seed, thorough ? 20 : 2, (script) => callsAgree(context, dtype, script));
      }),
    ),
  ]);
}
