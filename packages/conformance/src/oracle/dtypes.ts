/** The oracle's own account of the dtypes. It takes nothing from core but the names. */
import type { DType } from '@custos/core';

/** A `bigint` for `i64` and `u64`, and otherwise a number. */
export type Value = number | bigint;

export interface FloatFormat {
  /** Significant bits, the hidden one included. */
  readonly precision: number;
  readonly leastNormal: number;
  readonly greatest: number;
}

function format(precision: number, maxExponent: number): FloatFormat {
  return { precision, leastNormal: 2 ** (1 - maxExponent), greatest: (2 - 2 ** (1 - precision)) * 2 ** maxExponent };
}

const FORMATS: Partial<Record<DType, FloatFormat>> = {
  f16: format(11, 15),
  bf16: format(8, 127),
  f32: format(24, 127),
  f64: format(53, 1023),
};

export const formatOf = (dtype: DType): FloatFormat => FORMATS[dtype]!;
export const isFloat = (dtype: DType): boolean => dtype in FORMATS;
export const isSigned = (dtype: DType): boolean => dtype.startsWith('i');
export const isBig = (dtype: DType): boolean => dtype === 'i64' || dtype === 'u64';
export const bitsOf = (dtype: DType): number => (dtype === 'bool' ? 8 : Number(dtype.replace(/\D+/, '')));

export function rangeOf(dtype: DType): [least: bigint, greatest: bigint] {
  if (dtype === 'bool') return [0n, 1n];
  const count = 1n << BigInt(bitsOf(dtype));
  return isSigned(dtype) ? [-count / 2n, count / 2n - 1n] : [0n, count - 1n];
}

const scratch = new DataView(new ArrayBuffer(8));

/** The distance between neighbouring floats at `value`. */
export function ulp(value: number, { precision, leastNormal }: FloatFormat): number {
  scratch.setFloat64(0, Math.max(Math.abs(value), leastNormal));
  scratch.setUint32(0, scratch.getUint32(0) & 0x7ff00000);
  scratch.setUint32(4, 0);
  return scratch.getFloat64(0) * STEPS[precision]!;
}
const STEPS = Array.from({ length: 54 }, (_, precision) => 2 ** (1 - precision));

export function roundToEven(value: number): number {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

/** The nearest float, ties to even. */
function roundOnce(value: Value, target: FloatFormat): number {
  if (typeof value === 'bigint') {
    const magnitude = value < 0n ? -value : value;
    const step = 1n << BigInt(Math.max(0, magnitude.toString(2).length - target.precision));
    const [steps, twiceRest] = [magnitude / step, 2n * (magnitude % step)];
    const up = twiceRest > step || (twiceRest === step && steps % 2n === 1n);
    return roundOnce(Math.sign(Number(value)) * Number((steps + BigInt(up)) * step), target);
  }
  if (!Number.isFinite(value) || target.precision === 53) return value;
  if (target.precision === 24) return Math.fround(value);
  const step = ulp(value, target);
  const rounded = roundToEven(value / step) * step;
  return Math.abs(rounded) > target.greatest ? rounded * Infinity : rounded;
}

/** For the result of an operation, which reaches the 16-bit floats through `f32`. */
export function rounderTo(dtype: DType): (value: number) => number {
  if (dtype === 'f64') return (value) => value;
  if (dtype === 'f32') return Math.fround;
  const target = formatOf(dtype);
  return (value) => roundOnce(Math.fround(value), target);
}

export function wrapperTo(dtype: DType): (value: bigint) => Value {
  if (dtype === 'bool') return (value) => Number(value !== 0n);
  const [bits, wrap] = [bitsOf(dtype), isSigned(dtype) ? BigInt.asIntN : BigInt.asUintN];
  return isBig(dtype) ? (value) => wrap(bits, value) : (value) => Number(wrap(bits, value));
}

export function converter(from: DType, to: DType): (value: Value) => Value {
  if (to === 'bool') return (value) => Number(Number(value) !== 0);
  if (isFloat(to)) return (value) => roundOnce(value, formatOf(to));
  const wrap = wrapperTo(to);
  if (!isFloat(from)) return (value) => wrap(BigInt(value));
  const [least, greatest] = rangeOf(to);
  return (value) => {
    if (Number.isNaN(value)) return wrap(0n);
    if (value <= least) return wrap(least);
    return wrap(value >= greatest ? greatest : BigInt(Math.trunc(Number(value))));
  };
}

/** JAX's lattice, with 64-bit types on. */
export function promote(a: DType, b: DType): DType {
  if (a === b || b === 'bool') return a;
  if (a === 'bool') return b;
  if (isFloat(a) !== isFloat(b)) return isFloat(a) ? a : b;
  const wider = bitsOf(a) > bitsOf(b) ? a : b;
  if (isFloat(a)) return bitsOf(a) === bitsOf(b) ? 'f32' : wider;
  if (isSigned(a) === isSigned(b)) return wider;
  const [signed, unsigned] = isSigned(a) ? [a, b] : [b, a];
  if (bitsOf(signed) > bitsOf(unsigned)) return signed;
  return unsigned === 'u64' ? 'f64' : (`i${2 * bitsOf(unsigned)}` as DType);
}

/** What `div`, `mean` and the transcendental functions give. */
export function floatTypeOf(dtype: DType): DType {
  if (isFloat(dtype)) return dtype;
  return isBig(dtype) ? 'f64' : 'f32';
}

/** What a float operation computes in before it rounds. */
export const workingTypeOf = (dtype: DType): DType => (bitsOf(dtype) === 64 ? 'f64' : 'f32');

/** What `sum`, `prod` and `cumsum` give. */
export function sumTypeOf(dtype: DType): DType {
  if (isFloat(dtype) || isBig(dtype)) return dtype;
  return dtype.startsWith('u') ? 'u32' : 'i32';
}
