/** JS arrays and typed arrays to and from a dtype's bytes. */
import { complexOf, isComplex, isFloat, isHalf, partOf, type AnyDType, type DType } from '../ir/dtype.js';
import { DTypeError, OutOfMemoryError, refuseComplex, ShapeError, showValue } from '../ir/errors.js';
import { widenHalves } from '../ir/half.js';
import {
  isComplexValue,
  isJsValue,
  isLostInF32,
  refuseF32,
  type ComplexValue,
  type JsValue,
} from '../ir/host-value.js';
import { promote } from '../ir/promote.js';
import { MAX_RANK, showShape, sizeOf, type Shape } from '../ir/shape.js';
import { bytesOf, dtypeOfArray, isTypedArray, STORAGE_ARRAY, type TypedArray } from '../ir/typed-array.js';
import { deriveScalar, HostScalar, type HostNumber } from '../steps/host-scalar.js';
import { convertRow, type HostRow } from './host-convert.js';

/** A value, a typed array, or arrays of those nested to any depth. */
export type HostData = JsValue | TypedArray | readonly HostData[];

/** The same with complex values. */
export type ComplexData = ComplexValue | HostData | readonly ComplexData[];

/** Rectangular data, as its innermost rows. */
export interface Surveyed {
  readonly shape: Shape;
  readonly dtype: DType;
  readonly rows: readonly HostRow[];
}

// Limits on nested arrays, as powers of two. A few shared arrays, or an empty buffer, can stand for any number.
const ARRAYS_LOG2 = 24;
const TAKEN_VALUES_LOG2 = 30;
const GIVEN_VALUES_LOG2 = 25;

function checkNesting(op: string, shape: Shape, valuesLog2: number, advice: string): void {
  let arrays = 0;
  for (let axis = 0, count = 1; axis < shape.length - 1; axis++) arrays += count *= shape[axis]!;
  if (arrays <= 2 ** ARRAYS_LOG2 && sizeOf(shape) <= 2 ** valuesLog2) return;
  throw new ShapeError(
    `${op}: shape ${showShape(shape)} is over the limit for nested arrays, which is 2^${ARRAYS_LOG2} inner arrays and ` +
      `2^${valuesLog2} values. ${advice}`,
  );
}

function describe(value: unknown): string {
  if (typeof value === 'string') return `the string ${showValue(value)}`;
  if (typeof value !== 'object' || value === null) return showValue(value);
  return 'storage' in value ? 'a buffer; use clone, assign or stack for those' : showValue(value);
}

function isList(value: unknown): value is TypedArray | readonly unknown[] {
  return Array.isArray(value) || isTypedArray(value);
}

function naturalDTypeOf(op: string, row: TypedArray | readonly unknown[]): DType {
  if (isTypedArray(row)) return dtypeOfArray(row);
  let dtype: DType = row.length > 0 ? 'bool' : 'f32';
  let hasComplex = false;
  for (let i = 0; i < row.length; i++) {
    const value = row[i];
    if (typeof value === 'number') dtype = 'f32';
    else if (typeof value === 'bigint' && dtype === 'bool') dtype = 'i64';
    else if (isList(value)) throw new ShapeError(`${op}: the nested arrays differ in depth`);
    else if (isComplexValue(value) && typeof value.re === 'number' && typeof value.im === 'number') hasComplex = true;
    else if (!isJsValue(value))
      throw new DTypeError(`${op}: values are numbers, bigints or booleans, not ${describe(value)}`);
  }
  return hasComplex ? complexOf('f32') : dtype;
}

export function survey(op: string, data: HostData): Surveyed {
  if (isTypedArray(data)) return { shape: [data.length], dtype: dtypeOfArray(data), rows: [data] };
  if (!isList(data)) return { shape: [], dtype: naturalDTypeOf(op, [data]), rows: [[data]] };
  const shape: number[] = [];
  for (let first: unknown = data; isList(first); first = first[0]) {
    if (shape.push(first.length) > MAX_RANK)
      throw new ShapeError(`${op}: the arrays nest deeper than the limit of ${MAX_RANK} axes, or contain themselves`);
  }
  checkNesting(op, shape, TAKEN_VALUES_LOG2, 'Pass one typed array');
  const rows: HostRow[] = [];
  let dtype: DType = 'bool';
  const visit = (item: unknown, axis: number): void => {
    if (!isList(item) || item.length !== shape[axis]) {
      const found = isList(item) ? `one of ${item.length}` : describe(item);
      throw new ShapeError(
        `${op}: ragged data: ${found} among arrays of ${shape[axis]}, for shape ${showShape(shape)}`,
      );
    }
    if (axis < shape.length - 1) for (const inner of item) visit(inner, axis + 1);
    else {
      dtype = promote(dtype, naturalDTypeOf(op, item));
      rows.push(item as HostRow);
    }
  };
  visit(data, 0);
  return { shape, dtype, rows };
}

