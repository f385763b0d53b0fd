/** Running sums and sorts along one axis. */
import { isFloat, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { ShapeError, showValue } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import type { KernelOperand, ScanKernel, SortKernel } from '../ir/kernel.js';
import { sumOf } from '../ir/promote.js';
import { allAxes } from '../ir/shape.js';
import { SLICE } from './assemble.js';
import { castIfNeeded } from './copy.js';
import { flipCuts } from './cuts.js';
import { gatherPatch } from './gather.js';
import { masking } from './guard.js';
import { apply, defineOperation, type Operation } from './operation.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import { sumMayOverflow } from './totals.js';
import type { View } from '../steps/view.js';

function axisLast(values: readonly number[], axis: number): number[] {
  return [...values.toSpliced(axis, 1), values[axis]!];
}

function rowOperand(form: Form, written: boolean, axis: number): KernelOperand {
  return operandOf(form, written, axisLast(form.strides, axis));
}

/** With `asked`, the elements are converted to that dtype, and integers wrap in it. */
function cumsum(sink: Sink, x: View, axis: number, asked?: DType): View {
  const dtype = asked ? sink.requireDType('cumsum', asked) : sumOf(x.dtype);
  const terms = asked && !isFloat(asked) ? castIfNeeded(sink, 'cumsum', x, asked) : x;
  const wide = castIfNeeded(sink, 'cumsum', terms, VALUE_TYPE[sumOf(dtype)]);
  const checked = !asked && sumMayOverflow(x.dtype, x.shape[axis]!);
  const { form } = wide;
  const step = sink.memo.path('cumsum', form, axis, checked).remember(() => {
    const result = denseForm(form.dtype, form.shape);
    const operands = [rowOperand(form, false, axis), rowOperand(result, true, axis)] as const;
    const shape = axisLast(form.shape, axis);
    const kernel: ScanKernel = { kind: 'scan', shape, operands, ...(checked && { fault: 'cumsum' }) };
    return new Step('cumsum', form.size > 0 ? kernel : null, [0, 1], [], result);
  });
  return castIfNeeded(sink, 'cumsum', sink.produce(step, [wide]), dtype);
}

export const CUMSUM: Operation<{ readonly axis: number; readonly dtype?: DType | undefined }> = defineOperation({
  name: 'cumsum',
  lower: (sink, [x], { axis, dtype }) => cumsum(sink, x as View, axis, dtype),
  gradient: (_, { axis }) => ({
    pull(context, g) {
      const flipped = (x: View): View => apply(context, SLICE, [x], flipCuts(x.shape, [axis]));
      return [flipped(apply(context, CUMSUM, [flipped(g)], { axis }))];
    },
  }),
  batch: (lanes, { axis, dtype }) => lanes.again({ axis: axis + 1, dtype }),
  guard: (context, args, parameters, taken) =>
    apply(context, CUMSUM, isFloat((args[0] as View).dtype) ? args : masking(context, taken, args, 0), parameters),
});

export interface Ordering extends Pick<SortKernel, 'outputs' | 'descending' | 'count'> {
  readonly name: string;
  readonly axis: number;
}

/** One view for each of `outputs`. */
function sort(sink: Sink, x: View, { name: op, axis, outputs, descending, count }: Ordering): View[] {
  const { form } = x;
  const length = form.shape[axis]!;
  if (length >= 2 ** 31) throw new ShapeError(`${op}: i32 cannot index an axis of length ${length}`);
  if (!Number.isInteger(count) || count < 0 || count > length) {
    throw new ShapeError(
      `${op}: k must be a whole number from 0 to the axis's length, ${length}, not ${showValue(count)}`,
    );
  }
  const forms = outputs.map((output) =>
    denseForm(output === 'values' ? form.dtype : 'i32', form.shape.with(axis, count)),
  );
  const known = sink.memo.path('sort', op, form, axis, descending, count).along(outputs);
  const step = known.remember(() => {
    const operands = [rowOperand(form, false, axis), ...forms.map((output) => rowOperand(output, true, axis))];
    const shape = axisLast(form.shape, axis);
    const kernel: SortKernel = { kind: 'sort', shape, operands, outputs, descending, count };
    return new Step(op, forms[0]!.size > 0 ? kernel : null, allAxes(operands.length), [], forms[0]!);
  });
  const results = forms.map((output) => sink.allocate(output));
  sink.run(step, [x, ...results]);
  return results;
}

export const SORT: Operation<Ordering, readonly View[]> = defineOperation({
  name: 'sort',
  lower: (sink, [x], ordering) => sort(sink, x as View, ordering),
  residuals: (_, __, ordering) =>
    ordering.outputs.includes('indices')
      ? { parameters: ordering, count: 0 }
      : { parameters: { ...ordering, outputs: ['values', 'indices'] }, count: 1 },
  // That of taking the values by their places.
  gradient: (_, { name, axis }) => ({
    reads: [2],
    pull: (_, g, values) => [gatherPatch(g, values[2] as View, { name, how: 'along', axis })],
  }),
  batch: (lanes, ordering) => lanes.again({ ...ordering, axis: ordering.axis + 1 }),
});
