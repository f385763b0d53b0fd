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
import { broadcastShapes, showShape, sizeOf, type Shape } from '../ir/shape.js';
import { convert } from './convert.js';
import { copy } from './copy.js';
import { arithmeticOperand, overflowsIn } from './operands.js';
import { lowerRows, runSteps } from './rows.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf, StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { broadcastTo, reshapedStrides } from './views.js';

type Product = (sink: Sink, a: View, b: View) => View;

interface Sizes {
  readonly batch: Shape;
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

function withAxis(form: Form, axis: number): Form {
  return formOf(form.dtype, form.shape.toSpliced(axis, 0, 1), form.strides.toSpliced(axis, 0, 0), form.align);
}

function byReduction(sink: Sink, a: Form, b: Form, dtype: DType, { batch, m, n, k }: Sizes): Product {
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
function gemmOperand(
  form: Form,
  dtype: DType,
  batch: Shape,
): { form: Form; strides: number[]; prepare: (sink: Sink, x: View) => View } {
  const direct = form.dtype === dtype ? blasStrides(form, batch) : null;
  if (direct) return { form, strides: direct, prepare: (_, x) => x };
  const ownShape = denseForm(dtype, form.shape);
  const copied = blasStrides(ownShape, batch) ? ownShape : denseForm(dtype, [...batch, ...form.shape.slice(-2)]);
  const prepare = (sink: Sink, x: View): View => copy(sink, 'matmul', broadcastTo(x, copied.shape), dtype);
  return { form: copied, strides: blasStrides(copied, batch)!, prepare };
}

function byGemm(a: Form, b: Form, dtype: DType, sizes: Sizes): Product {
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

function chooseProduct(sink: Sink, a: Form, b: Form, dtype: DType, sizes: Sizes): Product {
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

function lower(sink: Sink, a: Form, b: Form): Product {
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

export function matmul(sink: Sink, a: View, b: View): View {
  return sink.memo
    .at('matmul')
    .at(a.form)
    .at(b.form)
    .remember(() => lower(sink, a.form, b.form))(sink, a, b);
}
