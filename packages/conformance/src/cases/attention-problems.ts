/** The problems that attention is tried on, and their inputs. */
import type { DType } from '@custos/core';
import { generated, uniform } from '../data.js';
import type { AttentionInputs, AttentionProblem } from '../oracle/attention.js';
import type { Reference } from '../oracle/reference.js';

/**
 * - `tokens`: heads lie within tokens, as after a projection.
 * - `odd`: rows begin at odd places, so that nothing is aligned.
 * - `turned`: strides that no kernel takes.
 */
export type Layout = 'plain' | 'tokens' | 'odd' | 'turned';

export interface Problem extends AttentionProblem {
  readonly dtype: DType;
  readonly layout?: Layout;
  /** Its dtype, where `own` is the queries', and the initials of the axes that it does not broadcast along. */
  readonly mask?: readonly [dtype: 'bool' | 'f32' | 'own', axes: string];
  /** Leaves out the gradients. */
  readonly forward?: true;
}

type Sizes = readonly [batch: number, heads: number, keyHeads: number, queries: number, keys: number, size: number];

function problem([batch, heads, keyHeads, queries, keys, size]: Sizes, rest: Partial<Problem> = {}): Problem {
  return { dtype: 'f32', batch, heads, keyHeads, queries, keys, size, valueSize: size, ...rest };
}

export function nameOf({ dtype, batch, heads, keyHeads, queries, keys, size, valueSize, ...rest }: Problem): string {
  const options = Object.entries(rest).map(([key, value]) => (value === true ? key : `${key} ${String(value)}`));
  const shapes = `${batch}×${heads}×${queries}×${size} on ${batch}×${keyHeads}×${keys}×${valueSize}`;
  return [`${dtype} ${shapes}`, ...options].join(', ');
}

/** Between them they have every option. PyTorch's values for them are stored. */
export const PROBLEMS: readonly Problem[] = [
  problem([2, 4, 2, 77, 77, 16], { causal: true, layout: 'tokens' }),
  problem([3, 2, 1, 21, 90, 10], {
    ...{ valueSize: 7, scale: -0.4, mask: ['bool', 'bqk'], layout: 'odd' },
    ...{ window: 30, keyLength: [90, 0, 41], queryOffset: [60, 3, 35] },
  }),
  problem([2, 6, 2, 1, 700, 16], { dtype: 'bf16', causal: true, keyLength: 523, queryOffset: 522, forward: true }),
  problem([1, 2, 2, 40, 35, 32], { dtype: 'f16', causal: true, mask: ['own', 'hk'], forward: true }),
];

const AWKWARD: readonly Problem[] = [
  ...[40, 64, 80, 96, 128].map((size) => problem([2, 2, 1, 77, 77, size], { causal: true, layout: 'tokens' })),
  problem([1, 1, 1, 1000, 1000, 64], { causal: true }),
  problem([1, 2, 2, 256, 256, 64]),
  problem([1, 2, 1, 256, 384, 128], { causal: true, layout: 'tokens' }),
  problem([1, 2, 2, 77, 1000, 40]),
  problem([1, 2, 1, 1000, 77, 80], { causal: true }),
  problem([2, 3, 3, 1, 1, 96]),
  problem([1, 2, 2, 77, 1, 64]),
  problem([1, 2, 2, 70, 90, 1], { valueSize: 3 }),
  problem([1, 2, 2, 70, 90, 256], { causal: true }),
  problem([1, 2, 1, 70, 90, 192], { valueSize: 128 }),
  problem([1, 1, 1, 20, 30, 600]),
  problem([1, 2, 1, 300, 300, 64], { causal: true, window: 100 }),
  problem([1, 2, 2, 150, 200, 64], { window: 1, queryOffset: -20 }),
  problem([3, 2, 2, 150, 150, 64], { causal: true, keyLength: [150, 1, 70], queryOffset: 0 }),
  problem([3, 2, 1, 130, 200, 64], { keyLength: [0, 64, 199], layout: 'tokens' }),
  problem([2, 2, 1, 100, 400, 64], { causal: true, keyLength: 333, queryOffset: 233 }),
  problem([2, 2, 2, 100, 100, 64], { causal: true, queryOffset: [2 ** 31 - 1, -(2 ** 31)] }),
  problem([2, 2, 2, 77, 130, 64], { mask: ['bool', 'bk'] }),
  problem([2, 2, 1, 77, 130, 64], { mask: ['bool', 'bhqk'], causal: true }),
  problem([2, 2, 2, 130, 77, 64], { mask: ['own', 'hqk'], scale: 0 }),
  problem([2, 2, 2, 130, 77, 32], { mask: ['f32', 'qk'], keyLength: [77, 30] }),
  problem([1, 2, 2, 70, 70, 64], { mask: ['bool', 'q'], scale: -0.125 }),
  problem([2, 4, 2, 77, 77, 64], { causal: true, layout: 'odd' }),
  problem([2, 4, 2, 77, 77, 64], { causal: true, layout: 'turned', mask: ['f32', 'qk'] }),
  problem([300, 230, 230, 2, 3, 4], { causal: true }),
  // A few queries on a cache
  ...[40, 64, 80, 96, 128].map((size) => problem([2, 8, 2, 1, 1000, size], { keyLength: [1000, 77] })),
  problem([1, 12, 12, 1, 1024, 64], { causal: true, keyLength: 129, queryOffset: 128 }),
  problem([1, 9, 3, 1, 9000, 64], { causal: true, keyLength: 8191, queryOffset: 8190, layout: 'tokens' }),
  problem([3, 4, 1, 4, 5000, 128], { causal: true, window: 700, keyLength: [5000, 4, 0], queryOffset: [4996, 0, 0] }),
  problem([2, 71, 1, 1, 300, 64], { mask: ['bool', 'bk'] }),
  problem([2, 2, 2, 3, 3000, 33], { valueSize: 256, mask: ['own', 'bhqk'], layout: 'odd' }),
  problem([40, 8, 8, 1, 50, 24]),
  problem([3, 22, 2, 1, 2500, 32], {
    valueSize: 72,
    window: 300,
    queryOffset: [2499, 10, -5],
    causal: true,
    scale: -0.3,
  }),
];

