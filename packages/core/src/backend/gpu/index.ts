export { BinaryCache, type BinaryCacheHost } from './binary-cache.js';
export { cDialect, type CFlavour } from './c-dialect.js';
export type { Code, CountedLoop } from './code.js';
export type * from './dialect.js';
export { HeldKernels, KernelCache } from './kernel-cache.js';
export { GPU_LIMITS, planKernel } from './plan-kernel.js';
export type { GpuBinding, GpuPass, GpuPlan, GpuTarget } from './plan.js';
export { Postponed, Precompiler, type SlowStep } from './precompiler.js';
