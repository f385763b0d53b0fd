/** A transfer between the ranks of a group. Gradients are those of the sum of all ranks' losses. */
import type { DType } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import type { CollectiveAction, CollectiveKernel } from '../ir/kinds/collective.js';
import { Step } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { converted, copy, filled } from './copy.js';
import { apply, defineOperation, type Operation } from './operation.js';
import { moveAxis } from './views.js';

/** `gather` adds a first axis for the ranks, and `scatter` takes one away. */
export interface Collective {
  readonly name: string;
  readonly description: string;
  readonly action: CollectiveAction;
  readonly rank: number;
  readonly size: number;
}

const SUMMED_AS: Partial<Record<DType, DType>> = {
  f16: 'f32',
  bf16: 'f32',
  i8: 'i32',
  u8: 'i32',
  i16: 'i32',
  u16: 'i32',
};

function lowerStep(x: Form, { name, description, action, size }: Collective): Step {
  const shape = action.name === 'gather' ? [size, ...x.shape] : x.shape.slice(action.name === 'scatter' ? 1 : 0);
  const result = denseForm(x.dtype, shape);
  const kernel: CollectiveKernel = {
    kind: 'collective',
    action,
    description,
    operands: [operandOf(x, false, [1]), operandOf(result, true, [1])],
    lengths: [x.size, result.size],
    phase: 'whole',
  };
  return new Step(name, kernel, [0, 1], [], result);
}

function transposed(action: CollectiveAction): CollectiveAction {
  if (action.name === 'exchange') return { name: 'exchange', to: action.from, from: action.to };
  return { name: action.name === 'gather' ? 'scatter' : action.name === 'scatter' ? 'gather' : 'sum' };
}

export const COLLECTIVE: Operation<Collective> = defineOperation({
  name: 'collective',
  lower(sink, args, collective) {
    const { name, description, action } = collective;
    const given = args[0] as View;
    const x = given.form.contiguous ? given : copy(sink, name, given);
    const peers = action.name === 'exchange' ? `${action.to} ${action.from}` : null;
    const memo = sink.memo.path(COLLECTIVE, description, action.name, peers, x.form);
    return sink.produce(
      memo.remember(() => lowerStep(x.form, collective)),
      [x],
    );
  },
  decompose(context, args, collective) {
    const [x, { name, action }] = [args[0] as View, collective];
    const wide = (action.name === 'sum' || action.name === 'scatter') && SUMMED_AS[x.dtype];
    if (!wide) return undefined;
    return converted(
      context,
      name,
      apply(context, COLLECTIVE, [converted(context, name, x, wide)], collective),
      x.dtype,
    );
  },
  gradient: (_, collective) => ({
    pull(context, g) {
      const { name, action, description, rank } = collective;
      const backward = { ...collective, action: transposed(action), description: `the gradient of ${description}` };
      const share = apply(context, COLLECTIVE, [g], backward);
      // Not null: every rank must go on to the gradients of earlier collectives.
      return [action.name === 'broadcast' && action.root !== rank ? filled(context, name, share, 0) : share];
    },
  }),
  batch({ context, args, size }, collective) {
    const [x, { action, description }] = [args[0] as View, collective];
    const lanes = { ...collective, description: `${size} lanes of ${description}` };
    const result = apply(context, COLLECTIVE, [action.name === 'scatter' ? moveAxis(context, x, 0, 1) : x], lanes);
    return action.name === 'gather' ? moveAxis(context, result, 0, 1) : result;
  },
});
