/** The sizes that a file's headers claim. */
import { FormatError } from '@custos/core';
import { BYTES } from '@custos/core/backend';
import { isFloat8 } from './float8.js';
import type { LoadableInfo, StoredDType } from './types.js';

/** NumPy's limit, which bounds the work that a header can ask for. A buffer's is lower. */
const MAX_RANK = 64;

export function widthOf(dtype: StoredDType): number {
  return isFloat8(dtype) ? 1 : BYTES[dtype];
}

export function checkLengths(shape: readonly unknown[]): readonly number[] {
  if (shape.length > MAX_RANK)
    throw new FormatError(`the shape has ${shape.length} axes, and the limit is ${MAX_RANK}`);
  if (!shape.every((length) => Number.isSafeInteger(length) && (length as number) >= 0)) {
    throw new FormatError('the shape is not a list of lengths');
  }
  return shape as readonly number[];
}

/** A bigint, so that no product wraps or rounds. */
export function claimedBytes({ dtype, shape }: LoadableInfo): bigint {
  return shape.reduce((product, length) => product * BigInt(length), BigInt(widthOf(dtype)));
}
