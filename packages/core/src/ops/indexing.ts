/** What the operations that take index buffers share. */
import type { NodeId } from '../ir/builder.js';
import { isInteger, isSignedInteger } from '../ir/dtype.js';
import { DTypeError, IndexError, ShapeError } from '../ir/errors.js';
import { broadcastStrides, type Form } from '../ir/form.js';
import type { Fault } from '../ir/node.js';
import { broadcastShapes, checkShape, showShape, sizeOf, type Shape } from '../ir/shape.js';
import type { Argument } from '../steps/sink.js';
import type { StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { apply, type Lanes, type Results } from './operation.js';
import { BROADCAST, reshaped } from './views.js';

/** How the positions of a result map to the indexed buffer and to the indices. */
export interface Addressing {
  readonly shape: Shape;
  /** The indexed buffer's, leaving aside the indexed axis. */
  readonly strides: readonly number[];
  readonly indexStrides: readonly number[];
}

/** `take` puts the indices' axes in the place of one axis; `along` has an index for each position. */
export type Indexing = 'take' | 'along';

const zeros = (count: number): number[] => new Array<number>(count).fill(0);

export function address(op: string, how: Indexing, x: Form, indices: Form, axis: number): Addressing {
  if (how === 'take') {
    return {
      shape: checkShape(op, x.shape.toSpliced(axis, 1, ...indices.shape)),
      strides: x.strides.toSpliced(axis, 1, ...zeros(indices.shape.length)),
      indexStrides: zeros(x.shape.length).toSpliced(axis, 1, ...indices.strides),
    };
  }
  if (indices.shape.length !== x.shape.length) {
    throw new ShapeError(
      `${op}: indices need as many axes as the buffer: ${showShape(indices.shape)} for ${showShape(x.shape)}`,
    );
  }
  const shape = broadcastShapes(op, [x.shape.with(axis, 1), indices.shape]);
  return { shape, strides: x.strides.with(axis, 0), indexStrides: broadcastStrides(op, indices, shape) };
}

/** Loads an index and checks it. A negative one counts from the end, unless it is a label of `oneHot`. */
export function checkedIndex(
  b: StepBuilder,
  argument: number,
  form: Form,
  strides: readonly number[],
  extent: number,
  fault: Fault = 'index',
): NodeId {
  if (form.dtype === 'bool' && fault === 'index') {
    throw new DTypeError(
      `${b.op}: indices must be integers, and a bool mask selects nothing here. To keep the shape, use where(mask, x, 0). ` +
        'To pick elements, use await x.filter(mask)',
    );
  }
  if (!isInteger(form.dtype))
    throw new DTypeError(`${b.op}: indices must be integers, not ${form.dtype}; cast('i32') first`);
  if (extent === 0 && sizeOf(b.shape) > 0)
    throw new IndexError(`${b.op}: no index is in range for an axis of length 0`);
  let index = b.input(argument, form, strides);
  const type = extent >= 2 ** 31 || form.dtype === 'i64' || form.dtype === 'u64' ? 'i64' : 'i32';
  // A large unsigned index must stay out of range, and not turn negative and wrap.
  if (form.dtype === 'u64') index = b.by('min', index, 2 ** 62);
  else if (form.dtype === 'u32' && type === 'i32') index = b.by('min', index, 2 ** 31 - 1);
  index = b.cast(index, type);
  if (fault === 'oneHot' && isSignedInteger(form.dtype)) {
    const outOfRange = type === 'i32' ? 2 ** 31 - 1 : 2 ** 62;
    index = b.select(b.compare('lt', index, b.like(index, 0)), b.like(index, outOfRange), index);
  }
  return b.add({ op: 'checkIndex', type, args: [index], extent, fault });
}

/** Whether each coordinate along `axis` of `shape` is the one that `indices` names, as a value of `b`. */
export function isIndexed(
  b: StepBuilder,
  argument: number,
  indices: Form,
  strides: readonly number[],
  axis: number,
  fault?: Fault,
): NodeId {
  const index = checkedIndex(b, argument, indices, strides, b.shape[axis]!, fault);
  return b.compare('eq', index, b.cast(b.coordinate(axis), b.typeOf(index)));
}

export interface Indexed {
  readonly name: string;
  readonly how: Indexing;
  readonly axis: number;
}

/** Indices of `take`, but for their first `lanes` axes, as those of `takeAlongAxis` that read the same in a buffer of `rank`. */
export function alongShape(indices: Shape, axis: number, rank: number, lanes: number = 0): Shape {
  return [...indices.slice(0, lanes), ...new Array<number>(rank).fill(1).with(axis, sizeOf(indices.slice(lanes)))];
}

/** The parameters, the indices (argument 1) and any values (argument 2) for all the lanes at once. */
export function indexedLanes<P extends Indexed>(
  lanes: Lanes<P, Results>,
  parameters: P,
  indexed: Shape,
): [P, View, Argument] {
  const { context, size, forms, batched } = lanes;
  const { how, axis } = parameters;
  const moved = { ...parameters, axis: axis + 1 };
  const rank = indexed.length;
  const indices = lanes.args[1] as View;
  const taken = indexed.toSpliced(axis, 1, ...forms[1]!.shape);
  const values = lanes.args.length > 2 ? lanes.aligned(2, how === 'take' ? taken.length : rank) : 0;
  if (how === 'along') return [moved, reshaped(context, indices, [batched[1] ? size : 1, ...forms[1]!.shape]), values];
  if (!batched[1]) return [moved, indices, values];
  const along = reshaped(context, indices, alongShape(indices.shape, axis, rank, 1));
  const whole = values instanceof View && apply(context, BROADCAST, [values], [size, ...taken]);
  const flat = whole ? reshaped(context, whole, [size, ...indexed.with(axis, forms[1]!.size)]) : values;
  return [{ ...moved, how: 'along' }, along, flat];
}
