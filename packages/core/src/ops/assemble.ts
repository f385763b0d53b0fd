/** Copies that are put together from slices. */
import { ShapeError, showValue } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { promote } from '../ir/promote.js';
import { checkShape, sameNumbers, showShape, type Shape } from '../ir/shape.js';
import { copy, full, store } from './copy.js';
import type { HostNumber } from '../steps/host-scalar.js';
import type { Sink } from '../steps/sink.js';
import { cutsAlong, slice, type Cut } from './slice.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { reshape } from './views.js';

export function concat(sink: Sink, op: string, parts: readonly View[], axis: number): View {
  const first = parts[0]!;
  const odd = parts.find(
    ({ shape }) => shape.length !== first.shape.length || !sameNumbers(shape.with(axis, 0), first.shape.with(axis, 0)),
  );
  if (odd) {
    throw new ShapeError(
      `${op}: shapes may differ only along axis ${axis}: ${showShape(first.shape)} and ${showShape(odd.shape)}`,
    );
  }
  const dtype = sink.requireDType(
    op,
    parts.reduce((common, part) => promote(common, part.dtype), first.dtype),
  );
  const shape = first.shape.with(
    axis,
    parts.reduce((length, part) => length + part.shape[axis]!, 0),
  );
  const result = sink.allocate(denseForm(dtype, checkShape(op, shape)));
  let start = 0;
  for (const part of parts) {
    store(sink, op, slice(result, cutsAlong(shape, axis, start, part.shape[axis]!)), part);
    start += part.shape[axis]!;
  }
  return result;
}

export function stack(sink: Sink, parts: readonly View[], axis: number): View {
  const { shape } = parts[0]!;
  const odd = parts.find((part) => !sameNumbers(part.shape, shape));
  if (odd) throw new ShapeError(`stack: shapes differ: ${showShape(shape)} and ${showShape(odd.shape)}`);
  return concat(
    sink,
    'stack',
    parts.map((part) => reshape(sink, part, shape.toSpliced(axis, 0, 1))),
    axis,
  );
}

export type Padding = readonly (readonly [before: number, after: number])[];

/** Where the original lies in the padded result. */
export function paddedCuts(shape: Shape, padding: Padding): Cut[] {
  return shape.map((length, axis) => ({ start: padding[axis]![0], step: 1, length }));
}

/** A copy of `widths`, broadcast to a pair for each axis as NumPy does. */
export function paddingFor(shape: Shape, widths: unknown): Padding {
  const refuse = (): never => {
    throw new ShapeError(
      `pad: needs a [before, after] of whole numbers, 0 or more, for each axis of ${showShape(shape)} or for all, not ${showValue(widths)}`,
    );
  };
  const spread = (given: unknown, length: number): unknown[] => {
    if (!Array.isArray(given)) return new Array<unknown>(length).fill(given);
    return given.length === length
      ? [...(given as unknown[])]
      : given.length === 1
        ? new Array<unknown>(length).fill(given[0])
        : refuse();
  };
  const isWidth = (width: unknown): width is number => Number.isInteger(width) && (width as number) >= 0;
  const nested = Array.isArray(widths) && (widths.length === 0 || Array.isArray(widths[0]));
  return spread(nested ? widths : [widths], shape.length).map((pair) => {
    const [before, after] = spread(pair, 2);
    return isWidth(before) && isWidth(after) ? [before, after] : refuse();
  });
}

export function pad(sink: Sink, x: View, padding: Padding, value: HostNumber): View {
  const shape = checkShape(
    'pad',
    x.shape.map((length, axis) => length + padding[axis]![0] + padding[axis]![1]),
  );
  const result = full(sink, 'pad', x.dtype, shape, value);
  store(sink, 'pad', slice(result, paddedCuts(x.shape, padding)), x);
  return result;
}

/** `shifts` has one entry for each axis, or is one number for the flattened buffer. */
export function roll(sink: Sink, x: View, shifts: readonly number[] | number): View {
  if (typeof shifts === 'number') return reshape(sink, roll(sink, reshape(sink, x, [x.form.size]), [shifts]), x.shape);
  const rolled = x.shape.reduce((current, length, axis) => {
    const moved = length > 0 ? ((shifts[axis]! % length) + length) % length : 0;
    if (moved === 0) return current;
    const part = (start: number, count: number): View => slice(current, cutsAlong(x.shape, axis, start, count));
    return concat(sink, 'roll', [part(length - moved, moved), part(0, length - moved)], axis);
  }, x);
  return rolled === x ? copy(sink, 'roll', x) : rolled;
}

export interface Triangle {
  readonly op: 'tril' | 'triu';
  readonly diagonal: number;
}

export function triangle(sink: Sink, x: View, { op, diagonal }: Triangle): View {
  const rank = x.shape.length;
  if (rank < 2) throw new ShapeError(`${op}: needs at least one axis, not shape ${showShape(x.shape)}`);
  if (!Number.isInteger(diagonal))
    throw new ShapeError(`${op}: the diagonal must be a whole number, not ${showValue(diagonal)}`);
  const [rows, columns] = x.shape.slice(-2) as [number, number];
  const edge = Math.min(Math.max(diagonal, -rows), columns);
  const step = sink.memo
    .at(op)
    .at(x.form)
    .remember(() => {
      const b = new StepBuilder(op, x.shape);
      const type = rows + columns < 2 ** 31 ? 'i32' : 'i64';
      const strides = x.shape.map((_, axis) => (axis === rank - 1 ? 1 : axis === rank - 2 ? -1 : 0));
      const [value, above, limit] = [b.input(0, x.form), b.position(type, strides), b.number(1, type)];
      const inside = op === 'tril' ? b.compare('le', above, limit) : b.compare('le', limit, above);
      return b.store(b.select(inside, value, b.like(value, 0)), 2, denseForm(x.dtype, x.shape));
    });
  return sink.produce(step, [x, edge]);
}
