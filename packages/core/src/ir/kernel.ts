/**
 * Kernel descriptions: plain data, and all that a backend ever runs. A description fixes shapes and strides.
 * Memory, offsets and scalars come with each command. A backend that generates code passes sizes and strides as
 * launch parameters, so that descriptions that differ only in those mostly share one compiled kernel.
 *
 * What core guarantees of every description that it hands to a backend:
 * - No axis is empty. Axes of length 1 are dropped and neighbours that every operand steps through evenly are merged,
 *   down to the least rank that each kind states.
 * - No two positions of a written operand are the same element, a scatter's target and row stores excepted.
 * - Operands may share memory. A written one overlaps no other, except where a kind says so.
 * - Every operand, scalar and node is used.
 */
import type { DType, ValueType } from './dtype.js';
import type { Fault, Node } from './node.js';

/** The most that `KernelOperand.align` claims. */
export const MAX_ALIGN = 16;

/** The element at a position is at `offset + Σ coordinate × stride`, counted in elements of `dtype`. */
export interface KernelOperand {
  readonly dtype: DType;
  /** One for each axis of the kernel's shape. They may be zero or negative. */
  readonly strides: readonly number[];
  /** A power of two that divides the offset in every command. */
  readonly align: number;
  /** A written operand is never also loaded, so work in place lists the memory twice. */
  readonly written: boolean;
}

/** The node has the value type of the operand's dtype, and is narrowed as by a `narrow` node. `bool` is 0 or 1. */
export interface Store {
  readonly operand: number;
  readonly node: number;
}

/**
 * A kernel's checks are those of `checksOf`. Each has a `u32` word, which is 0 before the command, and must be another
 * number after it exactly if the check failed. The kernel still writes its results.
 */
export interface Checked {
  /** In a kernel with checks, its last operand: their words, side by side. Its strides are 0, and no node names it. */
  readonly faults?: number;
}

export interface ExpressionKernelBase extends Checked {
  readonly shape: readonly number[];
  readonly operands: readonly KernelOperand[];
  /** The types of the command's scalars. */
  readonly scalars: readonly ValueType[];
  readonly nodes: readonly Node[];
}

/**
 * Evaluates the nodes at every position of `shape` (rank 1 or more), and stores some of them. The axes are ordered
 * so that the first store's strides fall. A written operand may be the very elements of a loaded one, position for
 * position: so at each position, every load comes before any store.
 */
export interface MapKernel extends ExpressionKernelBase {
  readonly kind: 'map';
  readonly stores: readonly Store[];
}

/**
 * The first `keptAxes` axes number the rows, and the rest run along a row; there is at least one of each. Strides say
 * how that lies in memory: a sum over columns has its unit stride on a kept axis.
 *
 * A `reduce` node has one value for the whole row, and later nodes may use it. A store whose strides are all 0 along
 * the row is a row store: it happens once a row, and its node is constant along the row.
 *
 * The kernel is *simple* when no `reduce` depends on another and every store is a row store. It may then have any
 * size, and a row store may be the very elements of a load that is constant along the row. Otherwise it is *chained*,
 * as a softmax is: it has one reduced axis, no longer than the backend's `limits.chainedRow`.
 */
export interface ReduceKernel extends ExpressionKernelBase {
  readonly kind: 'reduce';
  readonly keptAxes: number;
  readonly stores: readonly Store[];
}

/**
 * At every position of `shape` (rank 1 or more), combines node `value` into operand `target`, `index × stride`
 * elements past that operand's position. `index` is a `checkIndex` node; where it gave -1, nothing is written.
 * `set` takes every dtype, and positions that collide store equal values. `add` takes `f32`, `f64` and the 32- and
 * 64-bit integers, in any order. `max` takes `i32`.
 */
export interface ScatterKernel extends ExpressionKernelBase {
  readonly kind: 'scatter';
  readonly target: number;
  readonly index: number;
  readonly stride: number;
  readonly value: number;
  readonly combine: 'set' | 'add' | 'max';
  /**
   * Makes an integer `add` a check, which fails where an exact total does not fit. An addition that wraps upwards adds
   * the element's `wrapMark` to the word, and one that wraps downwards subtracts it, so their order does not matter.
   */
  readonly fault?: Fault;
}

/**
 * The inclusive running sum along the last axis of `shape` (rank 2 or more). The operands are the input and the
 * output, of one dtype: `f32`, `f64` or a 32- or 64-bit integer. Float error stays near that of pairwise summation.
 */
export interface ScanKernel extends Checked {
  readonly kind: 'scan';
  readonly shape: readonly number[];
  readonly operands: readonly [KernelOperand, KernelOperand, ...KernelOperand[]];
  /** Makes a scan of integers a check, which fails where any exact running sum does not fit. */
  readonly fault?: Fault;
}

/**
 * A stable sort along the last axis of `shape` (rank 2 or more), which is shorter than 2^31. NaN is the greatest
 * value and -0 equals 0. Equal values keep their order, when descending too. The operands are the input (any dtype),
 * then one output for each entry of `outputs`: values of the input's dtype, or their `i32` places in the row. Only
 * the first `count` of each sorted row are written.
 */
export interface SortKernel {
  readonly kind: 'sort';
  readonly shape: readonly number[];
  readonly operands: readonly KernelOperand[];
  readonly outputs: readonly ('values' | 'indices')[];
  readonly descending: boolean;
  readonly count: number;
}

/**
 * `C = A × B` for each of `batch` matrices. The operands are A (`[batch, m, k]`), B (`[batch, k, n]`) and C
 * (`[batch, m, n]`, contiguous), of one dtype, each with three strides. Each matrix of A and B is as BLAS wants it:
 * `gemmLayout` gives its transpose flag and leading dimension. A batch stride may be 0, and is never negative.
 * 16-bit floats accumulate in `f32`.
 */
export interface GemmKernel {
  readonly kind: 'gemm';
  readonly batch: number;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly operands: readonly [KernelOperand, KernelOperand, KernelOperand];
}

export type Dim3Size = readonly [number, number, number];

/**
 * One argument of a user's kernel, in the kernel's own order. A scalar's value is of its dtype (a 16-bit float's is
 * the number, not its bits). A `resource` is a backend's own object, such as a texture, under the id that it gave it.
 */
export type RawParameter =
  | { readonly kind: 'buffer'; readonly operand: number; readonly length: number }
  | { readonly kind: 'scalar'; readonly slot: number; readonly dtype: DType }
  | { readonly kind: 'resource'; readonly id: number };

/**
 * A user's kernel. Its operands are contiguous (`strides` is `[1]`), may be empty, and may overlap in any way; a
 * written one may be read too. Core has checked that the numbers are integers and that `grid` and `block` are positive.
 */
export interface RawKernel {
  readonly kind: 'raw';
  /** Text in the device's kernel language, or a binary that the driver loads. */
  readonly source: string | Uint8Array;
  readonly name: string;
  readonly parameters: readonly RawParameter[];
  readonly operands: readonly KernelOperand[];
  /** Counted in blocks. */
  readonly grid: Dim3Size;
  /** Absent where the caller gave none, which only a language that fixes it in the source can accept. */
  readonly block?: Dim3Size;
  readonly sharedBytes: number;
}

export type ExpressionKernel = MapKernel | ReduceKernel | ScatterKernel;
export type Kernel = ExpressionKernel | ScanKernel | SortKernel | GemmKernel | RawKernel;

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
