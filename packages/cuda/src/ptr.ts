import type { AllocFlag, DType, Ptr } from '@custos/core';

export type AllocationKind = 'device' | 'pageLocked' | 'managed' | 'registered' | 'foreign';

/** A handle on one allocation that a CUDA device can address. */
export class CUDAPtr implements Ptr {
  /** @internal */
  constructor(
    /** The addon's name for the allocation. */
    readonly handle: number,
    readonly kind: AllocationKind,
    readonly len: number,
    readonly dtype: DType,
    readonly flag: AllocFlag,
  ) {}
}
