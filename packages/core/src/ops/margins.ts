/** Padding with a buffer's own elements. */
import { ShapeError } from '../ir/errors.js';
import { checkShape, showShape } from '../ir/shape.js';
import type { View } from '../steps/view.js';
import { concatenated, paddingFor, SLICE } from './assemble.js';
import { cloned } from './copy.js';
import { cutsAlong, flipCuts } from './cuts.js';
import { apply, type Context } from './operation.js';
import { BROADCAST, reshaped } from './views.js';

export type MarginMode = 'edge' | 'reflect' | 'wrap';

/** The `width` elements that follow `x` along an axis. */
function marginAfter(context: Context, x: View, axis: number, width: number, mode: MarginMode): View {
  const length = x.shape[axis]!;
  const part = (of: View, start: number, count: number): View =>
    apply(context, SLICE, [of], cutsAlong(of.shape, axis, start, count));
  if (mode === 'edge' || length === 1)
    return apply(context, BROADCAST, [part(x, length - 1, 1)], x.shape.with(axis, width));
  let period = mode === 'wrap' ? x : part(apply(context, SLICE, [x], flipCuts(x.shape, [axis])), 1, length - 1);
  if (width <= period.shape[axis]!) return part(period, 0, width);
  if (mode === 'reflect') period = concatenated(context, 'pad', [period, part(x, 1, length - 1)], axis);
  const { shape } = period;
  const times = Math.ceil(width / shape[axis]!);
  const once = reshaped(context, period, shape.toSpliced(axis, 0, 1));
  const repeated = apply(context, BROADCAST, [once], shape.toSpliced(axis, 0, times));
  return part(reshaped(context, repeated, shape.with(axis, times * shape[axis]!)), 0, width);
}

export function withMargins(context: Context, x: View, widths: unknown, mode: MarginMode): View {
  const padding = paddingFor(x.shape, widths);
  checkShape(
    'pad',
    padding.map(([before, after], axis) => before + x.shape[axis]! + after),
  );
  const result = padding.reduce((current, [before, after], axis) => {
    if (before + after === 0) return current;
    if (x.shape[axis] === 0)
      throw new ShapeError(`pad: the mode '${mode}' cannot extend the empty axis ${axis} of ${showShape(x.shape)}`);
    const flipped = (of: View): View => apply(context, SLICE, [of], flipCuts(of.shape, [axis]));
    const first = flipped(marginAfter(context, flipped(current), axis, before, mode));
    return concatenated(context, 'pad', [first, current, marginAfter(context, current, axis, after, mode)], axis);
  }, x);
  return result === x ? cloned(context, 'pad', x) : result;
}
