/** `linear` and the quantised format, by their definitions. */
import type { DType } from '@custos/core';
import { dotRoundings } from '../tolerances.js';
import { formatOf, rounderTo, workingTypeOf } from './dtypes.js';
import { Reference } from './reference.js';
import { floatStore, zeroTable } from './table.js';

/** A weight `[rows, length]`, with the greatest size that a kernel may meet on the way to each element. */
export interface Weights {
  readonly rows: number;
  readonly values: Float64Array;
  readonly sizes: Float64Array;
}

const numbersOf = (x: Reference): Float64Array => x.table.values as Float64Array;

export function plainWeights(w: Reference): Weights {
  const values = numbersOf(w);
  return { rows: w.shape[0]!, values, sizes: values.map(Math.abs) };
}

const fromBf16 = (bits: number): number => new Float32Array(Uint32Array.of(bits << 16).buffer)[0]!;

export const bf16Bits = (value: number): number => new Uint32Array(Float32Array.of(value).buffer)[0]! >>> 16;

export const scaleAndOffset = (range: number): [number, number] => [fromBf16(range), fromBf16(range >>> 16)];

export function storedWeights(levels: Reference, ranges: Reference, bits: number, groupSize: number): Weights {
  const [words, perWord] = [numbersOf(levels), 32 / bits];
  const [values, sizes] = [new Float64Array(words.length * perWord), new Float64Array(words.length * perWord)];
  numbersOf(ranges).forEach((range, group) => {
    const [scale, offset] = scaleAndOffset(range);
    for (let i = group * groupSize; i < (group + 1) * groupSize; i++) {
      const level = (words[Math.floor(i / perWord)]! >>> (bits * (i % perWord))) % 2 ** bits;
      values[i] = scale * level + offset;
      sizes[i] = Math.abs(scale) * (2 ** bits - 1) + Math.abs(offset);
    }
  });
  return { rows: levels.shape[0]!, values, sizes };
}

/** How far each element of `x` moves in being rounded to 8 bits, with a scale for each 32; not at all, at 0 or either end. */
export function roundingTo8Bits(x: Reference): Float64Array {
  const sizes = numbersOf(x).map(Math.abs);
  return sizes.map((size, i) => {
    const greatest = Math.max(...sizes.subarray(i - (i % 32), i - (i % 32) + 32));
    return size === 0 || size === greatest ? 0 : greatest / 254;
  });
}

/** The weights may be rounded to the dtype of `x`, and the elements of `x` may move by `slack`, besides their own errors. */
export function linearOf(x: Reference, w: Weights, bias?: Reference, slack?: Float64Array): Reference {
  const [inputs, length, dtype]: [Float64Array, number, DType] = [numbersOf(x), x.shape.at(-1)!, x.dtype];
  const result = zeroTable(dtype, x.shape.with(-1, w.rows));
  const [store, round, addends] = [floatStore(result), rounderTo(dtype), bias && numbersOf(bias)];
  const lost = w.values.map((value) => Math.abs(round(value) - value) || 0);
  const moves = x.table.errors.map((error, i) => error + (slack?.[i] ?? 0));
  const rounding = dotRoundings(length + 1) * 2 ** -formatOf(workingTypeOf(dtype)).precision;
  for (let place = 0; place < result.values.length; place++) {
    const [row, column] = [Math.floor(place / w.rows) * length, (place % w.rows) * length];
    let sum = addends?.[place % w.rows] ?? 0;
    let [size, error] = [Math.abs(sum), 0];
    for (let i = 0; i < length; i++) {
      const input = inputs[row + i]!;
      sum += input * w.values[column + i]!;
      size += Math.abs(input) * w.sizes[column + i]!;
      error +=
        Math.abs(input) * lost[column + i]! + (moves[row + i] ? moves[row + i]! * Math.abs(w.values[column + i]!) : 0);
    }
    store(place, sum, Number.isFinite(sum) ? error + size * rounding : 0, 0.5);
  }
  return new Reference(result);
}
