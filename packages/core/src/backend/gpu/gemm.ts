/**
 * Matrix products, with or without an epilogue. The strategies:
 * - Few rows: B streams through registers (`gemm-thin.ts`).
 * - Otherwise, where C is a vector or tiny, a tile would be mostly empty, and the product is a reduce kernel.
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
  const thin = chooseThinLayout(kernel, context);
  if (thin) return planThinGemm(kernel, thin, context);
  if (kernel.kind !== 'quantizedGemm' && (m === 1 || n === 1 || m * n <= MAX_UNTILED_AREA))
    return planReduce(gemmAsReduction(kernel), context);
  return planTiledGemm(kernel, context);
}
