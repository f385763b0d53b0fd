import { VALUE_TYPE } from '../../ir/dtype.js';
import type { ConvKernel } from '../../ir/kernel.js';
import { convShape } from '../../ir/kinds/conv.js';
import type { Shape } from '../../ir/shape.js';
import type { BoundArray, PassBuilder, PlanContext } from './builder.js';
import { addingParts, EpiloguePrinter, type ResultRun } from './epilogue.js';
import { product } from './geometry.js';
import type { GpuPlan } from './plan.js';

/** Where a convolution's sums go: through the epilogue, or, if groups share them out, to copy `part` in the scratch memory. */
export class ConvResult {
  private readonly shape: Shape;
  private readonly epilogue: EpiloguePrinter;
  private readonly copy: { view: BoundArray; start: string; strides: string[] } | undefined;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: ConvKernel,
    private readonly parts: number,
    part: string,
  ) {
    this.shape = convShape(kernel, kernel.computes);
    this.epilogue = new EpiloguePrinter(builder, kernel, this.shape);
    if (parts === 1) return;
    this.copy = {
      view: builder.scratch(VALUE_TYPE[kernel.operands[0].dtype]),
      start: builder.index(`${part} * ${builder.size(product(this.shape))}`),
      strides: kernel.operands[2].strides.map((stride) => builder.size(stride)),
    };
  }

  lanes(wanted: number, axis: number): number {
    return this.epilogue.lanes(wanted, axis);
  }

  /** A run may be as long as `lanes` allows. */
  store(run: Required<ResultRun>, sums: readonly string[]): void {
    const { builder, copy } = this;
    if (!copy) return this.epilogue.store(run, sums);
    const index = [copy.start, ...run.coordinates.map((at, axis) => `${at} * ${copy.strides[axis]}`)].join(' + ');
    builder.if(run.live, () => builder.storeVector(copy.view, index, sums));
  }

  finish(context: PlanContext): GpuPlan {
    const { builder, shape, parts } = this;
    const pass = builder.finish();
    if (parts === 1) return { passes: [pass], scratchBytes: 0 };
    return addingParts(pass, this.kernel, { shape, parts, indexType: builder.indexType }, context);
  }
}
