/**
 * Matrix products, with or without an epilogue. The strategies:
 * - Where C is a vector or tiny, and B is not quantised, the product is a reduce kernel.
 * - In a fused or quantised product with few rows, B streams through registers (`gemm-thin.ts`).
 * - Otherwise tiles in shared memory (`gemm-tiled.ts`).
 */
import { gemmAsReduction } from '../../ir/kinds/gemm.js';
import type { PlanContext } from './builder.js';
import type { AnyGemm } from './gemm-operands.js';
import { chooseThinLayout } from './gemm-thin-layout.js';
import { planThinGemm } from './gemm-thin.js';
import { planTiledGemm } from './gemm-tiled.js';
import type { GpuPlan } from './plan.js';
import { planReduce } from './reduce.js';

const MAX_UNTILED_AREA = 32;

export function planGemm(kernel: AnyGemm, context: PlanContext): GpuPlan {
  const { m, n } = kernel;
  const reduces = kernel.kind !== 'quantizedGemm' && (m === 1 || n === 1 || m * n <= MAX_UNTILED_AREA);
  if (reduces) return planReduce(gemmAsReduction(kernel), context);
  const thin = kernel.kind === 'gemm' ? undefined : chooseThinLayout(kernel, context);
  return thin ? planThinGemm(kernel, thin, context) : planTiledGemm(kernel, context);
}
