import type { AllocFlag, DType, Ptr } from '@custos/core';
import type { Allocation } from './runtime/allocation.js';

/** A handle on one GPUBuffer. */
export class WGPUPtr implements Ptr {
  /** @internal */
  readonly allocation: Allocation;

  /** @internal */
  constructor(allocation: Allocation, len: number, dtype: DType, flag: AllocFlag) {
    this.allocation = allocation;
    this.len = len;
    this.dtype = dtype;
    this.flag = flag;
  }

  readonly len: number;
  readonly dtype: DType;
  readonly flag: AllocFlag;
}
