import { denseForm } from '../ir/form.js';
import type { Fault } from '../ir/node.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { masking } from './guard.js';
import { apply, defineOperation, overLeadingAxes, type Operation } from './operation.js';

/** Its `bool` argument, which is a fault wherever it is true. Only what is computed from the result rests on the check. */
export const REFUSAL: Operation<{ readonly name: string; readonly fault: Fault }> = defineOperation({
  name: 'check',
  lower(sink, args, { name, fault }) {
    const { form } = args[0] as View;
    const step = sink.memo.path(REFUSAL, form, name, fault).remember(() => {
      const b = new StepBuilder(name, form.shape);
      const failed = b.input(0, form);
      return b.store(b.failIf(failed, fault, failed), 1, denseForm('bool', form.shape));
    });
    return sink.produce(step, args);
  },
  gradient: null,
  batch: overLeadingAxes,
  guard: (context, args, parameters, taken) => apply(context, REFUSAL, masking(context, taken, args, 0), parameters),
});
