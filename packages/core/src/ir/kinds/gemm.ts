import { isFloat, VALUE_TYPE } from '../dtype.js';
import type { Node } from '../node.js';
import { showShape, type Shape } from '../shape.js';
import { checkProduct, epilogueAsMap, epilogueScalars, PRODUCT_RESULT, type ProductBase } from './epilogue.js';
import { PLAIN, type KernelOperand, type KernelTarget, type Kind } from './kind.js';
import type { ReduceKernel } from './reduce.js';
import { checkRank, checkWritten, demand, isPositive, MAX_I32 } from './rules.js';

export interface GemmSizes {
  readonly batch: number;
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/**
 * `C = A × B` for each of `batch` matrices. The operands are A (`[batch, m, k]`), B (`[batch, k, n]`) and C
 * (`[batch, m, n]`, contiguous), of one dtype, each with three strides. Each matrix of A and B is as BLAS wants it:
 * `gemmLayout` gives its transpose flag and leading dimension. A batch stride may be 0, and is never negative.
 * 16-bit floats accumulate in `f32`.
 */
export interface GemmKernel extends GemmSizes {
  readonly kind: 'gemm';
  readonly operands: readonly [KernelOperand, KernelOperand, KernelOperand];
}

/**
 * A gemm that may have an epilogue, and whose dtypes may differ. A and B have any two of `f32`, `f16` and `bf16`; or both
 * are `f64`; or both are `i8`, whose sums wrap in `i32`. Where A has 16 bits, B may be rounded to its dtype. Any size may be 1.
 */
export interface FusedGemmKernel extends GemmSizes, ProductBase {
  readonly kind: 'fusedGemm';
}

export interface GemmLayout {
  /** False for row-major storage, true for column-major. */
  readonly transposed: boolean;
  readonly leading: number;
  readonly batchStride: number;
}

/** Core makes exactly one of a matrix's two strides 1, or gives a single row or column as row-major. */
export function gemmLayout({ strides }: KernelOperand): GemmLayout {
  const transposed = strides[2] !== 1;
  return { transposed, leading: strides[transposed ? 2 : 1]!, batchStride: strides[0]! };
}

type AnyGemm = GemmKernel | FusedGemmKernel;

export const GEMM_KIND = {
  ...PLAIN,
  operandShape: ({ batch, m, n, k }, operand): Shape => [batch, operand === 1 ? k : m, operand === 0 ? k : n],
  scalarTypes: epilogueScalars,
  work: ({ batch, m, n, k }) => batch * m * n * k,
  heading: ({ batch, m, n, k }) => `gemm ${batch > 1 ? `${batch} × ` : ''}${showShape([m, k])} × ${showShape([k, n])}`,
} satisfies Kind<AnyGemm>;

function checkLayout({ batch, m, n, k, operands: [a, b, c] }: AnyGemm): void {
  demand(isPositive(k) && Math.max(batch, m, n, k) <= MAX_I32, "a gemm's sizes must be positive, and fit an i32");
  const isBlasMatrix = (operand: KernelOperand, rows: number, columns: number): boolean => {
    const { transposed, leading, batchStride } = gemmLayout(operand);
    const fits = transposed ? operand.strides[1] === 1 && leading >= rows : leading >= columns;
    return fits && leading <= MAX_I32 && batchStride >= 0;
  };
  demand(isBlasMatrix(a, m, k) && isBlasMatrix(b, k, n), "a gemm's inputs must be laid out as BLAS takes them");
  demand(
    c.strides[2] === 1 && c.strides[1] === n && (c.strides[0] === m * n || (batch === 1 && c.strides[0] === 0)),
    "a gemm's result must be contiguous",
  );
}

export function validateGemm(kernel: GemmKernel): void {
  const [a, b, c] = kernel.operands;
  checkRank(kernel, [kernel.batch, kernel.m, kernel.n], 3);
  checkWritten(kernel, [2]);
  demand(a.dtype === c.dtype && b.dtype === c.dtype, "a gemm's operands must have one dtype");
  checkLayout(kernel);
}

export function validateFusedGemm(kernel: FusedGemmKernel, target: KernelTarget): void {
  const [a, b] = kernel.operands;
  checkProduct(kernel, 3, [kernel.batch, kernel.m, kernel.n], target);
  demand(
    isFloat(a.dtype) ? VALUE_TYPE[a.dtype] === VALUE_TYPE[b.dtype] : a.dtype === 'i8' && b.dtype === 'i8',
    "a fused gemm's factors must be floats of one value type, or both i8",
  );
  checkLayout(kernel);
}

/** The product as a sum over the inner axis, for each element of C by itself, on the same operands. */
export function gemmAsReduction(kernel: AnyGemm): ReduceKernel {
  const { batch, m, n, k } = kernel;
  const [a, b, c, ...inputs] = kernel.operands;
  const type = VALUE_TYPE[a.dtype];
  const sizes = [batch, m, n];
  const longAxes = [0, 1, 2].filter((axis) => sizes[axis]! > 1);
  const overKept = (values: readonly number[], alone: number): number[] =>
    longAxes.length > 0 ? longAxes.map((axis) => values[axis]!) : [alone];
  const kept = overKept(sizes, 1);
  const nodes: Node[] = [
    { op: 'load', type, args: [], operand: 0 },
    { op: 'load', type, args: [], operand: 1 },
    { op: 'mul', type, args: [0, 1] },
    { op: 'reduce', type, args: [2], reducer: 'sum' },
  ];
  const { scalars, nodes: epilogue } = epilogueAsMap(kernel, sizes);
  const places: number[] = [];
  for (const node of epilogue) {
    if (node.op !== 'load') places.push(nodes.push({ ...node, args: node.args.map((arg) => places[arg]!) }) - 1);
    else places.push(node.operand === 0 ? 3 : nodes.push({ ...node, operand: node.operand + PRODUCT_RESULT }) - 1);
  }
  return {
    kind: 'reduce',
    shape: [...kept, k],
    keptAxes: kept.length,
    operands: [
      { ...a, strides: [...overKept(a.strides.with(2, 0), 0), a.strides[2]!] },
      { ...b, strides: [...overKept(b.strides.with(1, 0), 0), b.strides[1]!] },
      { ...c, strides: [...overKept([m * n, n, 1], 0), 0] },
      ...inputs.map((input) => ({ ...input, strides: [...overKept(input.strides, 0), 0] })),
    ],
    scalars,
    nodes,
    stores: [{ operand: 2, node: places.at(-1)! }],
  };
}
