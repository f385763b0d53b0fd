import { byFallingStride, mergedRuns, regroup } from '../normalize.js';
import { allAxes } from '../shape.js';
import { checkStores, EXPRESSION, isInStep } from './expression.js';
import type { ExpressionKernelBase, KernelTarget, Kind, Store } from './kind.js';
import { checkDistinctElements, checkRank } from './rules.js';

/**
 * Evaluates the nodes at every position of `shape` (rank 1 or more), and stores some of them. The axes are ordered
 * so that the first store's strides fall. A written operand may be the very elements of a loaded one, position for
 * position: so at each position, every load comes before any store.
 */
export interface MapKernel extends ExpressionKernelBase {
  readonly kind: 'map';
  readonly stores: readonly Store[];
}

export const MAP_KIND: Kind<MapKernel> = {
  ...EXPRESSION,
  normalize(kernel) {
    const { strides } = kernel.operands[kernel.stores[0]!.operand]!;
    return regroup(kernel, mergedRuns(kernel, byFallingStride(allAxes(kernel.shape.length), strides)));
  },
  stores: ({ stores }) => stores,
  overlap: (kernel, written, other) => (isInStep(kernel, written, other) ? 'same' : 'none'),
};

export function validateMap(kernel: MapKernel, target: KernelTarget): void {
  checkRank(kernel, kernel.shape, 1);
  checkStores(kernel, target);
  for (const { operand } of kernel.stores) checkDistinctElements(kernel.shape, kernel.operands[operand]!);
}
