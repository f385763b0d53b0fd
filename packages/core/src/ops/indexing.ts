/** Reading and writing by index buffers. */
import type { NodeId } from '../ir/builder.js';
import { isInteger, isSignedInteger, type DType } from '../ir/dtype.js';
import { DTypeError, IndexError, ShapeError } from '../ir/errors.js';
import { broadcastStrides, denseForm, Form } from '../ir/form.js';
import type { Fault } from '../ir/node.js';
import { broadcastShapes, checkShape, contiguousStrides, showShape, sizeOf, type Shape } from '../ir/shape.js';
import { convert } from './convert.js';
import { apartFrom, checkNotNarrowed, checkWritable, full, trimmedTo } from './copy.js';
import { kindOf } from './elementwise.js';
import type { Argument, Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { restride, View } from '../steps/view.js';
import { reshape } from './views.js';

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

/** Strides of the indices' own axes, among those of a `take` along `axis`. */
function amongAxes(strides: readonly number[], axis: number, rank: number): number[] {
  return [...zeros(axis), ...strides, ...zeros(rank - axis - 1)];
}

export function address(op: string, how: Indexing, x: Form, indices: Form, axis: number): Addressing {
  if (how === 'take') {
    return {
      shape: checkShape(op, x.shape.toSpliced(axis, 1, ...indices.shape)),
      strides: x.strides.toSpliced(axis, 1, ...zeros(indices.shape.length)),
      indexStrides: amongAxes(indices.strides, axis, x.shape.length),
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
        'To pick elements, read the mask and pass the places where it is true',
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
    index = b.select(
      b.compare('lt', index, b.like(index, 0)),
      b.like(index, type === 'i32' ? 2 ** 31 - 1 : 2 ** 62),
      index,
    );
  }
  return b.add({ op: 'checkIndex', type, args: [index], extent, fault });
}

export function gather(sink: Sink, op: string, how: Indexing, x: View, indices: View, axis: number): View {
  const step = sink.memo
    .at('gather')
    .at(op)
    .at(how)
    .at(x.form)
    .at(indices.form)
    .at(axis)
    .remember(() => {
      const { shape, strides, indexStrides } = address(op, how, x.form, indices.form, axis);
      const b = new StepBuilder(op, shape);
      const index = checkedIndex(b, 1, indices.form, indexStrides, x.shape[axis]!);
      return b.store(b.gather(0, x.form, strides, index, x.form.strides[axis]!), 2, denseForm(x.dtype, shape));
    });
  return sink.produce(step, [x, indices]);
}

/** With `winners`, each element takes the values of the index whose place that table holds for it. */
function scatter(sink: Sink, target: View, indices: View, values: Argument, axis: number, winners?: View): void {
  const { dtype } = target;
  const kind = kindOf(values);
  const step = sink.memo
    .at('put')
    .at(axis)
    .at(target.form)
    .at(indices.form)
    .at(kind)
    .at(winners?.form)
    .remember(() => {
      const { shape, strides, indexStrides } = address('put', 'take', target.form, indices.form, axis);
      const b = new StepBuilder('put', shape);
      const index = checkedIndex(b, 1, indices.form, indexStrides, target.shape[axis]!);
      let value: NodeId;
      if (!(kind instanceof Form)) value = b.number(2, dtype);
      else if (!winners) value = convert(b, b.input(2, kind), kind.dtype, dtype);
      else {
        const winner = b.gather(3, winners.form, zeros(shape.length), index, 1);
        const from = b.add({
          op: 'checkIndex',
          type: 'i32',
          args: [winner],
          extent: indices.form.size,
          fault: 'index',
        });
        const spread = broadcastStrides('put', kind, shape);
        value = convert(b, b.gather(2, kind, spread.with(axis, 0), from, spread[axis]!), kind.dtype, dtype);
      }
      return b.scatter({ index, value, stride: target.form.strides[axis]!, combine: 'set' }, 0, target.form, strides);
    });
  sink.run(step, [target, indices, values, winners ?? 0]);
}

/** For each element of an axis, the place of the last index that names it. */
function lastPlaces(sink: Sink, indices: View, extent: number): View {
  const winners = full(sink, 'put', 'i32', [extent], 0);
  const step = sink.memo
    .at('lastPlaces')
    .at(indices.form)
    .at(extent)
    .remember(() => {
      const b = new StepBuilder('put', indices.shape);
      const index = checkedIndex(b, 1, indices.form, indices.form.strides, extent);
      const value = b.position('i32', contiguousStrides(indices.shape));
      return b.scatter({ index, value, stride: 1, combine: 'max' }, 0, winners.form, zeros(indices.shape.length));
    });
  sink.run(step, [winners, indices]);
  return winners;
}

/** Of equal indices the last wins, on every backend: all of them write that one's values. */
export function put(sink: Sink, target: View, indices: View, values: Argument, axis: number): void {
  checkWritable('put', target);
  checkNotNarrowed('put', target.dtype, values);
  const { shape } = address('put', 'take', target.form, indices.form, axis);
  let source = apartFrom(sink, 'put', target, trimmedTo(values, shape.length));
  let places = apartFrom(sink, 'put', target, indices);
  if (source instanceof View) source = broadcastView('put', source, shape);
  if (indices.shape.length !== 1) {
    places = reshape(sink, places, [indices.form.size]);
    if (source instanceof View) source = reshape(sink, source, target.shape.with(axis, indices.form.size));
  }
  const varies = source instanceof View && source.form.strides[axis] !== 0;
  const winners = varies ? lastPlaces(sink, places, target.shape[axis]!) : undefined;
  scatter(sink, target, places, source, axis, winners);
}

function broadcastView(op: string, x: View, shape: Shape): View {
  return restride(x, shape, broadcastStrides(op, x.form, shape));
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

export function oneHot(sink: Sink, indices: View, classes: number, dtype: DType): View {
  const step = sink.memo
    .at('oneHot')
    .at(indices.form)
    .at(classes)
    .at(dtype)
    .remember(() => {
      const shape = checkShape('oneHot', [...indices.shape, classes]);
      if (classes === 0 && indices.form.size > 0) throw new IndexError('oneHot: no index is in range for 0 classes');
      const b = new StepBuilder('oneHot', shape);
      const hot = isIndexed(b, 0, indices.form, [...indices.form.strides, 0], shape.length - 1, 'oneHot');
      return b.store(convert(b, hot, 'bool', dtype), 1, denseForm(sink.requireDType('oneHot', dtype), shape));
    });
  return sink.produce(step, [indices]);
}
