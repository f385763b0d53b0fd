/** Generated kernels that multiply on tensor cores. */
import type { GeneratedKernel, GpuPlan, PlanContext } from '@custos/core/backend';

export interface TensorCoreContext extends PlanContext {
  /** 90 for compute capability 9.0. */
  readonly architecture: number;
  /** The most that a pass's `sharedBytes` and the shared memory that its source declares may come to. */
  readonly maxSharedBytes: number;
  /** Whether `f32` factors may be rounded to TF32. */
  readonly tf32: boolean;
}

/** `undefined` leaves the kernel to core's templates. */
export function planTensorCores(_kernel: GeneratedKernel, _context: TensorCoreContext): GpuPlan | undefined {
  return undefined;
}
