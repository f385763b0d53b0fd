/** Images whose channels, the second axis, lie side by side in memory. */
import type { DType } from '../ir/dtype.js';
import { denseForm, formOf, type Form } from '../ir/form.js';
import { MAX_ALIGN } from '../ir/kernel.js';
import { contiguousStrides, sizeOf, type Shape } from '../ir/shape.js';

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

/**
 * The form of a result that is made of `sources`, element for element. Between two convolutions over images, it lies
 * channels-last if the largest of them does.
 */
export function formAfter(dtype: DType, shape: Shape, sources: readonly (Form | string)[]): Form {
  if (shape.length !== 4 && shape.length !== 5) return denseForm(dtype, shape);
  const stored = ({ shape, strides }: Form): number => sizeOf(shape.filter((_, axis) => strides[axis] !== 0));
  const [largest] = sources.filter((source) => typeof source !== 'string').sort((a, b) => stored(b) - stored(a));
  return imageForm(dtype, shape, largest?.shape.length === shape.length && liesChannelsLast(largest));
}
