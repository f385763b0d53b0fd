/** Inputs for the cases. They are the same on every run. */
import type { DType } from '@custos/core';
import { bitsOf, converter, formatOf, isFloat, rangeOf, rounderTo, wrapperTo, type Value } from './oracle/dtypes.js';
import { Reference } from './oracle/reference.js';
import { tabulate, type Shape } from './oracle/table.js';

/** Marsaglia's xorshift, as numbers in [0, 1). */
function generator(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (Math.imul(state, 0x2545f491) >>> 0) / 2 ** 32;
  };
}

export function generated(dtype: DType, shape: Shape, valueAt: (place: number) => Value): Reference {
  const [convert, wrap] = [converter('f64', dtype), isFloat(dtype) ? Number : wrapperTo(dtype)];
  return new Reference(
    tabulate(dtype, shape, (place) => {
      const value = valueAt(place);
      return typeof value === 'bigint' ? wrap(value) : convert(value);
    }),
  );
}

export function listed(dtype: DType, values: readonly Value[], shape: Shape = [values.length]): Reference {
  return generated(dtype, shape, (place) => values[place]!);
}

export function uniform(dtype: DType, shape: Shape, seed = 1, low = -2, high = 2): Reference {
  const next = generator(seed);
  return generated(dtype, shape, () => low + (high - low) * next());
}

/** Small whole numbers, `high` included. Their sums are exact in any order, so one lost or doubled term shows. */
export function whole(dtype: DType, shape: Shape, seed = 1, low = -7, high = 7): Reference {
  const next = generator(seed);
  const least = isFloat(dtype) ? low : Math.max(low, Number(rangeOf(dtype)[0]));
  const greatest = dtype === 'bool' ? 1 : high;
  return generated(dtype, shape, () => least + Math.floor((greatest - least + 1) * next()));
}

/** Values of every size that the dtype has, subnormals aside. */
export function spanning(dtype: DType, shape: Shape, seed = 1): Reference {
  const next = generator(seed);
  if (dtype === 'bool') return whole(dtype, shape, seed);
  if (isFloat(dtype)) {
    const reach = -Math.log2(formatOf(dtype).leastNormal);
    return generated(dtype, shape, () => (next() < 0.5 ? -1 : 1) * 2 ** ((2 * next() - 1) * reach));
  }
  const word = (): bigint => BigInt(next() * 2 ** 32);
  return generated(dtype, shape, () => BigInt.asIntN(1 + Math.floor(next() * bitsOf(dtype)), (word() << 32n) | word()));
}

/** Where functions turn, saturate or overflow, in some dtype. */
const TURNING_POINTS = [
  1e-30,
  1e-7,
  1e-3,
  0.4999999,
  0.5,
  1,
  1.5,
  Math.PI / 2,
  2,
  2.5,
  3,
  Math.PI,
  6,
  20,
  88.5,
  90,
  710,
];
const WIDTHS = [1000, 65504, 2 ** 23 + 1, 2 ** 31, 2 ** 32, 2 ** 63, 2 ** 64];

export function specialValues(dtype: DType): Value[] {
  if (isFloat(dtype)) {
    const { leastNormal, greatest, precision } = formatOf(dtype);
    const sizes = [...TURNING_POINTS, ...WIDTHS, 1 - 2 ** -precision, leastNormal, greatest, Infinity];
    const normal = new Set(sizes.map(rounderTo(dtype)).filter((size) => size >= leastNormal));
    return [NaN, ...[0, ...normal].flatMap((size) => [size, -size])];
  }
  const [least, greatest] = rangeOf(dtype);
  const small = [0n, 1n, 2n, 3n, 6n, 7n, 8n, 15n, 16n, 31n, 32n, 33n, 63n, 64n, 100n, 821892087n, 2n ** 53n + 1n];
  const candidates = [...small, ...small.map((value) => -value), least, least + 1n, greatest / 2n + 1n, greatest];
  return [...new Set(candidates)].filter((value) => value >= least && value <= greatest);
}

/** Two vectors: every pair of special values, then `count` values of every size, and `count` ordinary ones. */
export function testVectors(dtype: DType, count: number): [Reference, Reference] {
  const special = specialValues(dtype);
  const pairs = [special.length ** 2];
  const vector = (seed: number, specialAt: (place: number) => number): Reference =>
    Reference.concat(
      [
        generated(dtype, pairs, (place) => special[specialAt(place)]!),
        spanning(dtype, [count], seed),
        ...[1, 12, 100].map((reach) => uniform(dtype, [count], seed + 2 * reach, -reach, reach)),
      ],
      0,
    );
  return [vector(1, (place) => Math.floor(place / special.length)), vector(2, (place) => place % special.length)];
}
