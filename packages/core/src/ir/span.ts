import { BYTES, type DType } from './dtype.js';

interface Strided {
  readonly dtype: DType;
  readonly strides: readonly number[];
}

/** The first and last element touched, relative to an operand's offset. `last < first` when there is none. */
export interface Span {
  readonly first: number;
  readonly last: number;
}

export function spanOf(shape: readonly number[], strides: readonly number[]): Span {
  let first = 0;
  let last = 0;
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === 0) return { first: 0, last: -1 };
    const reach = (shape[axis]! - 1) * strides[axis]!;
    if (reach < 0) first += reach;
    else last += reach;
  }
  return { first, last };
}

/** Whether some axis steps within what those of smaller strides span. */
export function overlaps(shape: readonly number[], strides: readonly number[]): boolean {
  const steps = shape.flatMap((length, axis) => (length > 1 ? [{ length, stride: Math.abs(strides[axis]!) }] : []));
  let reach = 0;
  for (const { length, stride } of steps.sort((a, b) => a.stride - b.stride)) {
    if (stride <= reach) return true;
    reach += (length - 1) * stride;
  }
  return false;
}

/**
 * Whether two accesses to whole words, `distance` elements apart, take turns in memory, as the parts of complex numbers
 * do. They then share no element, though their spans overlap.
 */
export function takeTurns(a: Strided, b: Strided, distance: number): boolean {
  const isEven = (count: number): boolean => count % 2 === 0;
  return a.dtype === b.dtype && BYTES[a.dtype] >= 4 && !isEven(distance) && [...a.strides, ...b.strides].every(isEven);
}
