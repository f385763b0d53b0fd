/** What the fuser knows of each traced step. */
import { computedNodes, codeSizeOf } from '../ir/code-size.js';
import { BYTES } from '../ir/dtype.js';
import type { ExpressionKernel, KernelOperand } from '../ir/kernel.js';
import { byFallingStride, dominantStrides, mergeAxes, regroup, strideListsOf } from '../ir/normalize.js';
import { allAxes, contiguousStrides, sizeOf, type Shape } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { SMALL_KERNEL } from '../ops/rows.js';
import { elementPrice } from './price.js';
import { countWriters } from './simplify.js';
import { isTemporary, type Launch } from './tracer.js';

export interface Fusable extends Launch {
  /** Without axes of length 1. A small one's are split as those of the steps that it reads. */
  readonly kernel: ExpressionKernel;
  /** Its place in the program. */
  readonly index: number;
  /** The one written operand. */
  readonly target: number;
  /** All axes, but for a reduction. */
  readonly keptAxes: number;
  /** Whether it is the only writer of a temporary, and fills it in order: its result can then be computed anywhere. */
  readonly pure: boolean;
  /** Whether a reduction runs along memory. */
  readonly alongMemory: boolean;
  /** The arithmetic for one position, in additions. */
  readonly cost: number;
  /** The price of computing one element from memory, with all that could be fused into it. */
  readonly chain: number;
  /** Whether it is a reduction, or goes on from one with a value for each of its rows. */
  readonly followsReduction: boolean;
}

/** Far too much to repeat. Without a bound, a value that is used twice at every step would soon be infinite. */
const DEAREST_CHAIN = 2 ** 20;

/** Groups the kept axes and the reduced ones, each by `runsOf`. */
function regrouped(kernel: ExpressionKernel, runsOf: (axes: number[]) => number[][]): ExpressionKernel {
  const axes = allAxes(kernel.shape.length);
  if (kernel.kind !== 'reduce') return regroup(kernel, runsOf(axes));
  const kept = runsOf(axes.slice(0, kernel.keptAxes));
  return { ...regroup(kernel, [...kept, ...runsOf(axes.slice(kernel.keptAxes))]), keptAxes: kept.length };
}

function remembering(
  make: (kernel: ExpressionKernel) => ExpressionKernel,
): (kernel: ExpressionKernel) => ExpressionKernel {
  const made = new WeakMap<ExpressionKernel, ExpressionKernel>();
  return (kernel) => made.get(kernel) ?? made.set(kernel, make(kernel)).get(kernel)!;
}

const squeezed = remembering((kernel) =>
  regrouped(kernel, (axes) => axes.filter((axis) => kernel.shape[axis] !== 1).map((axis) => [axis])),
);

/** With the kept axes in the order of the result's memory, as for an image that lies channels-last. */
const inStoredOrder = remembering((kernel) => {
  const { strides } = kernel.operands.find((operand) => operand.written)!;
  return regrouped(kernel, (axes) => byFallingStride(axes, strides).map((axis) => [axis]));
});

/** With as few axes as its operands allow, which lets the most views be composed with it. */
export const merged = remembering((kernel) =>
  regrouped(kernel, (axes) => mergeAxes(kernel.shape, axes, strideListsOf(kernel))),
);

/** The same kernel with its axes cut wherever an operand passes from one axis to the next of the array that it reads. */
function splitLike(kernel: ExpressionKernel, operand: number, array: Shape): ExpressionKernel {
  return contiguousStrides(array).reduce((split, unit) => {
    const { shape, operands, nodes } = split;
    const lengths = operands[operand]!.strides.map((stride) => unit / Math.abs(stride));
    const axis = lengths.findIndex(
      (length, each) => Number.isInteger(length) && length > 1 && length < shape[each]! && shape[each]! % length === 0,
    );
    if (axis < 0) return split;
    const inner = lengths[axis]!;
    const inTwo = <T extends { readonly strides: readonly number[] }>(each: T): T => ({
      ...each,
      strides: each.strides.toSpliced(axis, 0, each.strides[axis]! * inner),
    });
    return {
      ...split,
      shape: shape.toSpliced(axis, 1, shape[axis]! / inner, inner),
      operands: operands.map(inTwo),
      nodes: nodes.map((node) => (node.op === 'position' ? inTwo(node) : node)),
    };
  }, kernel);
}

export function keptAxesOf(kernel: ExpressionKernel): number {
  return kernel.kind === 'reduce' ? kernel.keptAxes : kernel.shape.length;
}

function fillsInOrder(kernel: ExpressionKernel, { dtype, strides }: KernelOperand, block: Block): boolean {
  const kept = kernel.shape.slice(0, keptAxesOf(kernel));
  return (
    sizeOf(kept) * BYTES[dtype] === block.bytes &&
    contiguousStrides(kept).every((stride, axis) => strides[axis] === stride)
  );
}

/** `null` for a kernel that nothing fuses with. */
export function fusablesOf(launches: readonly Launch[]): (Fusable | null)[] {
  const writers = countWriters(launches);
  const chains = new Map<Block, number>();
  const reduced = new Map<Block, number>();
  // Small results that can be computed only where their axes are kept apart. Their readers take those axes, to save a launch.
  const unmerged = new Map<Block, Shape>();
  return launches.map((launch, index) => {
    if (!('nodes' in launch.kernel)) return null;
    const target = launch.kernel.operands.findIndex((operand) => operand.written);
    const { block, offset, dynamic } = launch.places[target]!;
    const soleWriter = isTemporary(block) && writers.get(block) === 1 && offset === 0 && dynamic === null;
    const mayBePure = launch.kernel.kind !== 'scatter' && soleWriter;
    const isSmall = launch.kernel.kind !== 'reduce' && sizeOf(launch.kernel.shape) <= SMALL_KERNEL;
    const arrays = isSmall ? launch.places.map(({ block }) => unmerged.get(block)) : [];
    const kernel = arrays.reduce(
      (split, array, operand) => (array ? splitLike(split, operand, array) : split),
      mayBePure ? inStoredOrder(squeezed(launch.kernel)) : squeezed(launch.kernel),
    );
    const { shape, operands } = kernel;
    const pure = mayBePure && fillsInOrder(kernel, operands[target]!, block);
    const cost = codeSizeOf(computedNodes(kernel.nodes));
    const chain = operands.reduce((sum, { dtype, written, strides }, operand) => {
      if (written || shape.some((_, axis) => strides[axis] === 0)) return sum;
      return Math.min(sum + (chains.get(launch.places[operand]!.block) ?? elementPrice(dtype)), DEAREST_CHAIN);
    }, cost);
    const keptAxes = keptAxesOf(kernel);
    const alongMemory = dominantStrides(kernel)
      .slice(keptAxes)
      .some((stride) => Math.abs(stride) === 1);
    const { name, places, scalars } = launch;
    if (pure && kernel.kind === 'map') chains.set(block, chain);
    const apart = pure && isSmall ? (arrays.some(Boolean) ? kernel : merged(kernel)).shape : [];
    if (apart.length > 1) unmerged.set(block, apart);
    const size = sizeOf(shape.slice(0, keptAxes));
    const followsReduction = kernel.kind === 'reduce' || places.some((place) => reduced.get(place.block) === size);
    if (pure && followsReduction) reduced.set(block, size);
    return { name, places, scalars, kernel, index, target, keptAxes, pure, alongMemory, cost, chain, followsReduction };
  });
}
