import { convertedLength, type AllocFlag, type DType, type Ptr } from '@custos/core/backend';

/** A handle on one allocation in host memory. `M` is how an engine names the allocation. */
export class CPUPtr<M = unknown> implements Ptr {
  constructor(
    /** Shared by every pointer that `convert` makes from this one. */
    readonly memory: M,
    readonly len: number,
    readonly dtype: DType,
    readonly flag: AllocFlag,
  ) {}

  /** The same memory under another dtype and flag. */
  convert(dtype: DType, flag: AllocFlag, len: number = convertedLength(this, dtype)): CPUPtr<M> {
    return new CPUPtr(this.memory, len, dtype, flag);
  }
}
