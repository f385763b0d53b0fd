/** How every template for matrix products reads its factors and puts its sums away, whichever kind the kernel is. */
import { BYTES, isFloat, VALUE_TYPE, type DType } from '../../ir/dtype.js';
import {
  gemmLayout,
  type FusedGemmKernel,
  type GemmKernel,
  type GemmSizes,
  type QuantizedGemmKernel,
} from '../../ir/kernel.js';
import type { Shape } from '../../ir/shape.js';
import { indexTypeOf, PassBuilder, VECTOR_BYTES, type BoundArray, type PlanContext } from './builder.js';
import type { Code } from './code.js';
import { addingParts, EpiloguePrinter } from './epilogue.js';
import { upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPlan } from './plan.js';

export type AnyGemm = GemmKernel | FusedGemmKernel | QuantizedGemmKernel;

/** The operand of a quantised product's ranges. */
export const RANGES = 3;

/** The scale and the offset in a word of the ranges. */
export function rangeOf(code: Code, word: string): [string, string] {
  const float = (bits: string): string => code.constant('f32', code.bitcast('u32', 'f32', bits));
  return [float(`(${word} << 16u)`), float(`(${word} & 0xffff0000u)`)];
}

export function gemmSizes(kernel: AnyGemm): GemmSizes {
  return kernel.kind === 'quantizedGemm' ? { ...kernel, batch: 1 } : kernel;
}

export function sumType({ operands }: AnyGemm): FieldType {
  return VALUE_TYPE[operands[0].dtype] as FieldType;
}

/** Emits `sum += a × b`. */
export function addProduct(code: Code, type: FieldType, sum: string, a: string, b: string): void {
  code.assign(
    sum,
    isFloat(type) ? code.op('fma', type, a, b, sum) : code.op('add', type, sum, code.op('mul', type, a, b)),
  );
}

/** A factor has an outer axis, which is A's rows or B's columns, and the inner one. A line runs along the unit stride. */
export interface Factor {
  readonly kernel: AnyGemm;
  readonly operand: 0 | 1;
  readonly outer: number;
  /** Whether the lines run along the inner axis. */
  readonly alongDepth: boolean;
  /** The longest runs that divide every line, and that one access can load. Of quantised weights, a vector's worth. */
  readonly lanes: number;
  /** In the operand's own elements, which are words for quantised weights. */
  readonly leading: number;
  readonly batchStride: number;
}

export function factorOf(kernel: AnyGemm, operand: 0 | 1): Factor {
  const { batch, m, n, k } = gemmSizes(kernel);
  const own = kernel.operands[operand];
  const { transposed, leading, batchStride } =
    kernel.kind === 'quantizedGemm'
      ? { transposed: operand === 1, leading: own.strides[0]!, batchStride: 0 }
      : gemmLayout(own);
  const [outer, alongDepth] = [operand === 0 ? m : n, transposed === (operand === 1)];
  const steps = [own.align, alongDepth ? k : outer, leading, batch > 1 ? batchStride : 0];
  let lanes = VECTOR_BYTES / BYTES[own.dtype];
  while (steps.some((step) => step % lanes !== 0)) lanes /= 2;
  if (kernel.kind === 'quantizedGemm' && operand === 1) lanes = (8 * VECTOR_BYTES) / kernel.bits;
  return { kernel, operand, outer, alongDepth, lanes, leading, batchStride };
}

/**
 * Reads one matrix of a factor. `line` and `at`, a place along it, are of the index type. A run of `count`, a power of
 * two, begins at a multiple of that, and lies inside the matrix.
 */
export class FactorReader {
  /** Quantised weights have none. */
  readonly dtype: DType | undefined;
  private readonly view: BoundArray;
  private readonly start: string;
  private readonly leading: string;
  private readonly rangeIndex: ((line: string, at: string) => string) | undefined;

  constructor(
    private readonly builder: PassBuilder,
    readonly factor: Factor,
    matrix: string,
  ) {
    const { kernel, operand } = factor;
    this.view = builder.operand(operand);
    this.start = builder.index(`${matrix} * ${builder.size(factor.batchStride)}`);
    this.leading = builder.size(factor.leading);
    if (kernel.kind === 'quantizedGemm' && operand === 1) {
      const [groups, groupOf] = [builder.size(kernel.k / kernel.groupSize), builder.divider(kernel.groupSize)];
      this.rangeIndex = (line, at) => `${line} * ${groups} + ${groupOf(at)[0]}`;
    } else this.dtype = this.view.dtype;
  }

  values(line: string, at: string, count: number): string[] {
    const { builder } = this;
    if (this.dtype)
      return this.runs(line, at, count, this.factor.lanes, (index, lanes) =>
        builder.loadVector(this.view, index, lanes),
      );
    const words = this.levels(line, at, count);
    const [scale, offset] = this.range(line, at);
    const { bits } = this.factor.kernel as QuantizedGemmKernel;
    return upTo(count).map((lane) => {
      const level = `((${words[(lane * bits) >> 5]} >> ${(lane * bits) & 31}u) & ${2 ** bits - 1}u)`;
      const value = builder.convert('i32', 'f32', builder.bitcast('u32', 'i32', level));
      return builder.constant('f32', builder.op('fma', 'f32', scale, value, offset));
    });
  }

