/** Which accesses a kernel's operands allow, and how many its code can afford. */
import { codeSizeOf } from '../../ir/code-size.js';
import { BYTES } from '../../ir/dtype.js';
import type { ExpressionKernelBase, KernelOperand } from '../../ir/kernel.js';
import type { Node } from '../../ir/node.js';
import { VECTOR_BYTES } from './builder.js';
import { floorPowerOfTwo } from './geometry.js';
import type { GpuTarget } from './plan.js';
import { TUNING } from './tuning.js';

/** The nodes that `roots` depend on, and themselves, without looking past those that `stopsAt` accepts. */
export function reachable(
  nodes: readonly Node[],
  roots: readonly number[],
  stopsAt: (id: number) => boolean,
): number[] {
  const seen = new Set(roots);
  for (const id of seen) if (!stopsAt(id)) for (const arg of nodes[id]!.args) seen.add(arg);
  return [...seen].sort((a, b) => a - b);
}

/** Whether each run of `lanes` positions along `axis`, from a multiple of `lanes` on, is an aligned vector. */
export function isVector({ strides, align }: KernelOperand, axis: number, lanes: number): boolean {
  return (
    align % lanes === 0 && strides.every((stride, other) => (other === axis ? stride === 1 : stride % lanes === 0))
  );
}

/**
 * The longest runs along `axis` that make a vector of each of `operands` that moves along it. One operand read an
 * element at a time would spoil it for all: neighbouring threads would no longer read neighbouring elements.
 */
export function vectorLanes(
  kernel: ExpressionKernelBase,
  operands: readonly KernelOperand[],
  axis: number,
  allowsTail: boolean,
): number {
  const moving = operands.filter(({ strides }) => strides[axis] !== 0);
  if (moving.length === 0) return 1;
  const widest = Math.max(...moving.map(({ dtype }) => BYTES[dtype]));
  // Each lane is another copy of the code. Only whole words are worth that at any price.
  const affordable = Math.max(1, 4 / widest, floorPowerOfTwo(TUNING.unrolledCost / codeSizeOf(kernel.nodes)));
  const fits = (lanes: number): boolean =>
    (allowsTail || kernel.shape[axis]! % lanes === 0) && moving.every((operand) => isVector(operand, axis, lanes));
  let lanes = Math.min(VECTOR_BYTES / widest, affordable);
  while (lanes > 1 && !fits(lanes)) lanes /= 2;
  return lanes;
}

/** How many runs a thread can take at once, up to `wanted`, given what each loads and what its code costs. */
export function affordableRuns(nodes: readonly Node[], loads: number, lanes: number, wanted: number): number {
  const elements = Math.min(TUNING.unrolledCost / codeSizeOf(nodes), TUNING.loadsInFlight / loads);
  return floorPowerOfTwo(Math.min(wanted, elements / Math.min(lanes, 8)));
}

/** The elements by which a prefetch runs ahead of the loads. Much further, and the cache drops them unread. */
export function prefetchDistance(target: GpuTarget, { dtype }: KernelOperand): number {
  return (target.computeUnits * TUNING.prefetchBytes) / BYTES[dtype];
}

/** The threads that keep the whole device busy. */
export function threadsToFill(target: GpuTarget): number {
  return target.computeUnits * TUNING.threadsPerUnit;
}
