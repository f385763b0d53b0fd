/** Orders and merges a kernel's axes, which gives the description that backends are promised. */
import type { ExpressionKernel, Kernel, KernelOperand } from './kernel.js';
import { allAxes, sizeOf, type Shape } from './shape.js';

type Strides = readonly number[];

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
export function strideListsOf(kernel: Pick<ExpressionKernel, 'operands' | 'nodes'>): Strides[] {
  const positions = kernel.nodes.flatMap((node) => (node.op === 'position' ? [node.strides] : []));
  return [...kernel.operands.map((operand) => operand.strides), ...positions];
}

function atLeastOne(runs: number[][]): number[][] {
  return runs.length > 0 ? runs : [[]];
}

function byFallingStride(axes: readonly number[], strides: Strides): number[] {
  return axes.toSorted((a, b) => Math.abs(strides[b]!) - Math.abs(strides[a]!));
}

/** The strides of the operand that touches the most memory. */
export function dominantStrides({ shape, operands }: ExpressionKernel): Strides {
  const touched = ({ strides }: KernelOperand): number => sizeOf(shape.filter((_, axis) => strides[axis] !== 0));
  return operands.reduce((most, operand) => (touched(operand) > touched(most) ? operand : most)).strides;
}

function stridesOver(runs: readonly number[][], strides: Strides): number[] {
  return runs.map((run) => (run.length > 0 ? strides[run.at(-1)!]! : 0));
}

/** The same kernel with one axis for each run. */
export function regroup<K extends Extract<Kernel, { shape: Shape }>>(kernel: K, runs: readonly number[][]): K {
  const regrouped = {
    ...kernel,
    shape: runs.map((run) => run.reduce((length, axis) => length * kernel.shape[axis]!, 1)),
    operands: kernel.operands.map((operand) => ({ ...operand, strides: stridesOver(runs, operand.strides) })),
  };
  if (!('nodes' in kernel)) return regrouped;
  const nodes = kernel.nodes.map((node) =>
    node.op === 'position' ? { ...node, strides: stridesOver(runs, node.strides) } : node,
  );
  return { ...regrouped, nodes };
}

export function normalize(kernel: Kernel): Kernel {
  if (kernel.kind === 'gemm' || kernel.kind === 'raw') return kernel;
  const axes = allAxes(kernel.shape.length);
  if (kernel.kind === 'scan' || kernel.kind === 'sort') {
    const strideLists = kernel.operands.map((operand) => operand.strides);
    return regroup(kernel, [...atLeastOne(mergeAxes(kernel.shape, axes.slice(0, -1), strideLists)), axes.slice(-1)]);
  }
  const strideLists = strideListsOf(kernel);
  const merged = (order: readonly number[]): number[][] => atLeastOne(mergeAxes(kernel.shape, order, strideLists));
  if (kernel.kind === 'scatter') return regroup(kernel, merged(axes));
  if (kernel.kind === 'map') {
    return regroup(kernel, merged(byFallingStride(axes, kernel.operands[kernel.stores[0]!.operand]!.strides)));
  }
  const dominant = dominantStrides(kernel);
  const kept = merged(byFallingStride(axes.slice(0, kernel.keptAxes), dominant));
  let row = merged(axes.slice(kernel.keptAxes));
  // The place that argmax reports depends on the order of the reduced axes.
  const orderMatters = kernel.nodes.some((node) => node.op === 'reduce' && node.reducer.startsWith('arg'));
  if (row.length > 1 && !orderMatters) row = merged(byFallingStride(axes.slice(kernel.keptAxes), dominant));
  return { ...regroup(kernel, [...kept, ...row]), keptAxes: kept.length };
}
