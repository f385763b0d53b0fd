import type { AllocFlag, DType, Ptr } from '@custos/core';
import type { HostLoan } from '@custos/core/backend';

/** Waits for the device, and maps a range of an allocation for the host. No kernel may use it until the loan ends. */
export type HostView = (byteOffset: number, byteLength: number) => HostLoan;

/** One piece of memory, shared by every pointer that `convert` makes. */
export interface Allocation {
  /** The addon's handle; 0 once it is freed, and for borrowed memory between uses. */
  handle: number;
  readonly bytes: number;
  /** Whether the memory is another device's, which `hostView` then reaches. */
  readonly borrowed: boolean;
  readonly hostView: HostView | null;
}

/** A handle on an OpenCL buffer. */
export class CLPtr implements Ptr {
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

  /** The host's way to the memory, or `null` without unified memory. */
  get hostView(): HostView | null {
    return this.allocation.hostView;
  }
}
