import type { ReduceKernel } from './kernel.js';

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
