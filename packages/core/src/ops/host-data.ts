/** JS arrays and typed arrays to and from a dtype's bytes. */
import { isBigInteger, isFloat, isInteger, type DType, type HostValue } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { fromBF16Bits, fromF16Bits, toBF16Bits, toF16Bits } from '../ir/half.js';
import {
  forNarrowFloat,
  INTEGER_RANGE,
  isJsValue,
  naturalDType,
  toHostValue,
  type IntegerType,
  type JsValue,
} from '../ir/host-value.js';
import { promote } from '../ir/promote.js';
import { checkShape, MAX_RANK, showShape, sizeOf, type Shape } from '../ir/shape.js';
import { bytesOf, dtypeOfArray, isTypedArray, STORAGE_ARRAY, type TypedArray } from '../ir/typed-array.js';

/** A value, a typed array, or arrays of those nested to any depth. */
export type HostData = JsValue | TypedArray | readonly HostData[];

/** Rectangular data, as its innermost rows. */
export interface Surveyed {
  readonly shape: Shape;
  readonly dtype: DType;
  readonly rows: readonly (TypedArray | readonly JsValue[])[];
}

function describe(value: unknown): string {
  return typeof value === 'string' ? `the string ${JSON.stringify(value)}` : value === null ? 'null' : typeof value;
}

function naturalDTypeOf(op: string, row: TypedArray | readonly unknown[]): DType {
  if (isTypedArray(row)) return dtypeOfArray(row);
  let dtype: DType = 'bool';
  for (const value of row) {
    if (Array.isArray(value) || isTypedArray(value)) throw new ShapeError(`${op}: the nested arrays differ in depth`);
    if (!isJsValue(value))
      throw new DTypeError(`${op}: values are numbers, bigints or booleans, not ${describe(value)}`);
    if (dtype !== 'f32') dtype = promote(dtype, naturalDType(value));
  }
  return row.length > 0 ? dtype : 'f32';
}

export function survey(op: string, data: HostData): Surveyed {
  const isList = (value: unknown): value is TypedArray | readonly unknown[] =>
    Array.isArray(value) || isTypedArray(value);
  if (isTypedArray(data)) return { shape: [data.length], dtype: dtypeOfArray(data), rows: [data] };
  if (!isList(data)) return { shape: [], dtype: naturalDTypeOf(op, [data]), rows: [[data]] };
  let rows: (TypedArray | readonly unknown[])[] = [data];
  const shape = [data.length];
  while (isList(rows[0]![0])) {
    const { length } = rows[0]![0];
    if (shape.push(length) > MAX_RANK) checkShape(op, shape);
    rows = rows.flatMap((row) =>
      Array.from(row as ArrayLike<unknown>, (item) => {
        if (isList(item) && item.length === length) return item;
        const found = isList(item) ? `one of ${item.length}` : describe(item);
        throw new ShapeError(`${op}: ragged data: ${found} among arrays of ${length}, for shape ${showShape(shape)}`);
      }),
    );
  }
  const dtype = rows.reduce<DType>((common, row) => promote(common, naturalDTypeOf(op, row)), 'bool');
  return { shape, dtype, rows: rows as Surveyed['rows'] };
}

function saturate(value: number, dtype: IntegerType): HostValue {
  const [least, end] = INTEGER_RANGE[dtype];
  const whole = Math.max(Math.trunc(value) || 0, least);
  if (isBigInteger(dtype)) return whole >= end ? BigInt(end) - 1n : BigInt(whole);
  return Math.min(whole, end - 1);
}

/** Typed arrays convert as `cast` does. JS numbers lose their fraction too, but one out of range is refused. */
function converter(op: string, from: DType | null, to: DType): (value: JsValue) => HostValue {
  if (to === 'bool') return (value) => (Number(value) === 0 ? 0 : 1);
  if (to === 'f16') return (value) => toF16Bits(forNarrowFloat(value));
  if (to === 'bf16') return (value) => toBF16Bits(forNarrowFloat(value));
  if (to === 'f32') return forNarrowFloat;
  if (to === 'f64') return Number;
  if (from === null) return (value) => toHostValue(op, typeof value === 'number' ? Math.trunc(value) : value, to);
  if (isFloat(from)) return (value) => saturate(value as number, to);
  if (isBigInteger(to)) return BigInt;
  return isBigInteger(from) ? (value) => Number(BigInt.asIntN(32, value as bigint)) : Number;
}

/** Whether a typed array's own `set` converts as `converter` does, which is many times faster. */
function convertsNatively(row: Surveyed['rows'][number], from: DType | null, to: DType): boolean {
  const wideFloat = to === 'f32' || to === 'f64';
  if (from === null) return wideFloat && (row as readonly JsValue[]).every((value) => typeof value === 'number');
  if (wideFloat) return !isBigInteger(from);
  return isInteger(to) && isInteger(from) && isBigInteger(from) === isBigInteger(to);
}

/** The data in `dtype`'s layout. A typed array that has it already is not copied. */
export function encode(op: string, { shape, rows }: Surveyed, dtype: DType): Uint8Array {
  const [first] = rows;
  if (rows.length === 1 && isTypedArray(first) && dtypeOfArray(first) === dtype) return bytesOf(first);
  const encoded = new STORAGE_ARRAY[dtype](sizeOf(shape));
  let at = 0;
  for (const row of rows) {
    const from = isTypedArray(row) ? dtypeOfArray(row) : null;
    if (convertsNatively(row, from, dtype)) (encoded as Float64Array).set(row as Float64Array, at);
    else {
      const convert = converter(op, from, dtype);
      for (let i = 0; i < row.length; i++) encoded[at + i] = convert(row[i]!);
    }
    at += row.length;
  }
  return bytesOf(encoded);
}

/** The dtype of the typed array that `read` gives. */
export function hostDTypeOf(dtype: DType): DType {
  return dtype === 'bool' ? 'u8' : dtype === 'f16' || dtype === 'bf16' ? 'f32' : dtype;
}

export function decode(bytes: ArrayBuffer, dtype: DType): TypedArray {
  const stored = new STORAGE_ARRAY[dtype](bytes);
  if (dtype !== 'f16' && dtype !== 'bf16') return stored;
  const fromBits = dtype === 'f16' ? fromF16Bits : fromBF16Bits;
  const values = new Float32Array(stored.length);
  for (let i = 0; i < values.length; i++) values[i] = fromBits(stored[i] as number);
  return values;
}

export function nest(values: TypedArray, shape: Shape): unknown {
  let at = 0;
  const build = (axis: number): unknown =>
    axis === shape.length ? values[at++] : Array.from({ length: shape[axis]! }, () => build(axis + 1));
  return build(0);
}
