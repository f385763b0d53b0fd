export { BinaryCache, type BinaryCacheHost } from './binary-cache.js';
export type { GpuBinding, GpuPass, GpuPlan, GpuTarget } from './plan.js';