/** For data that would be `f32` by default. One fraction shows that the numbers are measurements, which may round. */
export function checkWholeNumbers(op: string, rows: readonly HostRow[]): void {
  let lost: JsValue | undefined;
  for (const row of rows) {
    if (isTypedArray(row) && isFloat(dtypeOfArray(row))) return;
    for (let i = 0; i < row.length; i++) {
      const value = row[i]!;
      if (typeof value === 'number' && Number.isFinite(value) && !Number.isInteger(value)) return;
      if (lost === undefined && isLostInF32(value)) lost = value;
    }
  }
  if (lost !== undefined) refuseF32(op, lost);
}

/** The same check for one number, which in a compiled function may change from call to call. */
export function defaultNumber(op: string, value: HostNumber): HostNumber {
  if (typeof value === 'number' && isLostInF32(value)) refuseF32(op, value);
  if (!(value instanceof HostScalar)) return value;
  return deriveScalar(`${op} in f32`, (number) => defaultNumber(op, number) as number, [value], value.isBool);
}

export function hostArray(op: string, dtype: DType, count: number): TypedArray {
  try {
    return new STORAGE_ARRAY[dtype](count);
  } catch (error) {
    throw new OutOfMemoryError(`${op}: the host has no room for ${count} values`, { cause: error });
  }
}

/** Whether the data is what `read` gives for `size` complex elements: a typed array of their parts. */
export function areParts({ shape, rows }: Surveyed, dtype: AnyDType, size: number): boolean {
  return isComplex(dtype) && shape.length === 1 && shape[0] === 2 * size && isTypedArray(rows[0]);
}

function encodeComplex(op: string, { shape, rows }: Surveyed, dtype: DType): Uint8Array {
  const parts = hostArray(op, dtype, 2 * sizeOf(shape)) as Float64Array;
  let at = 0;
  for (const row of rows as readonly Iterable<JsValue | ComplexValue>[]) {
    for (const value of row) {
      parts[at++] = typeof value === 'object' ? value.re : Number(value);
      parts[at++] = typeof value === 'object' ? value.im : 0;
    }
  }
  return bytesOf(parts);
}

/** The data in `dtype`'s layout, for `size` elements. A typed array that has it already is not copied. */
export function encode(op: string, data: Surveyed, dtype: DType, size: number = sizeOf(data.shape)): Uint8Array {
  if (isComplex(dtype))
    return areParts(data, dtype, size) ? encode(op, data, partOf(dtype)) : encodeComplex(op, data, dtype);
  if (isComplex(data.dtype)) refuseComplex(op, data.dtype, `would lose the imaginary part in ${dtype}`);
  const { shape, rows } = data;
  const [first] = rows;
  if (rows.length === 1 && isTypedArray(first) && dtypeOfArray(first) === dtype) return bytesOf(first);
  const encoded = hostArray(op, dtype, sizeOf(shape));
  let at = 0;
  for (const row of rows) {
    convertRow(op, row, encoded, dtype, at);
    at += row.length;
  }
  return bytesOf(encoded);
}

/** The dtype of the typed array that `read` gives. */
export function hostDTypeOf(dtype: DType): DType {
  return dtype === 'bool' ? 'u8' : isHalf(dtype) ? 'f32' : partOf(dtype);
}

export function decode(bytes: ArrayBuffer, dtype: DType): TypedArray {
  const stored = new STORAGE_ARRAY[dtype](bytes);
  return isHalf(dtype) ? widenHalves(stored as Uint16Array, dtype) : stored;
}

/** Refuses a shape whose nested arrays would exhaust the JS heap, which ends the process. */
export function checkNestable(op: string, shape: Shape): void {
  checkNesting(op, shape, GIVEN_VALUES_LOG2, 'Use read()');
}

export function nest(values: TypedArray, shape: Shape, dtype: DType): unknown {
  let at = 0;
  const next = isComplex(dtype) ? () => ({ re: values[at++], im: values[at++] }) : () => values[at++];
  const build = (axis: number): unknown =>
    axis === shape.length ? next() : Array.from({ length: shape[axis]! }, () => build(axis + 1));
  return build(0);
}
