/**
 * Map kernels. The strategies:
 * - An operand whose neighbours lie along another axis than the output's goes through tiles (`transpose.ts`).
 * - Otherwise each thread takes a few runs along the last axis (`elementwise.ts`): 16-byte vectors if every operand is
 *   aligned, else single elements.
 */
import { BYTES } from '../../ir/dtype.js';
import type { MapKernel } from '../../ir/kernel.js';
import { vectorLanes } from './access.js';
import type { PlanContext } from './builder.js';
import { planElementwise } from './elementwise.js';
import type { GpuPlan } from './plan.js';
import { planTranspose } from './transpose.js';

function lanesOf(kernel: MapKernel): number {
  const axis = kernel.shape.length - 1;
  // Threads with nothing to do repeat the first run, so there must be one.
  const allowsTail = axis === 0 && kernel.shape[0]! >= 16;
  const lanes = vectorLanes(kernel, kernel.operands, axis, allowsTail);
  const narrowOutputs = kernel.operands.filter(({ written, dtype }) => written && BYTES[dtype] < 4);
  // Whole words are stored much faster than their parts, which is worth scattered loads.
  return Math.max(lanes, Math.min(4, vectorLanes(kernel, narrowOutputs, axis, allowsTail)));
}

export function planMap(kernel: MapKernel, context: PlanContext): GpuPlan {
  const pass =
    planTranspose(kernel, context) ??
    planElementwise(kernel, context, {
      lanes: lanesOf(kernel),
      roots: kernel.stores.map(({ node }) => node),
      commit: (run) => run.store(kernel.stores),
    });
  return { passes: [pass], scratchBytes: 0 };
}
