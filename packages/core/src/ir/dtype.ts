export const DTYPES = Object.freeze([
  'bool',
  'i8',
  'u8',
  'i16',
  'u16',
  'i32',
  'u32',
  'i64',
  'u64',
  'f16',
  'bf16',
  'f32',
  'f64',
] as const);

/** A real element type. */
export type DType = (typeof DTYPES)[number];

/** Pairs of `f32` or `f64`. They exist in core alone, on every device that has their parts. */
export type ComplexDType = 'c64' | 'c128';

export type AnyDType = DType | ComplexDType;

/** The dtypes that kernels compute in. The others exist only in memory. */
export type ValueType = 'bool' | 'i32' | 'u32' | 'i64' | 'u64' | 'f32' | 'f64';

/** The dtypes that are widened on load and narrowed on store. */
export type NarrowType = Exclude<DType, ValueType>;

/** One value on the host: a `bigint` exactly for `i64` and `u64`, and 0 or 1 for `bool`. */
export type HostValue = number | bigint;

/** Each dtype's name in a kernel language; absent where the language has none. */
export type CDatatype = Readonly<Partial<Record<DType, string>>>;

export const BYTES: Readonly<Record<AnyDType, number>> = {
  bool: 1,
  i8: 1,
  u8: 1,
  i16: 2,
  u16: 2,
  i32: 4,
  u32: 4,
  i64: 8,
  u64: 8,
  f16: 2,
  bf16: 2,
  f32: 4,
  f64: 8,
  c64: 8,
  c128: 16,
};

export const VALUE_TYPE: Readonly<Record<DType, ValueType>> = {
  bool: 'bool',
  i8: 'i32',
  u8: 'u32',
  i16: 'i32',
  u16: 'u32',
  i32: 'i32',
  u32: 'u32',
  i64: 'i64',
  u64: 'u64',
  f16: 'f32',
  bf16: 'f32',
  f32: 'f32',
  f64: 'f64',
};

export function isDType(value: unknown): value is DType {
  return typeof value === 'string' && Object.hasOwn(VALUE_TYPE, value);
}

export function isFloat(dtype: DType): boolean {
  return dtype === 'f32' || dtype === 'f64' || dtype === 'f16' || dtype === 'bf16';
}

export function isComplex(dtype: AnyDType): boolean {
  return dtype === 'c64' || dtype === 'c128';
}

/** Floats and complex numbers: what has gradients. */
export function isInexact(dtype: DType): boolean {
  return isFloat(dtype) || isComplex(dtype);
}

/** The dtype of a complex one's parts, or a real one itself. */
export function partOf(dtype: AnyDType): DType {
  return dtype === 'c64' ? 'f32' : dtype === 'c128' ? 'f64' : dtype;
}

/** The narrowest complex dtype for a float's values, typed as a `Form` has it. */
export function complexOf(dtype: AnyDType): DType {
  return (partOf(dtype) === 'f64' ? 'c128' : 'c64') as DType;
}

export function isHalf(dtype: DType): dtype is 'f16' | 'bf16' {
  return dtype === 'f16' || dtype === 'bf16';
}

export function isInteger(dtype: DType): boolean {
  return dtype[0] === 'i' || dtype[0] === 'u';
}

export function isSignedInteger(dtype: DType): boolean {
  return dtype[0] === 'i';
}

export function isBigInteger(dtype: DType): dtype is 'i64' | 'u64' {
  return dtype === 'i64' || dtype === 'u64';
}

export function isNarrow(dtype: DType): dtype is NarrowType {
  return VALUE_TYPE[dtype] !== dtype;
}
