import { BYTES, isBigInteger, type DType, type HostValue } from './dtype.js';
import { DTypeError } from './errors.js';
import { fromBF16Bits, fromF16Bits, toBF16Bits, toF16Bits } from './half.js';

export type JsValue = number | bigint | boolean;

/** A complex number on the host. */
export interface ComplexValue {
  readonly re: number;
  readonly im: number;
}

export function isComplexValue(value: unknown): value is ComplexValue {
  return typeof value === 'object' && value !== null && 're' in value && 'im' in value;
}

export type IntegerType = Exclude<DType, 'f16' | 'bf16' | 'f32' | 'f64'>;

/** The least value, and one past the greatest. Both are exact as doubles. */
export const INTEGER_RANGE: Readonly<Record<IntegerType, readonly [number, number]>> = {
  bool: [0, 2],
  i8: [-128, 128],
  u8: [0, 256],
  i16: [-32768, 32768],
  u16: [0, 65536],
  i32: [-(2 ** 31), 2 ** 31],
  u32: [0, 2 ** 32],
  i64: [-(2 ** 63), 2 ** 63],
  u64: [0, 2 ** 64],
};

export function isJsValue(value: unknown): value is JsValue {
  return typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean';
}

/** The dtype that a JS value has by itself. */
export function naturalDType(value: JsValue): DType {
  return typeof value === 'number' ? 'f32' : typeof value === 'bigint' ? 'i64' : 'bool';
}

/** A double that rounds to a narrower float as the exact value does: a long bigint keeps a sticky last bit. */
export function forNarrowFloat(value: JsValue): number {
  if (typeof value !== 'bigint' || Number.isSafeInteger(Number(value))) return Number(value);
  const magnitude = value < 0n ? -value : value;
  const dropped = BigInt(magnitude.toString(2).length - 53);
  const kept = magnitude >> dropped;
  const sticky = kept << dropped === magnitude ? kept : kept | 1n;
  return (value < 0n ? -1 : 1) * Number(sticky << dropped);
}

/** The decimal digits that `f32` always gives back. */
const F32_DIGITS = 6;

/**
 * Whether `f32` would change a whole number that may be an id, a count or a time. A round figure such as 1e12 is none,
 * nor is one beyond all integer dtypes, unless it would become infinite.
 */
export function isLostInF32(value: JsValue): boolean {
  const number = Number(value);
  const rounded = Math.fround(number);
  if (typeof value === 'bigint' ? Number.isFinite(rounded) && BigInt(rounded) === value : rounded === number)
    return false;
  if (!Number.isInteger(number)) return false;
  if (Math.abs(number) >= 2 ** 64) return !Number.isFinite(rounded);
  return BigInt(Number(number.toPrecision(F32_DIGITS))) !== BigInt(value);
}

export function holds(dtype: IntegerType, value: number | bigint): boolean {
  const range = INTEGER_RANGE[dtype];
  return (typeof value === 'bigint' || Number.isInteger(value)) && value >= range[0] && value < range[1];
}

function dtypeFor(value: number | bigint): DType {
  return (['i32', 'i64', 'u64'] as const).find((dtype) => holds(dtype, value)) ?? (isLostInF32(value) ? 'f64' : 'f32');
}

export function refuseF32(op: string, value: JsValue, taker: string = ''): never {
  const exact = [...new Set([dtypeFor(value as number), 'f64'])].map((dtype) => `{ dtype: '${dtype}' }`).join(' or ');
  throw new DTypeError(
    `${op}: numbers are f32 by default, which would change ${value} to ${Math.fround(Number(value))}. Give ${taker}${exact} ` +
      "to keep whole numbers, or { dtype: 'f32' } to round them",
  );
}

function refuseValue(op: string, value: number | bigint, dtype: DType): never {
  const holder = dtypeFor(value);
  // A cast to `f32` would merge neighbouring ids and timestamps.
  const wider = holder === 'f32' && isBigInteger(dtype) ? 'f64' : holder;
  const caveat = wider === 'f32' && BYTES[dtype] === 4 ? ". Past 2^24, whole numbers need 'f64'" : '';
  throw new DTypeError(
    `${op}: ${dtype} cannot hold ${value}. Use a dtype that can, with cast('${wider}') or { dtype: '${wider}' }${caveat}`,
  );
}

/** Rounds to a float dtype; refuses what an integer dtype cannot hold. */
export function toHostValue(op: string, value: JsValue, dtype: DType): HostValue {
  switch (dtype) {
    case 'f32':
      return Math.fround(forNarrowFloat(value));
    case 'f64':
      return Number(value);
    case 'f16':
      return fromF16Bits(toF16Bits(forNarrowFloat(value)));
    case 'bf16':
      return fromBF16Bits(toBF16Bits(forNarrowFloat(value)));
  }
  const exact = typeof value === 'boolean' ? Number(value) : value;
  if (!holds(dtype, exact)) refuseValue(op, exact, dtype);
  return isBigInteger(dtype) ? BigInt(exact) : Number(exact) + 0;
}

/** Tells apart all values of one type, 0 and -0 too. */
export function valueKey(value: HostValue): string {
  return Object.is(value, -0) ? '-0' : String(value);
}
