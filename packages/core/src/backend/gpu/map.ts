/**
 * Map kernels. The strategies:
 * - An operand whose neighbours lie along another axis than the output's is turned in registers if all is aligned
 *   (`transpose-blocks.ts`), and else in shared memory (`transpose.ts`).
 * - Otherwise each thread takes a few runs along the last axis (`elementwise.ts`): 16-byte vectors if every operand is
 *   aligned, else single elements.
 */
import { BYTES } from '../../ir/dtype.js';
import type { MapKernel } from '../../ir/kernel.js';
import { vectorLanes } from './access.js';
import type { PassBuilder, PlanContext } from './builder.js';
import { planElementwise, type ElementwiseWork } from './elementwise.js';
import type { LaneRun } from './node-printer.js';
import type { GpuPlan } from './plan.js';
import { planBlockTranspose } from './transpose-blocks.js';
import { crossingOf, planTranspose } from './transpose.js';
import { TUNING } from './tuning.js';

function lanesOf(kernel: MapKernel, { dialect }: PlanContext): number {
  const axis = kernel.shape.length - 1;
  // Threads with nothing to do repeat the first run, so there must be one.
  const allowsTail =
    axis === 0 ? kernel.shape[0]! >= 16 : kernel.shape[axis]! >= TUNING.rowWithTail && !dialect.typedBindings;
  const lanes = vectorLanes(kernel, kernel.operands, axis, allowsTail);
  const narrowOutputs = kernel.operands.filter(({ written, dtype }) => written && BYTES[dtype] < 4);
  // Whole words are stored much faster than their parts, which is worth scattered loads.
  return Math.max(lanes, Math.min(4, vectorLanes(kernel, narrowOutputs, axis, allowsTail)));
}

/**
 * Given a condition round each store, some compilers move the loads in there too, and then only one is in flight at a
 * time. So a thread whose runs are all live stores them together.
 */
function storeAll({ stores }: MapKernel, runs: readonly LaneRun[], builder: PassBuilder): void {
  if (runs.length === 1) return runs[0]!.store(stores);
  const emitters = runs.map((run) => run.prepareStores(stores));
  builder.if(
    runs.at(-1)!.live!,
    () => emitters.forEach((emit) => emit()),
    () => runs.slice(0, -1).forEach((run, i) => builder.if(run.live!, emitters[i]!)),
  );
}

export function mapWork(kernel: MapKernel, context: PlanContext): ElementwiseWork {
  return {
    lanes: lanesOf(kernel, context),
    roots: kernel.stores.map(({ node }) => node),
    commit: (runs, builder) => storeAll(kernel, runs, builder),
  };
}

export function planMap(kernel: MapKernel, context: PlanContext): GpuPlan {
  const crossing = crossingOf(kernel);
  const pass =
    (crossing && (planBlockTranspose(kernel, crossing, context) ?? planTranspose(kernel, crossing, context))) ??
    planElementwise(kernel, context, mapWork(kernel, context));
  return { passes: [pass], scratchBytes: 0 };
}
