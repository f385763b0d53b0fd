/**
 * Strategies, in order:
 * 1. A product with a vector, an empty or outer product, or a dtype that has no gemm: a reduce kernel, which fuses.
 * 2. 16-bit floats where only `f32` has a gemm, or beside integers that overflow them: cast, multiply, cast back.
 * 3. Gemm, after copying an operand whose strides BLAS cannot express. Transposes cost no copy.
 */
import { VALUE_TYPE, type DType } from '../ir/dtype.js';
import { ShapeError } from '../ir/errors.js';
import { broadcastStrides, denseForm, formOf, type Form } from '../ir/form.js';
import { runsKind, type GemmKernel } from '../ir/kernel.js';
import { promote } from '../ir/promote.js';
import { broadcastShapes, showShape, sizeOf, withRank, type Shape } from '../ir/shape.js';
import { convert } from './convert.js';
import { copy } from './copy.js';
import { arithmeticOperand, overflowsIn } from './operands.js';
import { lowerRows, runSteps } from './rows.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf, StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { apply, defineOperation, type Context, type Operation } from './operation.js';
import { broadcastTo, lastTwoSwapped, moveAxis, PERMUTE, reshaped, reshapedStrides } from './views.js';

type Multiplier = (sink: Sink, a: View, b: View) => View;

