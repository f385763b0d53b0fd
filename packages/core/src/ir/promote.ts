import {
  BYTES,
  complexOf,
  isBigInteger,
  isComplex,
  isFloat,
  isInexact,
  isSignedInteger,
  partOf,
  VALUE_TYPE,
  type DType,
} from './dtype.js';

const SIGNED_OF_BYTES: Readonly<Record<number, DType>> = { 2: 'i16', 4: 'i32', 8: 'i64', 16: 'f64' };

/** The dtype in which two buffers meet: JAX's lattice, with 64-bit types on. */
export function promote(a: DType, b: DType): DType {
  if (a === b || b === 'bool') return a;
  if (a === 'bool') return b;
  if (isComplex(a) || isComplex(b)) return complexOf(promote(partOf(a), partOf(b)));
  if (isFloat(a) !== isFloat(b)) return isFloat(a) ? a : b;
  if (isFloat(a) && BYTES[a] === BYTES[b]) return 'f32';
  if (isSignedInteger(a) === isSignedInteger(b)) return BYTES[a] > BYTES[b] ? a : b;
  const [signed, unsigned] = isSignedInteger(a) ? [a, b] : [b, a];
  return BYTES[signed] > BYTES[unsigned] ? signed : SIGNED_OF_BYTES[2 * BYTES[unsigned]]!;
}

/** The dtype of a quotient, a mean or a transcendental function. */
export function floatOf(dtype: DType): DType {
  return isInexact(dtype) ? dtype : isBigInteger(dtype) ? 'f64' : 'f32';
}

/** The dtype of a sum or product. */
export function sumOf(dtype: DType): DType {
  return isInexact(dtype) ? dtype : dtype === 'bool' ? 'i32' : VALUE_TYPE[dtype];
}
