/**
 * Seeded random programs. A program is a list of steps, each of which reads the values so far and adds one. A step
 * makes sense of any numbers that it is given, so every list is a valid program, and fast-check can shrink freely.
 */
import type { DType } from '@custos/core';
import fc from 'fast-check';
import { agree, asBuffer, asTensor, concat, matches, stack, upload, where, type Tensor } from '../agree.js';
import { Mismatch } from '../assert.js';
import type { Case, Context } from '../context.js';
import { uniform, whole } from '../data.js';
import { group, test } from './define.js';
import { gradientsAgree } from './gradients.js';

/** `choice` picks among a step's variants. */
export type Step = (a: Tensor, b: Tensor, choice: number) => Tensor;

/** Every value is a matrix. This gives views of two that broadcast against each other. */
function fitted(a: Tensor, b: Tensor): [Tensor, Tensor] {
  const common = (axis: number): number => Math.min(a.shape[axis]!, b.shape[axis] === 1 ? Infinity : b.shape[axis]!);
  return [a.slice([0, common(0)], [0, common(1)]), b.slice([-common(0)], [-common(1)])];
}

const between =
  (combine: (a: Tensor, b: Tensor) => Tensor): Step =>
  (a, b) =>
    combine(...fitted(a, b));

const VIEWS: Record<string, Step> = {
  transpose: (a) => a.T,
  flip: (a, _, choice) => a.flip(choice % 2),
  window: (a, _, choice) => a.slice([choice % a.shape[0]!], [0, 1 + ((choice >> 2) % a.shape[1]!)]),
  step: (a, _, choice) => (choice % 2 ? a.slice([null, null, 2]) : a.slice(null, [null, null, -2])),
};

const LINEAR: Record<string, Step> = {
  add: between((a, b) => a.add(b)),
  sub: between((a, b) => a.sub(b)),
  reshape: (a) => a.reshape([a.shape[1]!, -1]).clone(),
  concat: (a, b) =>
    concat(
      fitted(a, b).map((part) => part.slice(null, [0, 1])),
      0,
    ),
};

/** Whole numbers stay whole and small, so every result is exact. */
const tamed = (x: Tensor): Tensor => x.mod(16);

function product(a: Tensor, b: Tensor): Tensor {
  const inner = Math.min(a.shape[1]!, b.shape[0]!);
  return a.slice(null, [0, inner]).matmul(b.slice([0, inner]));
}

export const EXACT: Record<string, Step> = {
  ...VIEWS,
  ...LINEAR,
  mul: between((a, b) => tamed(a.mul(b))),
  where: between((a, b) => where(a.lt(b), a.add(1), b)),
  sum: (a, _, choice) => tamed(a.sum(choice % 2, { keepDims: true })).cast(a.dtype),
  centre: (a, _, choice) => a.sub(a.max(choice % 2, { keepDims: true })),
  cumsum: (a, _, choice) => tamed(a.cumsum(choice % 2)).cast(a.dtype),
  matmul: (a, b) => tamed(product(a, b)),
  gather: (a, b) => a.take(b.slice(0).cast('i32').mod(a.shape[0]!), 0),
  assign: (a, b) => {
    const [target, source] = fitted(a, b);
    target.assign(source);
    return target;
  },
  update: (a, b) => {
    const [target, source] = fitted(a, b);
    target.assign(tamed(target.add(source)));
    return a;
  },
  fill: (a, _, choice) => {
    a.slice(choice % a.shape[0]!).fill(choice % 7);
    return a;
  },
};

/** Steps whose choice decides only a number or an offset. */
const MOVING: Record<string, Step> = {
  shift: (a, _, choice) => tamed(a.add(choice % 4).mul(choice % 3)),
  row: (a, _, choice) => a.slice(choice % a.shape[0]!).unsqueeze(0),
  column: (a, _, choice) => a.slice(null, choice % a.shape[1]!).unsqueeze(1),
  pick: (a, _, choice) => stack([a.slice(choice % a.shape[0]!), a.slice(0)], 0),
};

const CHANGING = { ...EXACT, ...MOVING };
const CALLS = 7;

const SMOOTH: Record<string, Step> = {
  ...VIEWS,
  ...LINEAR,
  mul: between((a, b) => a.mul(b.tanh())),
  div: between((a, b) => a.div(b.mul(b).add(1))),
  mean: (a, _, choice) => a.mean(choice % 2, { keepDims: true }),
  sin: (a) => a.sin(),
  softmax: (a, _, choice) => a.softmax(choice % 2),
  matmul: (a, b) => product(a, b).mul(0.25),
};

export interface Script {
  readonly shape: [number, number];
  /** Each step's name, its arguments counted back from the newest value, and its choice. */
  readonly steps: [string, number, number, number][];
}

export function scripts(steps: Record<string, Step>, longest: number): fc.Arbitrary<Script> {
  const length = fc.integer({ min: 1, max: longest });
  const step = fc.tuple(fc.constantFrom(...Object.keys(steps)), fc.nat(2), fc.nat(7), fc.nat(63));
  return fc.record({
    shape: fc.tuple(length, length),
    steps: fc.array(step, { minLength: 1, maxLength: 10, size: 'max' }),
  });
}

