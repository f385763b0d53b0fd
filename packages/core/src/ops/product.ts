/**
 * How a product of matrices runs. The strategies:
 * 1. With a vector, an empty or outer product, or a dtype that has no gemm: a reduce kernel, which fuses.
 * 2. Gemm, after copying an operand whose strides BLAS cannot express. Transposes cost no copy.
 * 3. A fused gemm, for mixed dtypes, a bias, a weight's few rows, and the vector products that the backend asks for.
 * 4. Where there is none: cast to the type of the sums, gemm, and a map that adds the bias and rounds.
 */
import { NodeBuilder, type NodeId } from '../ir/builder.js';
import { isFloat, isHalf, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { broadcastStrides, denseForm, formOf, type Form } from '../ir/form.js';
import { runsKind, type Epilogue, type Kernel } from '../ir/kernel.js';
import { allAxes, sizeOf, type Shape } from '../ir/shape.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf, StepBuilder } from '../steps/step-builder.js';
import { restride, type View } from '../steps/view.js';
import { convert } from './convert.js';
import { copy } from './copy.js';
import { lowerRows, runSteps } from './rows.js';
import { broadcastTo, reshapedStrides } from './views.js';

/** Up to this many rows, a product with a weight is bound by reading the weight. */
const FEW_ROWS = 16;
/** A vector's product with a narrower matrix is faster as a reduce kernel, however long the matrix. */
const LEAST_VECTOR_SIDE = 32;

export interface Product {
  readonly name: string;
  /** `[...batch, m, k]` and `[...batch, k, n]`, whose batches broadcast. */
  readonly a: Form;
  readonly b: Form;
  readonly batch: Shape;
  /** `[n]`, added before the result is rounded. */
  readonly bias?: Form | undefined;
  /** What the factors are converted to. */
  readonly common: DType;
  /** The result's. */
  readonly dtype: DType;
  /** Whether `b` is a layer's weight, which may be rounded to `a`'s dtype. */
  readonly isWeight: boolean;
}

export interface Multiplier {
  /** The views need only begin where the product's forms do. The result is contiguous, in any shape. */
  readonly multiply: (sink: Sink, a: View, b: View, bias?: View) => View;
  readonly copiesB: boolean;
}

function sizesOf({ a, b }: Product): { m: number; n: number; k: number } {
  return { m: a.shape.at(-2)!, n: b.shape.at(-1)!, k: a.shape.at(-1)! };
}

export function withAxis(form: Form, axis: number): Form {
  return formOf(form.dtype, form.shape.toSpliced(axis, 0, 1), form.strides.toSpliced(axis, 0, 0), form.align);
}

/** A sum with its bias, in the value type of `dtype`, and all but rounded to it. */
function finished(b: NodeBuilder, sum: NodeId, bias: NodeId | undefined, dtype: DType): NodeId {
  const type = b.typeOf(sum);
  const total = bias === undefined ? sum : b.binary('add', sum, b.cast(bias, type));
  return type === 'f64' ? convert(b, total, type, dtype) : b.cast(total, VALUE_TYPE[dtype]);
}

/** What adds a bias to the sums of factors like `a`, and rounds them to `dtype`. Nothing, where there is nothing to do. */
export function finishing(a: DType, bias: Form | undefined, dtype: DType): { epilogue?: Epilogue } {
  if (!bias && dtype === VALUE_TYPE[a]) return {};
  const b = new NodeBuilder();
  const load = (operand: number, from: DType): NodeId =>
    b.add({ op: 'load', type: VALUE_TYPE[from], args: [], operand });
  finished(b, load(0, a), bias && load(1, bias.dtype), dtype);
  return { epilogue: { inputs: bias ? 1 : 0, scalars: [], nodes: b.nodes } };
}

function byReduction(sink: Sink, product: Product): Multiplier {
  const { name, a, b, batch, bias, common, dtype } = product;
  const { m, n, k } = sizesOf(product);
  const type = common === 'bool' ? 'i32' : VALUE_TYPE[common];
  const steps = lowerRows(sink, {
    op: name,
    shape: [...batch, m, k, n],
    axes: [batch.length + 1],
    inputs: [withAxis(a, a.shape.length), withAxis(b, b.shape.length - 2), ...(bias ? [bias] : [])],
    dtype,
    perElement: false,
    build: (builder, reduce, x, y, addend) => {
      const factor = (value: NodeId, from: DType): NodeId => builder.cast(convert(builder, value, from, common), type);
      const sum = reduce('sum', builder.binary('mul', factor(x, a.dtype), factor(y, b.dtype)));
      return finished(builder, sum, addend, dtype);
    },
  });
  return { copiesB: false, multiply: (into, x, y, addend) => runSteps(into, steps, addend ? [x, y, addend] : [x, y]) };
}

/** The batch, row and column strides, or `null` where BLAS cannot take them. */
function blasStrides(form: Form, batch: Shape): number[] | null {
  const [rows, columns] = form.shape.slice(-2) as [number, number];
  const shape = [...batch, rows, columns];
  const spread = formOf(form.dtype, shape, broadcastStrides('matmul', form, shape), form.align);
  const strides = reshapedStrides(spread, [sizeOf(batch), rows, columns]);
  if (!strides) return null;
  const [batchStride, given, columnStride] = strides as [number, number, number];
  const rowStride = rows === 1 ? columns : given;
  const regular = (columnStride === 1 && rowStride >= columns) || (rowStride === 1 && columnStride >= rows);
  return regular && batchStride >= 0 ? [sizeOf(batch) > 1 ? batchStride : 0, rowStride, columnStride] : null;
}

/** An operand as gemm will read it, and how to get it there. */
type GemmOperand = { form: Form; strides: number[]; prepare: (sink: Sink, x: View) => View };

function gemmOperand({ name, batch }: Product, form: Form, dtype: DType): GemmOperand {
  const direct = form.dtype === dtype ? blasStrides(form, batch) : null;
  if (direct) return { form, strides: direct, prepare: (_, x) => x };
  const ownShape = denseForm(dtype, form.shape);
  const copied = blasStrides(ownShape, batch) ? ownShape : denseForm(dtype, [...batch, ...form.shape.slice(-2)]);
  const prepare = (sink: Sink, x: View): View =>
    copy(sink, name, broadcastTo(restride(x, form.shape, form.strides), copied.shape), dtype);
  return { form: copied, strides: blasStrides(copied, batch)!, prepare };
}

function byGemm(kind: 'gemm' | 'fusedGemm', product: Product, first: DType, second: DType): Multiplier {
  const { bias, dtype } = product;
  const left = gemmOperand(product, product.a, first);
  const right = gemmOperand(product, product.b, second);
  const { m: rows, n, k } = sizesOf(product);
  let [m, batch] = [rows, sizeOf(product.batch)];
  // A stack of matrices times one matrix is one tall product.
  if (batch > 1 && right.strides[0] === 0 && left.strides[2] === 1 && left.strides[0] === m * left.strides[1]!) {
    [m, batch] = [m * batch, 1];
    left.strides[0] = 0;
  }
  const result = denseForm(dtype, [...product.batch, rows, n]);
  const operands = [
    operandOf(left.form, false, left.strides),
    operandOf(right.form, false, right.strides),
    operandOf(result, true, [m * n, n, 1]),
  ] as const;
  const addends = bias ? [operandOf(bias, false, [0, 0, bias.strides[0]!])] : [];
  const kernel: Kernel =
    kind === 'gemm'
      ? { kind, batch, m, n, k, operands }
      : { kind, batch, m, n, k, operands: [...operands, ...addends], ...finishing(first, bias, dtype) };
  const step = new Step(product.name, kernel, bias ? [0, 1, 3, 2] : allAxes(3), [], result);
  return {
    copiesB: right.form !== product.b,
    multiply(sink, a, b, addend) {
      const [x, y] = [left.prepare(sink, a), right.prepare(sink, b)];
      return sink.produce(step, addend ? [x, y, addend] : [x, y]);
    },
  };
}

function byWideGemm(product: Product): Multiplier {
  const { name, batch, bias, dtype } = product;
  const { m, n } = sizesOf(product);
  const type = VALUE_TYPE[product.common];
  const wide = byGemm('gemm', { ...product, bias: undefined, dtype: type }, type, type);
  if (!bias && dtype === type) return wide;
  const shape = [...batch, m, n];
  const b = new StepBuilder(name, shape);
  const value = finished(b, b.input(0, denseForm(type, shape)), bias && b.input(1, bias), dtype);
  const step = b.store(b.narrow(value, dtype), bias ? 2 : 1, denseForm(dtype, shape));
  return {
    copiesB: wide.copiesB,
    multiply(sink, x, y, addend) {
      const sums = wide.multiply(sink, x, y);
      return sink.produce(step, addend ? [sums, addend] : [sums]);
    },
  };
}

/** The dtypes in which a fused gemm would read the factors: their own, wherever that gives the same product. */
function fusedFactors({ a, b, common, isWeight }: Product): [DType, DType] {
  const type = VALUE_TYPE[common];
  if (a.dtype === 'i8' && b.dtype === 'i8' && type === 'i32') return ['i8', 'i8'];
  const read = ({ dtype }: Form): DType => (isFloat(dtype) && VALUE_TYPE[dtype] === type ? dtype : common);
  const [first, second] = [read(a), read(b)];
  return [isHalf(first) && first !== second && !isWeight ? type : first, second];
}

export function chooseMultiplier(sink: Sink, product: Product): Multiplier {
  const { backend } = sink;
  const { b, bias, common, dtype } = product;
  const { m, n, k } = sizesOf(product);
  const batch = sizeOf(product.batch);
  if (Math.min(n, k) <= 1 || m * batch === 0) return byReduction(sink, product);
  const [first, second] = fusedFactors(product);
  const fuses = runsKind(backend, 'fusedGemm', first) && runsKind(backend, 'fusedGemm', second);
  if (m === 1) {
    const isLarge = Math.min(n, k) >= LEAST_VECTOR_SIDE && n * k >= (backend.limits.vectorGemm ?? Infinity);
    const wanted = first !== second || isLarge;
    const asItLies = batch === 1 && second === b.dtype && blasStrides(b, product.batch) !== null;
    return fuses && wanted && asItLies ? byGemm('fusedGemm', product, first, second) : byReduction(sink, product);
  }
  const isPlain = !bias && [first, second, dtype].every((each) => each === common) && runsKind(backend, 'gemm', common);
  if (fuses && (!isPlain || (product.isWeight && m <= FEW_ROWS))) return byGemm('fusedGemm', product, first, second);
  if (isPlain) return byGemm('gemm', product, common, common);
  const hasWideGemm = isFloat(common) && runsKind(backend, 'gemm', VALUE_TYPE[common]);
  return hasWideGemm ? byWideGemm(product) : byReduction(sink, product);
}