interface Sizes {
  readonly batch: Shape;
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

function withAxis(form: Form, axis: number): Form {
  return formOf(form.dtype, form.shape.toSpliced(axis, 0, 1), form.strides.toSpliced(axis, 0, 0), form.align);
}

function byReduction(sink: Sink, a: Form, b: Form, dtype: DType, { batch, m, n, k }: Sizes): Multiplier {
  const type = dtype === 'bool' ? 'i32' : VALUE_TYPE[dtype];
  const steps = lowerRows(sink, {
    op: 'matmul',
    shape: [...batch, m, k, n],
    axes: [batch.length + 1],
    inputs: [withAxis(a, a.shape.length), withAxis(b, b.shape.length - 2)],
    dtype,
    perElement: false,
    build: (builder, reduce, x, y) => {
      const factor = (value: number, from: DType): number => builder.cast(convert(builder, value, from, dtype), type);
      const sum = reduce('sum', builder.binary('mul', factor(x, a.dtype), factor(y, b.dtype)));
      return builder.cast(sum, VALUE_TYPE[dtype]);
    },
  });
  return (into, x, y) => runSteps(into, steps, [x, y]);
}

/** The batch, row and column strides, or `null` where BLAS cannot take them. */
function blasStrides(form: Form, batch: Shape): number[] | null {
  const [rows, columns] = form.shape.slice(-2) as [number, number];
  const shape = [...batch, rows, columns];
  const spread = formOf(form.dtype, shape, broadcastStrides('matmul', form, shape), form.align);
  const strides = reshapedStrides(spread, [sizeOf(batch), rows, columns]);
  if (!strides) return null;
  const [batchStride, rowStride, columnStride] = strides as [number, number, number];
  const regular = (columnStride === 1 && rowStride >= columns) || (rowStride === 1 && columnStride >= rows);
  return regular && batchStride >= 0 ? [sizeOf(batch) > 1 ? batchStride : 0, rowStride, columnStride] : null;
}

/** An operand as gemm will read it, and how to get it there. */
type GemmOperand = { form: Form; strides: number[]; prepare: (sink: Sink, x: View) => View };

function gemmOperand(form: Form, dtype: DType, batch: Shape): GemmOperand {
  const direct = form.dtype === dtype ? blasStrides(form, batch) : null;
  if (direct) return { form, strides: direct, prepare: (_, x) => x };
  const ownShape = denseForm(dtype, form.shape);
  const copied = blasStrides(ownShape, batch) ? ownShape : denseForm(dtype, [...batch, ...form.shape.slice(-2)]);
  const prepare = (sink: Sink, x: View): View => copy(sink, 'matmul', broadcastTo(x, copied.shape), dtype);
  return { form: copied, strides: blasStrides(copied, batch)!, prepare };
}

function byGemm(a: Form, b: Form, dtype: DType, sizes: Sizes): Multiplier {
  const left = gemmOperand(a, dtype, sizes.batch);
  const right = gemmOperand(b, dtype, sizes.batch);
  const { n, k } = sizes;
  let { m } = sizes;
  let batch = sizeOf(sizes.batch);
  // A stack of matrices times one matrix is one tall product.
  if (batch > 1 && right.strides[0] === 0 && left.strides[2] === 1 && left.strides[0] === m * left.strides[1]!) {
    [m, batch] = [m * batch, 1];
    left.strides[0] = 0;
  }
  const result = denseForm(dtype, [...sizes.batch, sizes.m, n]);
  const operands = [
    operandOf(left.form, false, left.strides),
    operandOf(right.form, false, right.strides),
    operandOf(result, true, [m * n, n, 1]),
  ] as const;
  const kernel: GemmKernel = { kind: 'gemm', batch, m, n, k, operands };
  const step = new Step('matmul', kernel, [0, 1, 2], [], result);
  return (sink, x, y) => sink.produce(step, [left.prepare(sink, x), right.prepare(sink, y)]);
}

function chooseProduct(sink: Sink, a: Form, b: Form, dtype: DType, sizes: Sizes): Multiplier {
  const matrices = Math.min(sizes.m, sizes.n, sizes.k) > 1 && sizeOf(sizes.batch) > 0;
  if (matrices && runsKind(sink.backend, 'gemm', dtype)) return byGemm(a, b, dtype, sizes);
  if (!matrices || VALUE_TYPE[dtype] !== 'f32' || !runsKind(sink.backend, 'gemm', 'f32'))
    return byReduction(sink, a, b, dtype, sizes);
  const wide = byGemm(a, b, 'f32', sizes);
  return (into, x, y) => copy(into, 'matmul', wide(into, x, y), dtype);
}

/** Gives a factor in `f32`, with the values that it has in element-wise arithmetic in `dtype`. */
function widener(form: Form, dtype: DType): (sink: Sink, x: View) => View {
  const b = new StepBuilder('matmul', form.shape);
  const step = b.store(arithmeticOperand(b, b.input(0, form), form.dtype, dtype), 1, denseForm('f32', form.shape));
  return (sink, x) => sink.produce(step, [x]);
}

function chooseMultiplier(sink: Sink, a: Form, b: Form): Multiplier {
  const shapes = `${showShape(a.shape)} × ${showShape(b.shape)}`;
  if (a.shape.length === 0 || b.shape.length === 0) throw new ShapeError(`matmul: needs at least one axis: ${shapes}`);
  const left = a.shape.length === 1 ? withAxis(a, 0) : a;
  const right = b.shape.length === 1 ? withAxis(b, 1) : b;
  const [m, k] = left.shape.slice(-2) as [number, number];
  const [inner, n] = right.shape.slice(-2) as [number, number];
  if (k !== inner) throw new ShapeError(`matmul: inner sizes differ: ${shapes}`);
  const batch = broadcastShapes(`matmul: batches of ${shapes}`, [left.shape.slice(0, -2), right.shape.slice(0, -2)]);
  const dtype = sink.requireDType('matmul', promote(a.dtype, b.dtype));
  if (overflowsIn(a.dtype, dtype) || overflowsIn(b.dtype, dtype)) {
    const [first, second] = [widener(a, dtype), widener(b, dtype)];
    return (into, x, y) => copy(into, 'matmul', matmul(into, first(into, x), second(into, y)), dtype);
  }
  const result = denseForm(dtype, [...batch, ...(left === a ? [m] : []), ...(right === b ? [n] : [])]);
  const product = chooseProduct(sink, left, right, dtype, { batch, m, n, k });
  return (into, x, y) => new View(result, product(into, x, y).block);
}

function matmul(sink: Sink, a: View, b: View): View {
  return sink.memo.path('matmul', a.form, b.form).remember(() => chooseMultiplier(sink, a.form, b.form))(sink, a, b);
}

function multiplied(context: Context, a: View, b: View): View {
  return apply(context, MATMUL, [a, b], null);
}

function transposed(context: Context, x: View): View {
  return apply(context, PERMUTE, [x], lastTwoSwapped(x.shape));
}

/** All the rows of a stack, as one matrix. */
function asRows(context: Context, x: View): View {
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

export const MATMUL: Operation = defineOperation({
  name: 'matmul',
  lower: (sink, [a, b]) => matmul(sink, a as View, b as View),

  gradient: ({ kinds, wanted }) => ({
    reads: wanted[0] && wanted[1] ? [0, 1] : wanted[0] ? [1] : [0],
    pull: (context, g, values) =>
      wanted.map((isWanted, place) =>
        isWanted ? cotangentOf(context, place, kinds[place] as Form, values[1 - place] as View, g) : null,
      ),
  }),

  // Lanes beside one shared matrix make one gemm, which is several times faster than a product for each.
  batch({ context, args, batched, forms, size }) {
    const [a, b] = args as [View, View];
    const shapes = [0, 1].map((place) => asMatrix(forms[place]!.shape, place)) as [Shape, Shape];
    if (!batched[1] && shapes[1].length === 2)
      return multiplied(context, shapes[0].at(-2) === 1 ? asRows(context, a) : a, b);
    if (!batched[0] && shapes[0].length === 2 && shapes[1].at(-1) === 1) {
      const rows = reshaped(context, b, [size * sizeOf(shapes[1].slice(0, -2)), shapes[1].at(-2)!]);
      return multiplied(context, rows, moveAxis(context, a, 0, a.shape.length - 1));
    }
    const rank = Math.max(shapes[0].length, shapes[1].length);
    const [left, right] = shapes.map((shape, place) =>
      reshaped(context, args[place] as View, batched[place] ? [size, ...withRank(shape, rank)] : shape),
    );
    return multiplied(context, left!, right!);
  },
});
