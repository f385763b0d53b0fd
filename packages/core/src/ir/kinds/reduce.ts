import { byFallingStride, dominantStrides, mergedRuns, regroup } from '../normalize.js';
import { allAxes, showShape, sizeOf } from '../shape.js';
import { checkStores, EXPRESSION, isInStep } from './expression.js';
import type { ExpressionKernelBase, KernelTarget, Kind, Store } from './kind.js';
import { checkDistinctElements, checkRank, demand, MAX_I32 } from './rules.js';

/**
 * The first `keptAxes` axes number the rows, and the rest run along a row; there is at least one of each. Strides say
 * how that lies in memory: a sum over columns has its unit stride on a kept axis.
 *
 * A `reduce` node has one value for the whole row, and later nodes may use it. A store whose strides are all 0 along
 * the row is a row store: it happens once a row, and its node is constant along the row.
 *
 * The kernel is *simple* when no `reduce` depends on another and every store is a row store. It may then have any
 * size, and a row store may be the very elements of a load that is constant along the row. Otherwise it is *chained*,
 * as a softmax is: it has one reduced axis, no longer than the backend's `limits.chainedRow`.
 */
export interface ReduceKernel extends ExpressionKernelBase {
  readonly kind: 'reduce';
  readonly keptAxes: number;
  readonly stores: readonly Store[];
}

/** How a reduce kernel's nodes depend on its reductions. */
export interface Stages {
  /** For each node, the passes over the row that must end before it is known. A first `reduce` node has 1. */
  readonly stage: readonly number[];
  /** For each node, whether it is constant along the row. */
  readonly uniform: readonly boolean[];
  /** For each store, whether it happens once a row. */
  readonly rowStore: readonly boolean[];
  /** The highest stage. */
  readonly passes: number;
  readonly chained: boolean;
}

export function stagesOf(kernel: ReduceKernel): Stages {
  const staysPut = (strides: readonly number[]): boolean =>
    strides.every((stride, axis) => axis < kernel.keptAxes || stride === 0);
  const stage: number[] = [];
  const uniform: boolean[] = [];
  let passes = 0;
  for (const node of kernel.nodes) {
    const reduces = node.op === 'reduce';
    const own = Math.max(0, ...node.args.map((arg) => stage[arg]!)) + (reduces ? 1 : 0);
    const strides = 'operand' in node ? kernel.operands[node.operand]!.strides : 'strides' in node ? node.strides : [];
    stage.push(own);
    uniform.push(reduces || (staysPut(strides) && node.args.every((arg) => uniform[arg])));
    passes = Math.max(passes, own);
  }
  const rowStore = kernel.stores.map((store) => staysPut(kernel.operands[store.operand]!.strides));
  return { stage, uniform, rowStore, passes, chained: passes > 1 || rowStore.includes(false) };
}

/** A place in the row depends on the order of the reduced axes. */
function givesPlaces({ nodes }: ReduceKernel): boolean {
  return nodes.some((node) => node.op === 'reduce' && node.reducer.startsWith('arg'));
}

export const REDUCE_KIND: Kind<ReduceKernel> = {
  ...EXPRESSION,
  normalize(kernel) {
    const axes = allAxes(kernel.shape.length);
    const dominant = dominantStrides(kernel);
    const kept = mergedRuns(kernel, byFallingStride(axes.slice(0, kernel.keptAxes), dominant));
    const reduced = axes.slice(kernel.keptAxes);
    let row = mergedRuns(kernel, reduced);
    if (row.length > 1 && !givesPlaces(kernel)) row = mergedRuns(kernel, byFallingStride(reduced, dominant));
    return { ...regroup(kernel, [...kept, ...row]), keptAxes: kept.length };
  },
  stores: ({ stores }) => stores,
  overlap: (kernel, written, other) =>
    isInStep(kernel, written, other) && !stagesOf(kernel).chained ? 'same' : 'none',
  heading(kernel) {
    const [rows, row] = [kernel.shape.slice(0, kernel.keptAxes), kernel.shape.slice(kernel.keptAxes)];
    return `${stagesOf(kernel).chained ? 'chained ' : ''}reduce ${showShape(rows)} over ${showShape(row)}`;
  },
};

export function validateReduce(kernel: ReduceKernel, target: KernelTarget): void {
  const { shape, keptAxes } = kernel;
  checkRank(kernel, shape, 2);
  demand(keptAxes > 0 && keptAxes < shape.length, 'a reduce kernel must have a kept axis and a reduced one');
  checkStores(kernel, target);
  const row = sizeOf(shape.slice(keptAxes));
  const { uniform, rowStore, passes, chained } = stagesOf(kernel);
  const { chainedRow } = target.limits;
  demand(passes > 0, 'a reduce kernel must have a reduce node');
  demand(row <= MAX_I32 || !givesPlaces(kernel), 'a place in the row must fit an i32');
  demand(
    !chained || (shape.length === keptAxes + 1 && row <= chainedRow),
    `a chained reduce kernel must have one reduced axis, no longer than ${chainedRow}`,
  );
  kernel.stores.forEach(({ operand, node }, store) => {
    demand(!rowStore[store] || uniform[node]!, "a row store's node must be constant along the row");
    checkDistinctElements(rowStore[store] ? shape.slice(0, keptAxes) : shape, kernel.operands[operand]!);
  });
}
