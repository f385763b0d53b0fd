import { DTypeError } from '../ir/errors.js';
import { LINEAR } from '../ops/linear.js';
import { QUANTIZED_LINEAR } from '../ops/quantized-linear.js';
import { optionsOf, refuseExtraArguments } from '../runtime/options.js';
import { describeValue } from '../runtime/refusals.js';
import { DeviceBuffer } from './buffer.js';
import { Quantized } from './quantized.js';
import type { DType } from '../ir/dtype.js';

export interface LinearOptions {
  /** `[out]`, of any float dtype. It is added before the result is rounded. */
  readonly bias?: DeviceBuffer | null | undefined;
}

const OPTIONS = ['bias'];

/**
 * `x × wᵀ + bias`, in the dtype of `x`, which is `[..., in]`. `w` is `[out, in]`, of any float dtype or quantised, and is
 * read as it lies. Under `compile`, the element-wise work that follows joins its kernel.
 */
export function linear<T extends DType>(
  x: DeviceBuffer<T>,
  w: DeviceBuffer | Quantized,
  options?: LinearOptions,
): DeviceBuffer<T>;
export function linear(
  x: DeviceBuffer,
  w: DeviceBuffer | Quantized,
  options?: LinearOptions,
  extra?: unknown,
): DeviceBuffer {
  const op = 'linear';
  if (extra !== undefined) refuseExtraArguments(op, 3);
  if (!(x instanceof DeviceBuffer)) throw new DTypeError(`${op}: needs a buffer, not ${describeValue(x)}`);
  if (options instanceof DeviceBuffer)
    throw new DTypeError(`${op}: the bias is an option, as in linear(x, w, { bias })`);
  const { bias } = optionsOf(op, options, OPTIONS);
  const { runtime } = x;
  const isQuantized = w instanceof Quantized;
  const args = isQuantized
    ? [runtime.use(op, x), runtime.use(op, w.levels), runtime.use(op, w.ranges)]
    : [runtime.use(op, x), runtime.use(op, w)];
  if (bias !== undefined && bias !== null) args.push(runtime.use(op, bias));
  if (!isQuantized) return runtime.apply(LINEAR, args, null);
  return runtime.apply(QUANTIZED_LINEAR, args, { bits: w.bits, groupSize: w.groupSize, backward: false });
}
