/**
 * Reduce kernels. A team of threads takes each row, and `reduce-layout.ts` chooses among these strategies:
 * - Where a row's elements are neighbours in memory, so are its team's threads. Short rows get small teams.
 * - Where neighbours belong to different rows, as in a sum over columns, neighbouring threads take different rows.
 * - A long row is split among groups. Their partial results go to scratch memory, and a further pass reduces those.
 * - A chained row stays in registers if it fits, and is read again for each stage if not.
 * The order of the additions depends only on the description and the device, so results repeat exactly.
 */
import { BYTES } from '../../ir/dtype.js';
import { MAX_ALIGN, type KernelOperand, type ReduceKernel, type Store } from '../../ir/kernel.js';
import type { Node } from '../../ir/node.js';
import { stagesOf } from '../../ir/kinds/reduce.js';
import { PassBuilder, VECTOR_BYTES, indexTypeOf, type PlanContext } from './builder.js';
import { ceilDiv, product, upTo } from './geometry.js';
import type { GpuPass, GpuPlan } from './plan.js';
import { chooseLayout, reduceNodeIds, streamedOperands, type ReduceLayout } from './reduce-layout.js';
import { ReducePass, type ReduceWork } from './reduce-pass.js';
import { stateTypes } from './reducer.js';

function withStrides(kernel: ReduceKernel, change: (strides: readonly number[]) => number[]): ReduceKernel {
  return {
    ...kernel,
    operands: kernel.operands.map((operand) => ({ ...operand, strides: change(operand.strides) })),
    nodes: kernel.nodes.map((node) => (node.op === 'position' ? { ...node, strides: change(node.strides) } : node)),
  };
}

/** Orders the kept axes, and the reduced ones unless places count, so that the main operand's strides fall. */
function inMemoryOrder(kernel: ReduceKernel): ReduceKernel {
  const main = streamedOperands(kernel)[0];
  if (!main) return kernel;
  const reach = (axis: number): number => Math.abs(main.strides[axis]!) || Number.MAX_SAFE_INTEGER;
  const sorted = (axes: number[]): number[] => axes.toSorted((a, b) => reach(b) - reach(a));
  const axes = upTo(kernel.shape.length);
  const [kept, reduced] = [axes.slice(0, kernel.keptAxes), axes.slice(kernel.keptAxes)];
  const countsPlaces = kernel.nodes.some((node) => node.op === 'reduce' && node.reducer.startsWith('arg'));
  const order = [...sorted(kept), ...(countsPlaces ? reduced : sorted(reduced))];
  const permute = (values: readonly number[]): number[] => order.map((axis) => values[axis]!);
  const shape = permute(kernel.shape);
  // The stride of a lone row means nothing, and must not decide the layout.
  const isLoneRow = (axis: number): boolean => axis < kernel.keptAxes && shape[axis] === 1;
  return { ...withStrides(kernel, (own) => permute(own).map((stride, axis) => (isLoneRow(axis) ? 0 : stride))), shape };
}

/** Hands out scratch memory, as further operands. */
class Scratch {
  bytes = 0;
  /** The byte offset of each such operand. */
  readonly offsets = new Map<number, number>();

  reserve(operand: number, bytes: number): void {
    this.offsets.set(operand, this.bytes);
    this.bytes += ceilDiv(bytes, VECTOR_BYTES) * VECTOR_BYTES;
  }
}

/** The strides of partial results over the kept axes and the splits. They lie the same way round as the input. */
function partialStrides(kept: readonly number[], { columns, splits }: ReduceLayout): number[] {
  const strides = kept.map((size, axis) => (size === 1 ? 0 : product(kept.slice(axis + 1)) * (columns ? 1 : splits)));
  return [...strides, columns ? product(kept) : 1];
}

/** Cuts the work in two: `first` ends in the stores `partials`, and `rest` goes on from those. */
function splitWork(
  work: ReduceWork,
  layout: ReduceLayout,
  scratch: Scratch,
): { first: ReduceWork; partials: Store[][]; rest: ReduceWork } {
  const { kernel } = work;
  const kept = kernel.shape.slice(0, kernel.keptAxes);
  const strides = partialStrides(kept, layout);
  const rowless = withStrides(kernel, (own) => [...own.slice(0, kernel.keptAxes), 0]);
  const [written, read] = [[...kernel.operands], [...rowless.operands]];
  const nodes: Node[] = [...rowless.nodes];
  const places = new Map<number, number>();

  const partials = reduceNodeIds(kernel).map((id) => {
    const stores = stateTypes(kernel.nodes, id).map((type): Store => {
      const operand = read.length;
      const description: KernelOperand = { dtype: type, strides, align: MAX_ALIGN, written: false };
      const padding = layout.rowShape.slice(1).map(() => 0);
      read.push(description);
      written.push({ ...description, strides: [...strides, ...padding], written: true });
      scratch.reserve(operand, product(kept) * layout.splits * BYTES[type]);
      return { operand, node: nodes.push({ op: 'load', type, args: [], operand }) - 1 };
    });
    nodes[id] = { ...nodes[id]!, args: [stores[0]!.node] };
    if (stores[1]) places.set(id, stores[1].node);
    return stores;
  });

  // The new loads come after the nodes that use them, so the stages are extended and not worked out again.
  const uniform = nodes.map((_, id) => work.stages.uniform[id] ?? false);
  return {
    first: { ...work, kernel: { ...kernel, operands: written } },
    partials,
    rest: {
      kernel: { ...rowless, shape: [...kept, layout.splits], operands: read, nodes },
      stages: { ...work.stages, uniform },
      places,
    },
  };
}

export function planReduce(description: ReduceKernel, context: PlanContext): GpuPlan {
  const kernel = inMemoryOrder(description);
  const [rows, length] = [
    product(kernel.shape.slice(0, kernel.keptAxes)),
    product(kernel.shape.slice(kernel.keptAxes)),
  ];
  const scratch = new Scratch();
  const passes: GpuPass[] = [];
  let work: ReduceWork | undefined = { kernel, stages: stagesOf(kernel), places: new Map() };
  while (work) {
    const layout = chooseLayout(work.kernel, work.stages, context.target);
    const cut: ReturnType<typeof splitWork> | undefined =
      layout.splits > 1 ? splitWork(work, layout, scratch) : undefined;
    const own = cut?.first ?? work;
    const builder = new PassBuilder(context, {
      name: 'reduce',
      groupSize: layout.groupSize,
      operands: own.kernel.operands,
      scratchOperands: scratch.offsets,
      indexType: indexTypeOf(kernel, context.dialect, [rows, length, scratch.bytes]),
    });
    const pass = new ReducePass(builder, own, layout);
    if (cut) pass.partial(cut.partials);
    else pass.complete();
    passes.push(builder.finish());
    work = cut?.rest;
  }
  return { passes, scratchBytes: scratch.bytes };
}