/** All the values: the inputs, then one for each step. */
export function play(table: Record<string, Step>, { steps }: Script, inputs: Tensor[]): Tensor[] {
  const values = [...inputs];
  const back = (distance: number): Tensor => values.at(-1 - (distance % values.length))!;
  for (const [name, a, b, choice] of steps) values.push(table[name]!(back(a), back(b), choice));
  return values;
}

export async function holdsFor(
  arbitrary: fc.Arbitrary<Script>,
  seed: number,
  numRuns: number,
  run: (script: Script) => Promise<void>,
): Promise<void> {
  const outcome = await fc.check(fc.asyncProperty(arbitrary, run), { seed, numRuns, unbiased: true });
  if (outcome.failed) {
    throw new Mismatch(`${JSON.stringify(outcome.counterexample?.[0])}\n${String(outcome.errorInstance)}`);
  }
}

function exactPrograms(context: Context, dtype: DType, seed: number, runs: number): Promise<void> {
  context.needDTypes(dtype);
  return holdsFor(scripts(EXACT, 20), seed, runs, (script) => {
    const inputs = [1, 2].map((i) => whole(dtype, script.shape, i));
    // The third argument is the first again, under another view.
    return agree(
      context,
      inputs,
      (x, y, alias) =>
        play(EXACT, script, [alias, y, x])
          .slice(3)
          .filter((_, i, all) => (all.length - i) % 3 === 1),
      {
        argumentsOf: (x, y) => [x, y, script.steps.length % 2 ? x : x.flip(0)],
      },
    );
  });
}

/**
 * One function, on the oracle or compiled. Between its calls the script's choices change, as do its host data and
 * which buffers it closes over; and it changes its own argument.
 */
function changingFunction(script: Script, lift: (data: Tensor) => Tensor): (state: ChangingState) => Tensor {
  let calls = 0;
  const closedOver = [3, 4].map((seed) => lift(whole('f32', script.shape, seed)));
  return (state) => {
    calls++;
    // In the last calls the choices come round again, so that known traces replay too.
    const steps = script.steps.map(([name, a, b, choice], place): Script['steps'][number] => {
      const moves = name in MOVING || name === 'fill' || (choice + place) % 5 === 0;
      return [name, a, b, moves ? choice + (((calls * (1 + place)) >> 1) % 3) : choice];
    });
    const data = lift(whole('f32', script.shape, calls));
    const values = play(CHANGING, { ...script, steps }, [data, closedOver[calls % 2]!, state.pair[0], state.pair[1]]);
    state.pair = [state.pair[1], tamed(state.pair[0].add(values.at(-1)!.max()))];
    state.last = values.at(-2)!;
    return values.at(-1)!;
  };
}

interface ChangingState {
  pair: [Tensor, Tensor];
  last: Tensor | null;
}

function changingPrograms({ device }: Context, seed: number, runs: number): Promise<void> {
  return holdsFor(scripts(CHANGING, 9), seed, runs, (script) =>
    device
      .scope(() => {
        const lifts = [(data: Tensor) => data, (data: Tensor) => asTensor(upload(device, data))];
        const [expect, plain] = lifts.map((lift) => changingFunction(script, lift));
        const [expected, actual] = lifts.map((lift): ChangingState => ({
          pair: [lift(whole('f32', script.shape, 1)), lift(whole('f32', script.shape, 2))],
          last: null,
        }));
        using compiled = device.compile(plain! as (state: object) => Tensor);
        const checks = Array.from({ length: CALLS }, (_, call) => {
          const [wanted, got] = [expect!(expected!), compiled(actual!)];
          return [
            matches(asBuffer(got), wanted.clone(), `call ${call}`),
            matches(asBuffer(actual!.last!), expected!.last!.clone(), `what call ${call} stored`),
            matches(asBuffer(actual!.pair[1]), expected!.pair[1].clone(), `the state after call ${call}`),
          ];
        });
        return Promise.all(checks.flat());
      })
      .then(() => undefined),
  );
}

function smoothPrograms(context: Context, seed: number, runs: number): Promise<void> {
  return holdsFor(scripts(SMOOTH, 4), seed, runs, (script) => {
    const inputs = [1, 2].map((i) => uniform('f32', script.shape, i, -1, 1));
    const formulas = { program: (...variables: Tensor[]) => play(SMOOTH, script, variables).at(-1)! };
    return gradientsAgree(context, inputs, formulas);
  });
}

export function programCases(thorough: boolean): Case[] {
  const dtypes: DType[] = thorough ? ['f32', 'f32', 'f32', 'f32', 'i32', 'i32', 'u8', 'i16', 'i64', 'f64'] : ['f32'];
  const runs = thorough ? 20 : 3;
  return group('random programs', [
    dtypes.map((dtype, seed) =>
      test(`views, writes and aliases in ${dtype}, seed ${seed}`, (context) =>
        exactPrograms(context, dtype, seed, runs)),
    ),
    (thorough ? [0, 1, 2, 3] : [0]).map((seed) =>
      test(`JS state that changes between compiled calls, seed ${seed}`, (context) =>
        changingPrograms(context, seed, runs)),
    ),
    (thorough ? [0, 1, 2, 3] : [0]).map((seed) =>
      test(`gradients, seed ${seed}`, (context) => smoothPrograms(context, seed, runs)),
    ),
  ]);
}
