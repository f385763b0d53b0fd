/** Running sums, products and maxima along one axis. */
import { isFloat, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import type { ScanKernel } from '../ir/kernel.js';
import { sumOf } from '../ir/promote.js';
import { Step, type Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { concatenated, padded, SLICE, stacked } from './assemble.js';
import { inAskedDType, onEachPart } from './complex.js';
import { castIfNeeded, cloned, converted } from './copy.js';
import { coordinatesAlong } from './create.js';
import { cutsAlong, flipCuts } from './cuts.js';
import { applied } from './elementwise.js';
import { gatherPatch } from './gather.js';
import { masking } from './guard.js';
import { apply, defineOperation, type Context, type Operation } from './operation.js';
import { axisLast, rowOperand } from './ordered.js';
import { withLength } from './strided-views.js';
import { checkedAgainstFloats, productMayOverflow, sumMayOverflow } from './totals.js';
import { reshaped } from './views.js';

type Reducer = ScanKernel['reducer'];

/** `x` has 32 or 64 bits. */
function scanned(sink: Sink, reducer: Reducer, x: View, axis: number, checked: boolean = false): View {
  const { form } = x;
  const step = sink.memo.path(scanned, reducer, form, axis, checked).remember(() => {
    const result = denseForm(form.dtype, form.shape);
    const operands = [rowOperand(form, false, axis), rowOperand(result, true, axis)] as const;
    const shape = axisLast(form.shape, axis);
    const kernel: ScanKernel = { kind: 'scan', reducer, shape, operands, ...(checked && { fault: 'cumsum' }) };
    return new Step(`cum${reducer}`, form.size > 0 ? kernel : null, [0, 1], [], result);
  });
  return sink.produce(step, [x]);
}

function checkedProducts(sink: Sink, factors: View, axis: number): View {
  const products = scanned(sink, 'prod', factors, axis);
  const floats = scanned(sink, 'prod', castIfNeeded(sink, 'cumprod', factors, 'f32'), axis);
  const step = sink.memo.path(checkedProducts, products.form).remember(() => {
    const b = new StepBuilder('cumprod', products.shape);
    const checked = checkedAgainstFloats(b, b.input(0, products.form), b.input(1, floats.form), 'cumprod');
    return b.store(checked, 2, products.form);
  });
  return sink.produce(step, [products, floats]);
}

/** Each round doubles how far back the products reach. */
function complexProducts(context: Context, z: View, axis: number): View {
  const length = z.shape[axis]!;
  let products = z;
  for (let reach = 1; reach < length; reach *= 2) {
    const whole = products;
    const part = (start: number, count: number): View =>
      apply(context, SLICE, [whole], cutsAlong(z.shape, axis, start, count));
    const later = applied(context, 'mul', part(0, length - reach), part(reach, length - reach));
    products = concatenated(context, 'cumprod', [part(0, reach), later], axis);
  }
  return products === z ? cloned(context, 'cumprod', z) : products;
}

interface Running {
  readonly axis: number;
  /** What the elements are converted to. Integers wrap in it. */
  readonly dtype?: DType | undefined;
}

function runningTotal(reducer: 'sum' | 'prod', gradient: Operation<Running>['gradient']): Operation<Running> {
  const name = `cum${reducer}`;
  const operation: Operation<Running> = defineOperation({
    name,
    lower(sink, args, { axis, dtype: asked }) {
      const x = args[0] as View;
      const dtype = asked ? sink.requireDType(name, asked) : sumOf(x.dtype);
      const terms = asked && !isFloat(asked) ? castIfNeeded(sink, name, x, asked) : x;
      const wide = castIfNeeded(sink, name, terms, VALUE_TYPE[sumOf(dtype)]);
      const checked = !asked && (reducer === 'sum' ? sumMayOverflow : productMayOverflow)(x.dtype, x.shape[axis]!);
      const totals =
        checked && reducer === 'prod' ? checkedProducts(sink, wide, axis) : scanned(sink, reducer, wide, axis, checked);
      return castIfNeeded(sink, name, totals, dtype);
    },
    complex(context, args, { axis, dtype }) {
      const z = inAskedDType(context, name, args[0] as View, dtype);
      return reducer === 'sum' ? onEachPart(0)(context, [z], { axis }, operation) : complexProducts(context, z, axis);
    },
    gradient,
    batch: (lanes, { axis, dtype }) => lanes.again({ axis: axis + 1, dtype }),
    guard: (context, args, running, taken) =>
      apply(context, operation, isFloat((args[0] as View).dtype) ? args : masking(context, taken, args, 0), running),
  });
  return operation;
}

export const CUMSUM: Operation<Running> = runningTotal('sum', (_, { axis }) => ({
  pull(context, g) {
    const flipped = (x: View): View => apply(context, SLICE, [x], flipCuts(x.shape, [axis]));
    return [flipped(apply(context, CUMSUM, [flipped(g)], { axis }))];
  },
}));

/** Moved one place back along an axis, with a zero at the end. */
function following(context: Context, x: View, axis: number): View {
  const length = x.shape[axis]!;
  return withLength(context, apply(context, SLICE, [x], cutsAlong(x.shape, axis, 1, length - 1)), axis, length);
}

/** Solves `s[i] = terms[i] + s[i + 1] × factors[i]`, by solving it for pairs first. */
function solveBackwards(context: Context, factors: View, terms: View, axis: number): View {
  const { shape } = terms;
  const length = shape[axis]!;
  if (length === 1) return terms;
  const half = Math.ceil(length / 2);
  const sides = (x: View): [View, View] => {
    const pairs = reshaped(context, withLength(context, x, axis, 2 * half), shape.toSpliced(axis, 1, half, 2));
    const side = (place: number): View => apply(context, SLICE, [pairs], cutsAlong(pairs.shape, axis + 1, place, null));
    return [side(0), side(1)];
  };
  const step = (term: View, next: View, factor: View): View =>
    applied(context, 'add', term, applied(context, 'times', next, factor));
  const [[evenFactors, oddFactors], [evenTerms, oddTerms]] = [sides(factors), sides(terms)];
  const paired = applied(context, 'mul', evenFactors, oddFactors);
  const even = solveBackwards(context, paired, step(evenTerms, oddTerms, evenFactors), axis);
  const both = stacked(context, [even, step(oddTerms, following(context, even, axis), oddFactors)], axis + 1);
  return withLength(context, reshaped(context, both, shape.with(axis, 2 * half)), axis, length);
}

// Nothing is divided by, so zeros have their true derivatives, of every order.
export const CUMPROD: Operation<Running> = runningTotal('prod', ({ kinds: [x] }, { axis }) => ({
  reads: [0],
  pull(context, g, values) {
    const { dtype, shape, size } = x as Form;
    if (size === 0) return [null];
    const wide = (of: View): View => converted(context, 'gradient of cumprod', of, VALUE_TYPE[dtype]);
    const factors = wide(values[0] as View);
    const widths = shape.map((_, other) => [Number(other === axis), 0]);
    const earlier = padded(context, withLength(context, factors, axis, shape[axis]! - 1), widths, 1);
    const later = solveBackwards(context, following(context, factors, axis), wide(g), axis);
    return [applied(context, 'times', later, apply(context, CUMPROD, [earlier], { axis }))];
  },
}));

/** Its parameter is the axis. Of equal values, the latest takes the gradient, as in PyTorch. */
export const CUMMAX: Operation<number> = defineOperation({
  name: 'cummax',
  lower(sink, args, axis) {
    const x = args[0] as View;
    const wide = castIfNeeded(sink, 'cummax', x, VALUE_TYPE[sumOf(x.dtype)]);
    return castIfNeeded(sink, 'cummax', scanned(sink, 'max', wide, axis), x.dtype);
  },
  gradient: (_, axis) => ({
    reads: [0, 1],
    pull(context, g, [x, r]) {
      const leads = applied(context, 'or', applied(context, 'eq', x!, r!), applied(context, 'isNaN', x!));
      const own = applied(context, 'where', leads, coordinatesAlong(context, g.shape, axis), 0);
      return [gatherPatch(g, apply(context, CUMMAX, [own], axis), { name: 'cummax', how: 'along', axis })];
    },
  }),
  batch: (lanes, axis) => lanes.again(axis + 1),
});
