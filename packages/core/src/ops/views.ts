/** Operations that give another view of the same memory. */
import { BYTES, type DType } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { broadcastStrides, type Form } from '../ir/form.js';
import { mergeAxes } from '../ir/normalize.js';
import {
  allAxes,
  checkAxes,
  checkAxis,
  checkShape,
  contiguousStrides,
  pick,
  sameNumbers,
  showShape,
  sizeOf,
  type Shape,
} from '../ir/shape.js';
import { copy } from './copy.js';
import { apply, defineOperation, overLeadingAxes, passThrough, type Context, type Operation } from './operation.js';
import type { Sink } from '../steps/sink.js';
import { alias, restride, type View } from '../steps/view.js';

/** Fills in a `-1`. */
export function resolveShape(op: string, from: Shape, shape: Shape): Shape {
  const refuse = (): never => {
    throw new ShapeError(`${op}: cannot give ${showShape(from)} the shape ${showShape(shape)}`);
  };
  const size = sizeOf(from);
  const open = Array.isArray(shape) ? shape.indexOf(-1) : -1;
  if (open < 0) return sizeOf(checkShape(op, shape)) === size ? shape : refuse();
  if (shape.lastIndexOf(-1) !== open) throw new ShapeError(`${op}: only one length may be -1: ${showShape(shape)}`);
  const length = size / sizeOf(checkShape(op, shape.with(open, 1)));
  return Number.isInteger(length) ? shape.with(open, length) : refuse();
}

/** The strides that give `form` a new shape, or `null` where only a copy can. */
export function reshapedStrides(form: Form, shape: Shape): number[] | null {
  if (form.contiguous) return contiguousStrides(shape);
  const runs = mergeAxes(form.shape, allAxes(form.shape.length), [form.strides]);
  const strides = new Array<number>(shape.length).fill(0);
  let axis = shape.length - 1;
  for (const run of runs.reverse()) {
    const length = sizeOf(pick(form.shape, run));
    let covered = 1;
    for (; covered < length; covered *= shape[axis--]!) strides[axis] = covered * form.strides[run.at(-1)!]!;
    if (covered !== length) return null;
  }
  return strides;
}

export function reshape(sink: Sink, x: View, shape: Shape): View {
  if (sameNumbers(x.shape, shape)) return alias(x);
  const strides = reshapedStrides(x.form, shape);
  return strides ? restride(x, shape, strides) : restride(copy(sink, 'reshape', x), shape, contiguousStrides(shape));
}

export function checkPermutation(axes: readonly number[], shape: Shape): number[] {
  const checked = checkAxes('permute', axes, shape);
  if (checked.length !== shape.length) {
    throw new ShapeError(`permute: ${showShape(checked)} does not name every axis of shape ${showShape(shape)}`);
  }
  return checked;
}

export function lastTwoSwapped(shape: Shape): number[] {
  const rank = shape.length;
  if (rank < 2) throw new ShapeError(`mT: needs two axes or more, not shape ${showShape(shape)}`);
  const axes = allAxes(rank - 2);
  axes.push(rank - 1, rank - 2);
  return axes;
}

export function broadcastTo(x: View, shape: Shape, op: string = 'broadcastTo'): View {
  return restride(x, checkShape(op, shape), broadcastStrides(op, x.form, shape));
}

export function squeezedShape(shape: Shape, axes: number | readonly number[] | null | undefined): Shape {
  const chosen = checkAxes('squeeze', axes, shape);
  const long = axes === undefined || axes === null ? undefined : chosen.find((axis) => shape[axis] !== 1);
  if (long !== undefined) throw new ShapeError(`squeeze: axis ${long} of shape ${showShape(shape)} is not of length 1`);
  return shape.filter((length, axis) => length !== 1 || !chosen.includes(axis));
}

export function unsqueezedShape(op: string, shape: Shape, axes: number | readonly number[]): Shape {
  if (!Array.isArray(axes)) return checkShape(op, shape.toSpliced(checkAxis(op, axes, shape, shape.length + 1), 0, 1));
  const places = axes.map((axis) => checkAxis(op, axis, shape, shape.length + axes.length));
  if (new Set(places).size < places.length) throw new ShapeError(`${op}: an axis is repeated: ${showShape(axes)}`);
  return places.sort((a, b) => a - b).reduce((grown, place) => unsqueezedShape(op, grown, place), shape);
}

