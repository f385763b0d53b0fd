import { isFloat, type DType } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import { promote } from '../ir/promote.js';
import { broadcastShapes, showShape, sizeOf, withRank, type Shape } from '../ir/shape.js';
import type { Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { multiplyComplex } from './complex-totals.js';
import { copy } from './copy.js';
import { arithmeticOperand, overflowsIn } from './operands.js';
import { apply, defineOperation, type Context, type Operation } from './operation.js';
import { chooseMultiplier, withAxis } from './product.js';
import { lastTwoSwapped, moveAxis, PERMUTE, reshaped } from './views.js';

type Lowered = (sink: Sink, a: View, b: View) => View;

/** Gives a factor in `f32`, with the values that it has in element-wise arithmetic in `dtype`. */
function widener(form: Form, dtype: DType): (sink: Sink, x: View) => View {
  const b = new StepBuilder('matmul', form.shape);
  const step = b.store(arithmeticOperand(b, b.input(0, form), form.dtype, dtype), 1, denseForm('f32', form.shape));
  return (sink, x) => sink.produce(step, [x]);
}

/** Floats lose no digits on the way to a narrower result. Integers are converted to the result's dtype, and wrap in it. */
function commonDType(a: DType, b: DType, dtype: DType): DType {
  if (!isFloat(a) && !isFloat(b)) return dtype;
  if (!isFloat(dtype)) throw new DTypeError(`matmul: the product of ${a} and ${b} needs a float dtype, not ${dtype}`);
  const common = promote(a, b);
  return common === dtype ? dtype : promote(common, dtype);
}

function lowerMatmul(sink: Sink, a: Form, b: Form, asked: DType | null): Lowered {
  const shapes = `${showShape(a.shape)} × ${showShape(b.shape)}`;
  if (a.shape.length === 0 || b.shape.length === 0) throw new ShapeError(`matmul: needs at least one axis: ${shapes}`);
  const left = a.shape.length === 1 ? withAxis(a, 0) : a;
  const right = b.shape.length === 1 ? withAxis(b, 1) : b;
  const [m, k] = left.shape.slice(-2) as [number, number];
  const [inner, n] = right.shape.slice(-2) as [number, number];
  if (k !== inner) throw new ShapeError(`matmul: inner sizes differ: ${shapes}`);
  const batch = broadcastShapes(`matmul: batches of ${shapes}`, [left.shape.slice(0, -2), right.shape.slice(0, -2)]);
  const dtype = sink.requireDType('matmul', asked ?? promote(a.dtype, b.dtype));
  const common = commonDType(a.dtype, b.dtype, dtype);
  if (overflowsIn(a.dtype, common) || overflowsIn(b.dtype, common)) {
    const [first, second] = [widener(a, common), widener(b, common)];
    return (into, x, y) => copy(into, 'matmul', matmul(into, first(into, x), second(into, y)), dtype);
  }
  const result = denseForm(dtype, [...batch, ...(left === a ? [m] : []), ...(right === b ? [n] : [])]);
  const product = { name: 'matmul', a: left, b: right, batch, common, dtype, isWeight: false };
  const { multiply } = chooseMultiplier(sink, product);
  return (into, x, y) => new View(result, multiply(into, x, y).block);
}

export function matmul(sink: Sink, a: View, b: View, dtype: DType | null = null): View {
  const node = sink.memo.path('matmul', dtype, a.form, b.form);
  return node.remember(() => lowerMatmul(sink, a.form, b.form, dtype))(sink, a, b);
}

export function multiplied(context: Context, a: View, b: View, dtype: DType | null = null): View {
  return apply(context, MATMUL, [a, b], dtype);
}

export function transposed(context: Context, x: View): View {
  return apply(context, PERMUTE, [x], lastTwoSwapped(x.shape));
}

/** All the rows of a stack, as one matrix. */
export function asRows(context: Context, x: View): View {
  return reshaped(context, x, [sizeOf(x.shape.slice(0, -1)), x.shape.at(-1)!]);
}

/** A vector is a row on the left, and a column on the right. */
function asMatrix(shape: Shape, place: number): Shape {
  return shape.length === 1 ? shape.toSpliced(place, 0, 1) : shape;
}

function cotangentOf(context: Context, place: number, own: Form, given: View, g: View): View {
  const shape = asMatrix(own.shape, place);
  let other = reshaped(context, given, asMatrix(given.shape, 1 - place));
  const [left, right] = place === 0 ? [shape, other.shape] : [other.shape, shape];
  const batch = g.shape.slice(0, Math.max(left.length, right.length) - 2);
  let c = reshaped(context, g, [...batch, left.at(-2)!, right.at(-1)!]);
  // One product over all the rows of the stack, in place of many and their sum.
  if (place === 1 && shape.length === 2 && batch.length > 0) [other, c] = [asRows(context, other), asRows(context, c)];
  // The gradient of a transposed view is laid out like it, so that the gradient of what it views is contiguous.
  const turned = own.shape.length > 1 && own.strides.at(-2) === 1;
  if (turned) c = transposed(context, c);
  else other = transposed(context, other);
  const found = turned === (place === 0) ? multiplied(context, other, c) : multiplied(context, c, other);
  if (own.shape.length === 1) return reshaped(context, found, [...found.shape.slice(0, -2), ...own.shape]);
  return turned ? transposed(context, found) : found;
}

/** Its parameter is the result's dtype, or `null` for the factors' common one. */
export const MATMUL: Operation<DType | null> = defineOperation({
  name: 'matmul',
  complex: multiplyComplex,
  lower: (sink, [a, b], dtype) => matmul(sink, a as View, b as View, dtype),

  gradient: ({ kinds, wanted }) => ({
    reads: wanted[0] && wanted[1] ? [0, 1] : wanted[0] ? [1] : [0],
    pull: (context, g, values) =>
      wanted.map((isWanted, place) =>
        isWanted ? cotangentOf(context, place, kinds[place] as Form, values[1 - place] as View, g) : null,
      ),
  }),

  // Lanes beside one shared matrix make one gemm, which is several times faster than a product for each.
  batch({ context, args, batched, forms, size }, dtype) {
    const [a, b] = args as [View, View];
    const shapes = [0, 1].map((place) => asMatrix(forms[place]!.shape, place)) as [Shape, Shape];
    if (!batched[1] && shapes[1].length === 2)
      return multiplied(context, shapes[0].at(-2) === 1 ? asRows(context, a) : a, b, dtype);
    if (!batched[0] && shapes[0].length === 2 && shapes[1].at(-1) === 1) {
      const rows = reshaped(context, b, [size * sizeOf(shapes[1].slice(0, -2)), shapes[1].at(-2)!]);
      return multiplied(context, rows, moveAxis(context, a, 0, a.shape.length - 1), dtype);
    }
    const rank = Math.max(shapes[0].length, shapes[1].length);
    const [left, right] = shapes.map((shape, place) =>
      reshaped(context, args[place] as View, batched[place] ? [size, ...withRank(shape, rank)] : shape),
    );
    return multiplied(context, left!, right!, dtype);
  },
});
