/**
 * Sums by group. A scatter adds one value after another, so where many floats may meet, they go into `f64` if that is
 * wider, and else into several sets of partial sums, which are then summed as a tree.
 */
import type { NodeId } from '../ir/builder.js';
import { BYTES, isFloat, isInteger, isNarrow, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { denseForm, Form, formOf } from '../ir/form.js';
import { sumOf } from '../ir/promote.js';
import { contiguousStrides, sameNumbers, sizeOf, type Shape } from '../ir/shape.js';
import { onEachPart } from './complex.js';
import { castIfNeeded, checkNotNarrowed, copy, filled, full } from './copy.js';
import { GATHER } from './gather.js';
import { masking } from './guard.js';
import { address, checkedIndex, indexedLanes, isIndexed, type Indexed, type Indexing } from './indexing.js';
import { apply, defineOperation, argumentKind, type ArgumentKind, type Operation } from './operation.js';
import { operandAs, type Lowered } from './operands.js';
import { lowerRows, runSteps } from './rows.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { sumMayOverflow } from './totals.js';
import { View } from '../steps/view.js';

/** This many additions in a row keep the error bound of `sum`. */
const SHORT_RUN = 64;
/** Working memory of this many elements is never worth saving, and more than the second is never taken. */
const [FREE_ELEMENTS, MOST_ELEMENTS] = [2 ** 20, 2 ** 25];
/** Up to this many indices into a large buffer with more places, a wide copy would cost more than all the rest. */
const SPARSE_INDICES = 2 ** 14;

/** On a GPU, additions to one place wait for each other. From this many for each place, sets of partial sums are faster. */
const CROWDED = 256;
/** The most elements that such sets take. */
const SPREAD_ELEMENTS = 2 ** 18;

interface Request {
  readonly op: string;
  readonly how: Indexing;
  readonly axis: number;
  readonly base: Form;
  readonly indices: Form;
  readonly values: ArgumentKind;
}

type Adder = (sink: Sink, base: View, indices: View, values: Argument) => View;

/** The most values that can meet at one place. */
function meetingOf({ how, axis, base, indices }: Request): number {
  return sizeOf(indices.shape.filter((_, other) => how === 'take' || other === axis || base.shape[other] === 1));
}

/** Adds into `target`, at the place that `placeOf` makes of each checked index. */
function additions(request: Request, target: Form, placeOf = (_: StepBuilder, index: NodeId): NodeId => index): Step {
  const { op, how, axis, base, indices, values } = request;
  const { shape, strides, indexStrides } = address(op, how, target, indices, axis);
  const b = new StepBuilder(op, shape);
  const index = placeOf(b, checkedIndex(b, 1, indices, indexStrides, base.shape[axis]!));
  const given: Lowered =
    values instanceof Form
      ? { dtype: values.dtype, value: b.input(2, values) }
      : { dtype: null, kind: values, argument: 2 };
  const term = operandAs(b, 'add', 1, given, base.dtype);
  const value = b.cast(term, VALUE_TYPE[target.dtype]);
  const widened = BYTES[target.dtype] === 8 && BYTES[base.dtype] < 8;
  const check = !widened && sumMayOverflow(base.dtype, meetingOf(request) + 1) && { fault: 'scatterAdd' as const };
  return b.scatter({ index, value, stride: target.strides[axis]!, combine: 'add', ...check }, 0, target, strides);
}

function checkedNarrowing(op: string, sums: Form, dtype: DType): Step {
  const b = new StepBuilder(op, sums.shape);
  const total = b.input(0, sums);
  const narrowed = b.narrow(total, dtype);
  return b.store(b.failIf(b.compare('ne', narrowed, total), 'scatterAdd', narrowed), 1, denseForm(dtype, sums.shape));
}

function throughCopy(request: Request, works: DType): Adder {
  const { op } = request;
  const { dtype, shape } = request.base;
  const form = denseForm(works, shape);
  const step = additions(request, form);
  const narrowing = isInteger(dtype) && isNarrow(dtype) ? checkedNarrowing(op, form, dtype) : undefined;
  return (sink, base, indices, values) => {
    const sums = copy(sink, op, base, works);
    sink.run(step, [sums, indices, values]);
    return narrowing ? sink.produce(narrowing, [sums]) : castIfNeeded(sink, op, sums, dtype);
  };
}

/** Each run of `2 ** shift` indices adds into a set of its own. The sets follow each other along the axis. */
function throughPartialSums(sink: Sink, request: Request, works: DType, shift: number): Adder {
  const { op, how, axis, base, indices } = request;
  const extent = base.shape[axis]!;
  const sets = Math.ceil(meetingOf(request) / 2 ** shift);
  const form = denseForm(works, base.shape.with(axis, sets * extent));
  const step = additions(request, form, (b, index) => {
    const along = how === 'take' ? contiguousStrides(indices.shape) : [1];
    const strides = b.shape.map((_, place) => along[place - axis] ?? 0);
    const type = b.typeOf(index);
    const set = b.cast(b.binary('shr', b.position('u32', strides), b.fixed(shift, 'u32')), type);
    const place = b.binary('add', b.binary('mul', set, b.fixed(extent, type)), index);
    const valid = b.select(b.compare('lt', index, b.like(index, 0)), b.like(index, MOST_ELEMENTS), place);
    return b.add({ op: 'checkIndex', type, args: [valid], extent: sets * extent, fault: 'index' });
  });
  const partials = denseForm(works, base.shape.toSpliced(axis, 0, sets));
  const start = formOf(base.dtype, base.shape.toSpliced(axis, 0, 1), base.strides.toSpliced(axis, 0, 0), base.align);
  const steps = lowerRows(sink, {
    op,
    shape: partials.shape,
    axes: [axis],
    inputs: [partials, start],
    dtype: base.dtype,
    perElement: false,
    build: (b, reduce, partial, x) => {
      const total = b.binary('add', b.cast(x, b.typeOf(partial)), reduce('sum', partial));
      const narrowed = b.narrow(b.cast(total, b.typeOf(x)), base.dtype);
      if (isFloat(works)) return narrowed;
      return b.failIf(b.compare('ne', b.cast(narrowed, b.typeOf(total)), total), 'scatterAdd', narrowed);
    },
  });
  const result = denseForm(base.dtype, base.shape);
  return (into, x, places, values) => {
    const sums = full(into, op, works, form.shape, 0);
    into.run(step, [sums, places, values]);
    const args = [new View(partials, sums.block), new View(start, x.block, x.offset, x.dynamic)];
    return new View(result, runSteps(into, steps, args).block);
  };
}

function chooseAdder(sink: Sink, request: Request): Adder {
  const { op, how, axis, base, indices } = request;
  const { shape } = address(op, how, base, indices, axis);
  const { dtypes, maxBufferBytes, kernelLanguage } = sink.backend.info;
  const works = VALUE_TYPE[sumOf(base.dtype)];
  const meeting = meetingOf(request);
  const wide = isFloat(works) ? 'f64' : 'i64';
  const crowded = meeting >= CROWDED * base.shape[axis]! && meeting < 2 ** 31 && base.size > 0;
  if (kernelLanguage !== null && crowded && BYTES[works] === 4 && base.dtype !== 'bool' && dtypes.includes(wide)) {
    const spread = Math.ceil(Math.log2(Math.max(CROWDED, (meeting * base.size) / SPREAD_ELEMENTS)));
    if (2 ** spread < meeting) return throughPartialSums(sink, request, wide, spread);
  }
  const sparse = base.size > FREE_ELEMENTS && meeting <= SPARSE_INDICES && meeting < base.shape[axis]!;
  if (!isFloat(works) || meeting <= SHORT_RUN || sparse || base.size === 0) return throughCopy(request, works);
  if (works === 'f32' && dtypes.includes('f64') && base.size * BYTES.f64 <= maxBufferBytes)
    return throughCopy(request, 'f64');
  const room = Math.min(Math.max(FREE_ELEMENTS, 2 * sizeOf(shape)), MOST_ELEMENTS, maxBufferBytes / BYTES[works]);
  const run = Math.max(SHORT_RUN, meeting / Math.floor(room / base.size));
  const shift = Math.ceil(Math.log2(run));
  return 2 ** shift < meeting ? throughPartialSums(sink, request, works, shift) : throughCopy(request, works);
}

/** A copy of `base` with the values added at the indices. */
function scatterAdd(sink: Sink, base: View, indices: View, values: Argument, { name: op, how, axis }: Indexed): View {
  checkNotNarrowed(op, base.dtype, values);
  const kind = argumentKind(values);
  const add = sink.memo
    .path('scatterAdd', op, how, axis, base.form, indices.form, kind)
    .remember(() => chooseAdder(sink, { op, how, axis, base: base.form, indices: indices.form, values: kind }));
  return add(sink, base, indices, values);
}

/** With one index a row, a gradient is a plain map, which fuses: no zeros to write first, and no atomics. */
function spreadOneIndex(sink: Sink, name: string, result: Form, indices: View, values: View, axis: number): View {
  const step = sink.memo.path('spread', result, indices.form, values.form, axis).remember(() => {
    const b = new StepBuilder(name, result.shape);
    const value = b.input(1, values.form);
    const isChosen = isIndexed(b, 0, indices.form, indices.form.strides, axis);
    return b.store(b.select(isChosen, value, b.like(value, 0)), 2, result);
  });
  return sink.produce(step, [indices, values]);
}

/** The first argument has `shape`. It may be the number 0, for zeros of the values' dtype. */
export const SCATTER_ADD: Operation<Indexed & { readonly shape: Shape }> = defineOperation({
  name: 'scatterAdd',
  complex: onEachPart(0, 2),
  lower(sink, args, indexed) {
    const { name, how, axis, shape } = indexed;
    const [base, indices, values] = args as [Argument, View, View];
    if (base instanceof View) return scatterAdd(sink, base, indices, values, indexed);
    if (how === 'along' && sameNumbers(values.shape, shape.with(axis, 1)))
      return spreadOneIndex(sink, name, denseForm(values.dtype, shape), indices, values, axis);
    return scatterAdd(sink, full(sink, name, values.dtype, shape, 0), indices, values, indexed);
  },

  gradient: ({ wanted }, { how, axis }) => ({
    reads: wanted[2] ? [1] : [],
    pull: (context, g, [, indices]) => [
      g,
      null,
      wanted[2] ? apply(context, GATHER, [g, indices!], { name: 'gradient of scatterAdd', how, axis }) : null,
    ],
  }),

  batch(lanes, indexed) {
    const [parameters, ...others] = indexedLanes(lanes, indexed, indexed.shape);
    const base = lanes.args[0] instanceof View ? lanes.spread(0) : 0;
    return lanes.again({ ...parameters, shape: [lanes.size, ...indexed.shape] }, [base, ...others]);
  },

  guard(context, args, indexed, taken) {
    const [base, indices, given] = args as [Argument, View, Argument];
    const counts = base instanceof View && isInteger(base.dtype);
    const isNumber = !(given instanceof View);
    const values = counts && isNumber ? filled(context, indexed.name, { dtype: base.dtype, shape: [] }, given) : given;
    return apply(context, SCATTER_ADD, masking(context, taken, [base, indices, values], 1, counts ? 2 : 1), indexed);
  },
});