/** Between widths, the last axis grows or shrinks, as in NumPy's `view`. */
function bitcast(x: View, dtype: DType): View {
  const ratio = BYTES[x.dtype] / BYTES[dtype];
  const { shape, strides } = x.form;
  if (ratio === 1) return restride(x, shape, strides, x.offset, dtype);
  const what = `bitcast: ${x.dtype} ${showShape(shape)} to ${dtype}`;
  const length = (shape.at(-1) ?? NaN) * ratio;
  if (!Number.isInteger(length)) throw new ShapeError(`${what} needs a last axis that holds whole elements`);
  const scaled = strides.map((stride) => stride * ratio).with(-1, 1);
  const adjacent = x.form.size === 0 || shape.at(-1) === 1 || strides.at(-1) === 1;
  const offsets = [x.offset * ratio, (x.dynamic?.granule ?? 0) / BYTES[dtype], ...scaled];
  if (!adjacent || !offsets.every(Number.isInteger)) {
    throw new DTypeError(`${what} needs a contiguous last axis, aligned to ${dtype}; call contiguous() first`);
  }
  return restride(x, shape.with(-1, length), scaled, x.offset * ratio, dtype);
}

export const RESHAPE: Operation<Shape> = defineOperation({
  name: 'reshape',
  isView: true,
  lower: (sink, [x], shape) => reshape(sink, x as View, shape),
  gradient: ({ kinds: [x] }) => ({ pull: (context, g) => [reshaped(context, g, (x as Form).shape)] }),
  batch: (lanes, shape) => lanes.again([lanes.size, ...shape]),
});

/** `x` itself where it already has the shape. */
export function reshaped(context: Context, x: View, shape: Shape): View {
  return sameNumbers(x.shape, shape) ? x : apply(context, RESHAPE, [x], shape);
}

export const PERMUTE: Operation<readonly number[]> = defineOperation({
  name: 'permute',
  isView: true,
  lower: (_, [x], axes) => restride(x as View, pick((x as View).shape, axes), pick((x as View).form.strides, axes)),
  gradient: (_, axes) => ({ pull: (context, g) => [unpermuted(context, g, axes)] }),
  batch: (lanes, axes) => lanes.again([0, ...axes.map((axis) => axis + 1)]),
});

/** Undoes a permutation by `axes`. */
export function unpermuted(context: Context, x: View, axes: readonly number[]): View {
  const inverse = axes.map((_, axis) => axes.indexOf(axis));
  return apply(context, PERMUTE, [x], inverse);
}

export function moveAxis(context: Context, x: View, from: number, to: number): View {
  return apply(context, PERMUTE, [x], allAxes(x.shape.length).toSpliced(from, 1).toSpliced(to, 0, from));
}

export const BROADCAST: Operation<Shape> = defineOperation({
  name: 'broadcastTo',
  isView: true,
  lower: (_, [x], shape) => broadcastTo(x as View, shape),
  gradient: passThrough,
  batch: (lanes, shape) => lanes.again([lanes.size, ...shape], [lanes.aligned(0, shape.length)]),
});

export const BITCAST: Operation<DType> = defineOperation({
  name: 'bitcast',
  complex: true,
  lower: (sink, [x], dtype) => bitcast(x as View, sink.requireAnyDType('bitcast', dtype)),
  gradient: 'a value into its bits',
  batch: overLeadingAxes,
});

export const DETACH: Operation = defineOperation({
  name: 'detach',
  complex: true,
  lower: (_, [x]) => alias(x as View, {}),
  gradient: null,
  batch: overLeadingAxes,
});

export const BARRIER: Operation = defineOperation({
  name: 'barrier',
  complex: true,
  lower(sink, [x]) {
    sink.barrier(x as View);
    return alias(x as View);
  },
  gradient: passThrough,
  batch: overLeadingAxes,
});
