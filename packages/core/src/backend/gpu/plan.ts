/** What the kernel templates hand to a GPU backend: source text, launch geometry and a way to pack parameters. */
import type { HostValue } from '../../ir/dtype.js';
import type { Dim3Size } from '../../ir/kernel.js';

/** The facts about a device that decide a kernel's variant and geometry. */
export interface GpuTarget {
  readonly maxGroupSize: number;
  readonly maxGroups: Dim3Size;
  readonly sharedBytes: number;
  /** The threads that can exchange values without a barrier, where that is fixed and the dialect can; else 0. */
  readonly subgroupSize: number;
  /** Multiprocessors, or an estimate where the driver does not tell. */
  readonly computeUnits: number;
}

export type GpuBinding =
  /** The start of the operand's allocation. Its offset travels among the parameters. */
  | { readonly kind: 'operand'; readonly operand: number; readonly written: boolean }
  | { readonly kind: 'scratch'; readonly written: boolean };

/**
 * One launch. The kernel takes its bindings in order, then the parameters: one struct by value, aligned to 8 bytes, in
 * CUDA C and OpenCL C; a uniform buffer at the next binding of group 0 in WGSL.
 */
export interface GpuPass {
  /** Complete, and the key under which compiled code is cached. */
  readonly source: string;
  readonly entry: string;
  readonly groups: Dim3Size;
  readonly groupSize: Dim3Size;
  /** Shared memory that the launch must ask for, besides the arrays that the source declares. Only CUDA has it. */
  readonly sharedBytes?: number;
  readonly bindings: readonly GpuBinding[];
  /** A positive multiple of 16. */
  readonly parameterBytes: number;
  /**
   * Operands that it reads before its `Dialect.awaitEarlier`, if the backend sets the `u32` at this byte of the parameters.
   * That is safe where no kernel that may still run writes them.
   */
  readonly early?: { readonly operands: readonly number[]; readonly flagByte: number };
  /** Writes all of the parameters at byte `at`, little-endian. On the hot path: it allocates nothing. */
  writeParameters(into: DataView, at: number, offsets: readonly number[], scalars: readonly HostValue[]): void;
}

/** The launches that carry out one kernel description, in order. */
export interface GpuPlan {
  readonly passes: readonly GpuPass[];
  readonly scratchBytes: number;
  /** See `Program.runner`. */
  readonly runner?: string;
}
