/** Images whose channels, the second axis, lie side by side in memory. */
import type { DType } from '../ir/dtype.js';
import { denseForm, formOf, type Form } from '../ir/form.js';
import { MAX_ALIGN } from '../ir/kernel.js';
import { contiguousStrides, type Shape } from '../ir/shape.js';

/** False where that is also the usual order, as with one channel or one pixel. */
export function liesChannelsLast({ shape, strides }: Form): boolean {
  const steps = strides.slice(2).filter((_, axis) => shape[axis + 2]! > 1);
  return strides[1] === 1 && steps.length > 0 && steps.every((step, axis) => step > (steps[axis + 1] ?? 1));
}

/** A dense form, in either order. */
export function imageForm(dtype: DType, shape: Shape, channelsLast: boolean): Form {
  if (!channelsLast) return denseForm(dtype, shape);
  const strides = contiguousStrides([...shape.toSpliced(1, 1), shape[1]!]);
  return formOf(dtype, shape, strides.slice(0, -1).toSpliced(1, 0, 1), MAX_ALIGN);
}