export const SWEEP: readonly Problem[] = [
  ...(['f32', 'bf16', 'f16'] as const).flatMap((dtype) => AWKWARD.map((each) => ({ ...each, dtype }))),
  ...[...PROBLEMS, AWKWARD[5]!].map((each): Problem => ({ ...each, dtype: 'f64' })),
  problem([2, 8, 1, 700, 700, 4], { causal: true, mask: ['f32', 'qk'], keyLength: [700, 300], queryOffset: 0 }),
];

export interface Arrays extends Readonly<Record<'q' | 'k' | 'v' | 'g', Reference>> {
  readonly mask: Reference | undefined;
}

/** A mask rules out a fifth of the keys, and where it has rows, all of the second. */
function maskOf(
  { dtype, batch, heads, queries, keys }: Problem,
  [kind, axes]: NonNullable<Problem['mask']>,
): Reference {
  const shape = [batch, heads, queries, keys].map((length, axis) => (axes.includes('bhqk'[axis]!) ? length : 1));
  const draws = uniform('f64', shape, 5).table.values as Float64Array;
  return generated(kind === 'own' ? dtype : kind, shape, (place) => {
    const isOut = draws[place]! < -1.2 || Math.floor(place / shape[3]!) % shape[2]! === 1;
    return kind === 'bool' ? Number(!isOut) : isOut ? -Infinity : draws[place]!;
  });
}

/** Keys and values past `keyLength` are NaN. */
export function arraysOf(given: Problem): Arrays {
  const { dtype, batch, heads, keyHeads, queries, keys, size, valueSize, keyLength = keys, mask } = given;
  const cache = (width: number, seed: number): Reference => {
    const array = uniform(dtype, [batch, keyHeads, keys, width], seed);
    for (let head = 0; head < batch * keyHeads; head++) {
      const length = typeof keyLength === 'number' ? keyLength : keyLength[Math.floor(head / keyHeads)]!;
      (array.table.values as Float64Array).fill(NaN, (head * keys + length) * width, (head + 1) * keys * width);
    }
    return array;
  };
  return {
    q: uniform(dtype, [batch, heads, queries, size], 1),
    k: cache(size, 2),
    v: cache(valueSize, 3),
    g: uniform(dtype, [batch, heads, queries, valueSize], 4),
    mask: mask && maskOf(given, mask),
  };
}

export function inputsOf({ q, k, v, g, mask }: Arrays): AttentionInputs {
  const valuesOf = (array: Reference): Float64Array => array.table.values as Float64Array;
  const [values, shape] = [mask && valuesOf(mask), mask?.shape];
  return {
    ...{ q: valuesOf(q), k: valuesOf(k), v: valuesOf(v), g: valuesOf(g) },
    bias(b, h, i, j) {
      if (!values || !shape) return 0;
      const row = ((b % shape[0]!) * shape[1]! + (h % shape[1]!)) * shape[2]! + (i % shape[2]!);
      const value = values[row * shape[3]! + (j % shape[3]!)]!;
      return mask?.dtype === 'bool' ? Math.log(value) : value;
    },
  };
}
