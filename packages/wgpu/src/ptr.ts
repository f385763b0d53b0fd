import type { AllocFlag, DType, Ptr } from '@custos/core';
import type { Allocation } from './runtime/allocation.js';

/** A handle on one GPUBuffer. */
export class WGPUPtr implements Ptr {
  /** @internal */
  readonly allocation: Allocation;

  /** @internal */
  constructor(
    allocation: Allocation,
    readonly len: number,
    readonly dtype: DType,
    readonly flag: AllocFlag,
  ) {
    this.allocation = allocation;
  }
}
