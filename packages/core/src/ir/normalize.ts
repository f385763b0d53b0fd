/** Orders and merges a kernel's axes, which gives the description that backends are promised. */
import type { KernelBase, KernelOperand } from './kinds/kind.js';
import type { Node } from './node.js';
import { allAxes, sizeOf, type Shape } from './shape.js';

type Strides = readonly number[];
type Strided = KernelBase & { readonly shape: Shape; readonly nodes?: readonly Node[] };

/** Runs of axes, outermost first, that every stride list steps through as one. Axes of length 1 are dropped. */
export function mergeAxes(shape: Shape, axes: readonly number[], strideLists: readonly Strides[]): number[][] {
  const runs: number[][] = [];
  for (const axis of axes) {
    if (shape[axis] === 1) continue;
    const outer = runs.at(-1)?.at(-1);
    const even = outer !== undefined && strideLists.every((list) => list[outer] === list[axis]! * shape[axis]!);
    if (even) runs.at(-1)!.push(axis);
    else runs.push([axis]);
  }
  return runs;
}

/** Every stride list of a kernel: its operands', then its positions'. */
export function strideListsOf({ operands, nodes = [] }: Omit<Strided, 'shape'>): Strides[] {
  const positions = nodes.flatMap((node) => (node.op === 'position' ? [node.strides] : []));
  return [...operands.map((operand) => operand.strides), ...positions];
}

export function byFallingStride(axes: readonly number[], strides: Strides): number[] {
  return axes.toSorted((a, b) => Math.abs(strides[b]!) - Math.abs(strides[a]!));
}

/** The strides of the operand that touches the most memory. */
export function dominantStrides({ shape, operands }: Strided): Strides {
  const touched = ({ strides }: KernelOperand): number => sizeOf(shape.filter((_, axis) => strides[axis] !== 0));
  return operands.reduce((most, operand) => (touched(operand) > touched(most) ? operand : most)).strides;
}

function runStrides(runs: readonly number[][], strides: Strides): number[] {
  return runs.map((run) => (run.length > 0 ? strides[run.at(-1)!]! : 0));
}

/** The same kernel with one axis for each run. */
export function regroup<K extends Strided>(kernel: K, runs: readonly number[][]): K {
  const regrouped = {
    ...kernel,
    shape: runs.map((run) => run.reduce((length, axis) => length * kernel.shape[axis]!, 1)),
    operands: kernel.operands.map((operand) => ({ ...operand, strides: runStrides(runs, operand.strides) })),
  };
  if (!kernel.nodes) return regrouped;
  const nodes = kernel.nodes.map((node) =>
    node.op === 'position' ? { ...node, strides: runStrides(runs, node.strides) } : node,
  );
  return { ...regrouped, nodes };
}

/** The runs of these axes, of which there is at least one, even if it is empty. */
export function mergedRuns(kernel: Strided, axes: readonly number[]): number[][] {
  const runs = mergeAxes(kernel.shape, axes, strideListsOf(kernel));
  return runs.length > 0 ? runs : [[]];
}

/** For a kernel that works along its last axis. */
export function withMergedRows<K extends Strided>(kernel: K): K {
  const axes = allAxes(kernel.shape.length);
  return regroup(kernel, [...mergedRuns(kernel, axes.slice(0, -1)), axes.slice(-1)]);
}
