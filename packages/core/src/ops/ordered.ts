/** Sorts along one axis. */
import { ShapeError, showValue } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import type { KernelOperand, SortKernel } from '../ir/kernel.js';
import { allAxes } from '../ir/shape.js';
import { gatherPatch } from './gather.js';
import { defineOperation, type Operation } from './operation.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';

export function axisLast(values: readonly number[], axis: number): number[] {
  return [...values.toSpliced(axis, 1), values[axis]!];
}

export function rowOperand(form: Form, written: boolean, axis: number): KernelOperand {
  return operandOf(form, written, axisLast(form.strides, axis));
}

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