  /** The words that hold a run of 16-bit elements, for a factor with two lanes or more. */
  words(line: string, at: string, count: number): string[] {
    return this.runs(line, at, count, this.factor.lanes, (index, lanes) =>
      this.builder.loadWords(this.view, index, lanes),
    );
  }

  /** The words that hold the levels of quantised weights, of which the first is in the lowest bits. */
  levels(line: string, at: string, count: number): string[] {
    const { builder } = this;
    const { bits, operands } = this.factor.kernel as QuantizedGemmKernel;
    const words = this.runs(
      line,
      this.elementOf(at),
      Math.ceil((count * bits) / 32),
      operands[1].align,
      (index, lanes) => builder.loadBits(this.view, index, lanes),
    );
    if (count * bits >= 32) return words;
    const place = builder.convert(builder.indexType, 'u32', at);
    return [builder.constant('u32', `${words[0]} >> (${place} % ${32 / bits}u * ${bits}u)`)];
  }

  /** The scale and the offset of quantised weights. */
  range(line: string, at: string): [string, string] {
    const { builder } = this;
    return rangeOf(builder, builder.load(builder.operand(RANGES), this.rangeIndex!(line, at)));
  }

  private elementOf(at: string): string {
    return this.dtype ? at : `(${at} / ${this.builder.toIndex(32 / (this.factor.kernel as QuantizedGemmKernel).bits)})`;
  }

  private indexOf(line: string, element: string): string {
    return this.builder.index(`${this.start} + ${line} * ${this.leading} + ${element}`);
  }

  private runs(
    line: string,
    element: string,
    count: number,
    most: number,
    load: (index: string, lanes: number) => string[],
  ): string[] {
    const [first, lanes] = [this.indexOf(line, element), Math.min(count, most)];
    return upTo(count / lanes).flatMap((run) => load(this.builder.advance(first, run * lanes), lanes));
  }
}

function resultShape(kernel: AnyGemm): Shape {
  return kernel.kind === 'quantizedGemm' ? [kernel.m, kernel.n] : [kernel.batch, kernel.m, kernel.n];
}

/** Puts sums into C through the epilogue; or, where the inner axis is in parts, into a part's copy of C in scratch memory. */
export class SumsWriter {
  private readonly epilogue: EpiloguePrinter;
  private readonly m: string;
  private readonly n: string;
  private readonly firstRow: string | undefined;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AnyGemm,
    /** Of the index type. */
    private readonly matrix: string,
    part: string | undefined,
  ) {
    this.epilogue = new EpiloguePrinter(builder, kernel, resultShape(kernel));
    [this.m, this.n] = [builder.size(kernel.m), builder.size(kernel.n)];
    if (part)
      this.firstRow = builder.index(`(${part} * ${builder.size(gemmSizes(kernel).batch)} + ${matrix}) * ${this.m}`);
  }

  /** The longest runs of a row, up to `wanted`, that `store` takes. */
  lanes(wanted: number): number {
    return this.epilogue.lanes(wanted);
  }

  /** Stores nothing of a run that lies outside C. */
  store(row: string, column: string, sums: readonly string[]): void {
    const { builder, kernel, firstRow } = this;
    const live = `(${row} < ${this.m}) && (${column} < ${this.n})`;
    const coordinates = kernel.kind === 'quantizedGemm' ? [row, column] : [this.matrix, row, column];
    if (!firstRow) return this.epilogue.store({ coordinates, live }, sums);
    const index = `(${firstRow} + ${row}) * ${this.n} + ${column}`;
    builder.if(live, () => builder.storeVector(builder.scratch(sumType(kernel)), index, sums));
  }
}

export interface GemmPassOptions {
  readonly name: string;
  readonly groupSize: number;
  /** The groups that share out the inner axis of each tile. With more than one, a second pass adds their results. */
  readonly parts: number;
}

/** The plan of a product whose first pass `write` prints, ending in a `SumsWriter`. */
export function gemmPlan(
  kernel: AnyGemm,
  context: PlanContext,
  { name, groupSize, parts }: GemmPassOptions,
  write: (builder: PassBuilder) => void,
): GpuPlan {
  const { batch, m, n, k } = gemmSizes(kernel);
  const indexType = indexTypeOf(kernel, context.dialect, [parts * batch * m * n, k]);
  const builder = new PassBuilder(context, { name, groupSize, operands: kernel.operands, indexType });
  write(builder);
  if (parts === 1) return { passes: [builder.finish()], scratchBytes: 0 };
  return addingParts(builder.finish(), kernel, { shape: resultShape(kernel), parts, indexType }, context);
}
