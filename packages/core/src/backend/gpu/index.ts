export type { GpuBinding, GpuPass, GpuPlan, GpuTarget } from './plan.js';
