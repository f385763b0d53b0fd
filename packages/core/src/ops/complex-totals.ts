/** Reductions and products of complex views, by real ones. */
import type { DType } from '../ir/dtype.js';
import { refuseComplex } from '../ir/errors.js';
import { promote } from '../ir/promote.js';
import { allAxes, pick, sizeOf } from '../ir/shape.js';
import type { Argument } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { concatenated, SLICE } from './assemble.js';
import { inAskedDType, partsIn, partsOf } from './complex.js';
import { cloned, converted, filled } from './copy.js';
import { cutsAlong } from './cuts.js';
import { applied } from './elementwise.js';
import { apply, type Context, type Operation } from './operation.js';
import type { Reduction } from './reduce.js';
import { keptShape } from './rows.js';
import { PERMUTE, reshaped } from './views.js';

/** Halves the rows until one element is left, which is exact where the products are. */
function product(context: Context, z: View, { axes, keepDims }: Reduction): View {
  const kept = allAxes(z.shape.length).filter((axis) => !axes.includes(axis));
  const shape = keepDims ? keptShape(z.shape, axes) : pick(z.shape, kept);
  const length = sizeOf(pick(z.shape, axes));
  if (length === 0) return filled(context, 'prod', { dtype: z.dtype, shape }, 1);
  let rows = reshaped(context, apply(context, PERMUTE, [z], [...kept, ...axes]), [sizeOf(shape), length]);
  for (let left = length; left > 1; left = rows.shape[1]!) {
    const [whole, half] = [rows, Math.floor(left / 2)];
    const columns = (start: number, count: number): View =>
      apply(context, SLICE, [whole], cutsAlong(whole.shape, 1, start, count));
    rows = applied(context, 'mul', columns(0, half), columns(half, half));
    if (left % 2 === 1) rows = concatenated(context, 'prod', [rows, columns(left - 1, 1)], 1);
  }
  return reshaped(context, length === 1 ? cloned(context, 'prod', rows) : rows, shape);
}

export function reduceComplex(
  context: Context,
  args: readonly Argument[],
  given: Reduction,
  reduce: Operation<Reduction>,
): View {
  const { name } = given;
  const reduction = { ...given, dtype: undefined };
  const x = args[0] as View;
  const ofParts = (z: View): View[] => partsOf(context, z).map((part) => apply(context, reduce, [part], reduction));
  if (name === 'any' || name === 'all') return apply(context, reduce, [converted(context, name, x, 'bool')], reduction);
  if (name === 'variance') return applied(context, 'add', ...ofParts(x));
  if (name === 'std') return applied(context, 'hypot', ...ofParts(x));
  if (name !== 'sum' && name !== 'mean' && name !== 'prod') refuseComplex(name, x.dtype);
  const z = inAskedDType(context, name, x, given.dtype);
  return name === 'prod' ? product(context, z, reduction) : applied(context, 'complex', ...ofParts(z));
}

/** Four real products, or two beside a real factor. Three would do, but lose the digits of a small part. */
export function multiplyComplex(
  context: Context,
  args: readonly Argument[],
  asked: DType | null,
  matmul: Operation<DType | null>,
): View {
  const [left, right] = args as [View, View];
  const common = promote(left.dtype, right.dtype);
  const dense = (x: View): (View | null)[] =>
    partsIn(context, 'matmul', x, promote(common, asked ?? common)).map((part) =>
      part && x.form.isComplex && !x.form.repeats ? cloned(context, 'matmul', part) : part,
    );
  const [[a, b], [c, d]] = [dense(left), dense(right)];
  const times = (x?: View | null, y?: View | null): View | null =>
    x && y ? apply(context, matmul, [x, y], null) : null;
  const [ac, bd, ad, bc] = [times(a, c)!, times(b, d), times(a, d), times(b, c)];
  const [re, im] = bd ? [applied(context, 'sub', ac, bd), applied(context, 'add', ad!, bc!)] : [ac, (ad ?? bc)!];
  return inAskedDType(context, 'matmul', applied(context, 'complex', re, im), asked);
}
