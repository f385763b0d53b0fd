/** Converts a row of host values to a dtype's layout. Floats round, and an integer dtype refuses what it cannot hold. */
import { isBigInteger, isFloat, isHalf, type DType, type HostValue } from '../ir/dtype.js';
import { toBF16Bits, toF16Bits } from '../ir/half.js';
import { forNarrowFloat, INTEGER_RANGE, toHostValue, type IntegerType, type JsValue } from '../ir/host-value.js';
import { promote } from '../ir/promote.js';
import { dtypeOfArray, isTypedArray, type TypedArray } from '../ir/typed-array.js';

export type HostRow = TypedArray | readonly JsValue[];

// A loop that has met many kinds of array is several times as slow. So each block passes through these doubles.
const BLOCK = 4096;
const doubles = new Float64Array(BLOCK);
const doubleWords = new Int32Array(doubles.buffer);

const WORD = 2 ** 32;

function wordsOf(array: TypedArray): Int32Array {
  return new Int32Array(array.buffer, array.byteOffset, 2 * array.length);
}

/** Rounds each once, and says whether all are below 2^53, and so exact. */
function takeBigIntegers(words: Int32Array, signed: boolean): boolean {
  let magnitudes = 0;
  for (let i = 0; 2 * i < words.length; i++) {
    const high = words[2 * i + 1]!;
    doubles[i] = (signed ? high : high >>> 0) * WORD + (words[2 * i]! >>> 0);
    magnitudes |= signed ? high ^ (high >> 31) : high;
  }
  return magnitudes >>> 21 === 0;
}

function giveBigIntegers(words: Int32Array): void {
  for (let i = 0; 2 * i < words.length; i++) {
    words[2 * i] = doubles[i]!;
    words[2 * i + 1] = Math.floor(doubles[i]! / WORD);
  }
}

function giveHalves(halves: Uint16Array, isF16: boolean): void {
  const dropped = isF16 ? 10 : 13;
  const bias = isF16 ? 15 : 127;
  const offset = (1023 - bias) << 20;
  const infinite = (2 * bias + 1) << 20;
  for (let i = 0; i < halves.length; i++) {
    const high = doubleWords[2 * i + 1]!;
    // The low word matters only to break a tie.
    const bits = ((high & 0x7fffffff) | Number(doubleWords[2 * i] !== 0)) - offset;
    if (bits < 1 << 20 || bits >= infinite) halves[i] = isF16 ? toF16Bits(doubles[i]!) : toBF16Bits(doubles[i]!);
    else
      halves[i] = ((high >>> 16) & 0x8000) | ((bits + (1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped);
  }
}

function allFit(values: ArrayLike<number>, dtype: DType): boolean {
  const [least, end] = INTEGER_RANGE[dtype as IntegerType];
  for (let i = 0; i < values.length; i++) {
    const value = values[i]!;
    if (!(value >= least && value < end && Math.trunc(value) === value)) return false;
  }
  return true;
}

/** Says whether it could. The rest is done value by value, which also words the refusals. */
function convertBlock(block: TypedArray, from: DType, target: TypedArray, to: DType): boolean {
  if (!isBigInteger(from)) doubles.set(block as Float64Array);
  else if (!takeBigIntegers(wordsOf(block), from === 'i64') && to !== 'f64') return false;
  const values = doubles.subarray(0, block.length);
  if (!isFloat(to) && !allFit(values, to)) return false;
  if (isHalf(to)) giveHalves(target as Uint16Array, to === 'f16');
  else if (isBigInteger(to)) giveBigIntegers(wordsOf(target));
  else (target as Float64Array).set(isBigInteger(from) ? values : (block as Float64Array));
  return true;
}

/** Bytes are how the host holds `bool`, and any but 0 is true. */
function giveBools(bytes: Uint8Array, target: Uint8Array, at: number): void {
  for (let i = 0; i < bytes.length; i++) target[at + i] = (bytes[i]! + 255) >> 8;
}

function converter(op: string, to: DType): (value: JsValue) => HostValue {
  if (to === 'f16') return (value) => toF16Bits(forNarrowFloat(value));
  if (to === 'bf16') return (value) => toBF16Bits(forNarrowFloat(value));
  return (value) => toHostValue(op, value, to);
}

/** Whether a typed array's own `set` converts as `converter` does. */
function convertsNatively(row: HostRow, from: DType | null, to: DType): boolean {
  if (isHalf(to) || isBigInteger(from ?? 'f64') !== isBigInteger(to)) return false;
  if (from !== null) return isFloat(to) || promote(from, to) === to;
  const values = row as readonly JsValue[];
  return values.every((value) => typeof value === 'number') && (isFloat(to) || allFit(values, to));
}

/** Writes `row` into `target`, from index `at` on. */
export function convertRow(op: string, row: HostRow, target: TypedArray, to: DType, at: number): void {
  const from = isTypedArray(row) ? dtypeOfArray(row) : null;
  if (convertsNatively(row, from, to)) return (target as Float64Array).set(row as Float64Array, at);
  if (from === 'u8' && to === 'bool') return giveBools(row as Uint8Array, target as Uint8Array, at);
  const convert = converter(op, to);
  const inBlocks = from !== null && row.length >= 16;
  for (let start = 0; start < row.length; start += BLOCK) {
    const end = Math.min(start + BLOCK, row.length);
    const block = inBlocks && (row as TypedArray).subarray(start, end);
    if (block && convertBlock(block, from, target.subarray(at + start, at + end), to)) continue;
    for (let i = start; i < end; i++) target[at + i] = convert(row[i]!);
  }
}
