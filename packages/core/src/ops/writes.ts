/** The operations that write to their first argument. */
import type { NodeId } from '../ir/builder.js';
import { BYTES } from '../ir/dtype.js';
import { ShapeError } from '../ir/errors.js';
import { denseForm, Form } from '../ir/form.js';
import { showShape } from '../ir/shape.js';
import type { Argument, Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { sameElements, View } from '../steps/view.js';
import { onEachPart } from './complex.js';
import { convert } from './convert.js';
import { apartFrom, checkNotNarrowed, checkWritable, CREATE, full, store, trimmedTo } from './copy.js';
import { masking } from './guard.js';
import { address, alongShape, checkedIndex, indexedLanes, type Indexed } from './indexing.js';
import { apply, defineOperation, argumentKind, type Operation } from './operation.js';
import { SMALL_KERNEL } from './rows.js';
import { broadcastTo, reshape } from './views.js';

export type Write<P> = Operation<P, readonly View[]>;

const TARGET = [0];

/** What all writes have in common. */
export const WRITING = { gradient: 'a value through a write', writes: (): readonly number[] => TARGET };

export const ASSIGN: Write<{ readonly name: string }> = defineOperation({
  ...WRITING,
  name: 'assign',
  complex: true,
  lower(sink, args, { name }) {
    const [target, source] = args as [View, Argument];
    checkWritable(name, target);
    checkNotNarrowed(name, target.dtype, source);
    if (!(source instanceof View && sameElements(source, target)))
      store(sink, name, target, apartFrom(sink, name, target, trimmedTo(source, target.shape.length)));
    return [];
  },
  batch: (lanes, named) => lanes.again(named, [lanes.target(), lanes.aligned(1, lanes.forms[0]!.shape.length)]),
});

/** Writes elements that are given in row-major order, as they lie in memory. */
export const WRITE_BYTES: Write<{ readonly name: string; readonly bytes: Uint8Array }> = defineOperation({
  ...WRITING,
  name: 'write',
  complex: true,
  lower(sink, args, { name, bytes }) {
    const target = args[0] as View;
    checkWritable(name, target);
    if (bytes.length !== target.form.bytes) {
      const count = bytes.length / BYTES[target.dtype];
      throw new ShapeError(`${name}: ${count} values do not fill shape ${showShape(target.shape)}`);
    }
    if (!target.form.contiguous || !sink.writeDirectly(target, bytes))
      store(sink, name, target, sink.upload(denseForm(target.dtype, target.shape), bytes));
    return [];
  },
  batch({ context, args, forms: [form] }, { name, bytes }) {
    const source = apply(context, CREATE, [], (sink) => sink.upload(denseForm(form!.dtype, form!.shape), bytes));
    return apply(context, ASSIGN, [args[0]!, source], { name });
  },
});

/** The places of the last among equal indices: one for each index, or else one for each element along the axis. */
interface Winners {
  readonly table: View;
  readonly byIndex: boolean;
}

/** With `winners`, each element takes the values of the index whose place they hold for it. */
function scatter(sink: Sink, target: View, indices: View, values: Argument, axis: number, winners?: Winners): void {
  const { dtype } = target;
  const kind = argumentKind(values);
  const step = sink.memo
    .path('put', axis, target.form, indices.form, kind, winners?.table.form, winners?.byIndex)
    .remember(() => {
      const { shape, strides, indexStrides } = address('put', 'along', target.form, indices.form, axis);
      const b = new StepBuilder('put', shape);
      const index = checkedIndex(b, 1, indices.form, indexStrides, target.shape[axis]!);
      const gathered = (argument: number, form: Form, at: NodeId): NodeId =>
        b.gather(argument, form, form.strides.with(axis, 0), at, form.strides[axis]!);
      let value: NodeId;
      if (!(kind instanceof Form)) value = b.number(2, dtype);
      else if (!winners) value = convert(b, b.input(2, kind), kind.dtype, dtype);
      else {
        const args = [winners.byIndex ? b.input(3, winners.table.form) : gathered(3, winners.table.form, index)];
        const from = b.add({ op: 'checkIndex', type: 'i32', args, extent: shape[axis]!, fault: 'index' });
        value = convert(b, gathered(2, kind, from), kind.dtype, dtype);
      }
      return b.scatter({ index, value, stride: target.form.strides[axis]!, combine: 'set' }, 0, target.form, strides);
    });
  sink.run(step, [target, indices, values, winners?.table ?? 0]);
}

/** For each index, the place of the last that equals it. It is one step, which a compiled function's writes can share. */
function lastEquals(sink: Sink, indices: View, axis: number, extent: number): View {
  const { form, shape } = indices;
  const step = sink.memo.path('lastEquals', form, axis, extent).remember(() => {
    const b = new StepBuilder('put', [...shape, shape[axis]!], [shape.length]);
    const own = checkedIndex(b, 0, form, [...form.strides, 0], extent);
    const other = checkedIndex(b, 1, form, [...form.strides.with(axis, 0), form.strides[axis]!], extent);
    const place = b.coordinate(shape.length);
    const result = denseForm('i32', shape);
    return b.store(b.reduce('max', b.select(b.compare('eq', own, other), place, b.like(place, 0))), 2, result, [
      ...result.strides,
      0,
    ]);
  });
  return sink.produce(step, [indices, indices]);
}

/** For each element along the axis, the place of the last index that names it. */
function lastPlaces(sink: Sink, indices: View, axis: number, extent: number): View {
  const winners = full(sink, 'put', 'i32', indices.shape.with(axis, extent), 0);
  const { form } = winners;
  const step = sink.memo.path('lastPlaces', indices.form, axis, extent).remember(() => {
    const b = new StepBuilder('put', indices.shape);
    const index = checkedIndex(b, 1, indices.form, indices.form.strides, extent);
    const how = { index, value: b.coordinate(axis), stride: form.strides[axis]!, combine: 'max' } as const;
    return b.scatter(how, 0, form, form.strides.with(axis, 0));
  });
  sink.run(step, [winners, indices]);
  return winners;
}

function winnersOf(sink: Sink, indices: View, axis: number, extent: number): Winners {
  const [count, { size }] = [indices.shape[axis]!, indices.form];
  const byIndex = size > 0 && (size * count <= SMALL_KERNEL || count * count <= extent / 8);
  return { table: (byIndex ? lastEquals : lastPlaces)(sink, indices, axis, extent), byIndex };
}

/** Of equal indices the last wins, on every backend: all of them write that one's values. */
export const PUT: Write<Indexed> = defineOperation({
  ...WRITING,
  name: 'put',
  complex: onEachPart(0, 2),
  lower(sink, args, { name, how, axis }) {
    const [target, indices, values] = args as [View, View, Argument];
    checkWritable(name, target);
    checkNotNarrowed(name, target.dtype, values);
    const { shape } = address(name, how, target.form, indices.form, axis);
    let source = apartFrom(sink, name, target, trimmedTo(values, shape.length));
    let places = apartFrom(sink, name, target, indices);
    if (how === 'take') places = reshape(sink, places, alongShape(indices.shape, axis, target.shape.length));
    if (source instanceof View)
      source = reshape(sink, broadcastTo(source, shape, name), target.shape.with(axis, places.shape[axis]!));
    const varies = source instanceof View && source.form.strides[axis] !== 0;
    const winners = varies ? winnersOf(sink, places, axis, target.shape[axis]!) : undefined;
    scatter(sink, target, places, source, axis, winners);
    return [];
  },
  batch(lanes, indexed) {
    const [parameters, ...others] = indexedLanes(lanes, indexed, lanes.forms[0]!.shape);
    return lanes.again(parameters, [lanes.target(), ...others]);
  },
  guard: (context, args, indexed, taken) => apply(context, PUT, masking(context, taken, args, 1), indexed),
});
