import type { DType } from '../ir/dtype.js';
import { IndexError } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { checkShape } from '../ir/shape.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { convert } from './convert.js';
import { masking } from './guard.js';
import { isIndexed } from './indexing.js';
import { apply, defineOperation, overLeadingAxes, type Operation } from './operation.js';

export const ONE_HOT: Operation<{ readonly classes: number; readonly dtype: DType }> = defineOperation({
  name: 'oneHot',
  lower(sink, args, { classes, dtype }) {
    const { form } = args[0] as View;
    const step = sink.memo.path(ONE_HOT, form, classes, dtype).remember(() => {
      const shape = checkShape('oneHot', [...form.shape, classes]);
      if (classes === 0 && form.size > 0) throw new IndexError('oneHot: no index is in range for 0 classes');
      const b = new StepBuilder('oneHot', shape);
      const hot = isIndexed(b, 0, form, [...form.strides, 0], shape.length - 1, 'oneHot');
      return b.store(convert(b, hot, 'bool', dtype), 1, denseForm(sink.requireDType('oneHot', dtype), shape));
    });
    return sink.produce(step, args);
  },
  gradient: null,
  batch: overLeadingAxes,
  guard: (context, args, parameters, taken) => apply(context, ONE_HOT, masking(context, taken, args, 0), parameters),
});
