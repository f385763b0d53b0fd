import { ShapeError, showValue } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import { showShape } from '../ir/shape.js';
import type { Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { onEachPart } from './complex.js';
import { apply, defineOperation, overLeadingAxes, type Operation } from './operation.js';

export interface Triangle {
  readonly name: 'tril' | 'triu';
  readonly diagonal: number;
}

function lowerStep(name: Triangle['name'], x: Form): Step {
  const rank = x.shape.length;
  const b = new StepBuilder(name, x.shape);
  const type = x.shape[rank - 2]! + x.shape[rank - 1]! < 2 ** 31 ? 'i32' : 'i64';
  const strides = x.shape.map((_, axis) => (axis === rank - 1 ? 1 : axis === rank - 2 ? -1 : 0));
  const [value, above, limit] = [b.input(0, x), b.position(type, strides), b.number(1, type)];
  const inside = name === 'tril' ? b.compare('le', above, limit) : b.compare('le', limit, above);
  return b.store(b.select(inside, value, b.like(value, 0)), 2, denseForm(x.dtype, x.shape));
}

export const TRIANGLE: Operation<Triangle> = defineOperation({
  name: 'tril',
  lower(sink, [x], { name, diagonal }) {
    const { form, shape } = x as View;
    if (shape.length < 2) throw new ShapeError(`${name}: needs at least one axis, not shape ${showShape(shape)}`);
    if (!Number.isInteger(diagonal))
      throw new ShapeError(`${name}: the diagonal must be a whole number, not ${showValue(diagonal)}`);
    const step = sink.memo.path(name, form).remember(() => lowerStep(name, form));
    return sink.produce(step, [x!, Math.min(Math.max(diagonal, -shape.at(-2)!), shape.at(-1)!)]);
  },
  gradient: (_, triangle) => ({ pull: (context, g) => [apply(context, TRIANGLE, [g], triangle)] }),
  batch: overLeadingAxes,
  complex: onEachPart(0),
});
