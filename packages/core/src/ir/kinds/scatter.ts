import { isInteger, VALUE_TYPE } from '../dtype.js';
import type { Fault } from '../node.js';
import { mergedRuns, regroup } from '../normalize.js';
import { allAxes } from '../shape.js';
import { checkNodes, EXPRESSION } from './expression.js';
import type { ExpressionKernelBase, KernelTarget, Kind } from './kind.js';
import { checkRank, checkWritten, demand, isSummable } from './rules.js';

/**
 * At every position of `shape` (rank 1 or more), combines node `value` into operand `target`, `index × stride`
 * elements past that operand's position. `index` is a `checkIndex` node; where it gave -1, nothing is written.
 * `set` takes every dtype, and positions that collide store equal values. `add` takes `f32`, `f64` and the 32- and
 * 64-bit integers, in any order. `max` takes `i32`.
 */
export interface ScatterKernel extends ExpressionKernelBase {
  readonly kind: 'scatter';
  readonly target: number;
  readonly index: number;
  readonly stride: number;
  readonly value: number;
  readonly combine: 'set' | 'add' | 'max';
  /**
   * Makes an integer `add` a check, which fails where an exact total does not fit. An addition that wraps upwards adds
   * the element's `wrapMark` to the word, and one that wraps downwards subtracts it, so their order does not matter.
   */
  readonly fault?: Fault;
}

export const SCATTER_KIND: Kind<ScatterKernel> = {
  ...EXPRESSION,
  overwrites: false,
  normalize: (kernel) => regroup(kernel, mergedRuns(kernel, allAxes(kernel.shape.length))),
  indexed: (kernel) => [
    ...EXPRESSION.indexed(kernel),
    { operand: kernel.target, index: kernel.index, stride: kernel.stride },
  ],
  stores: ({ target, index, value }) => [index, value].map((node) => ({ operand: target, node })),
};

export function validateScatter(kernel: ScatterKernel, target: KernelTarget): void {
  checkRank(kernel, kernel.shape, 1);
  checkWritten(kernel, [kernel.target]);
  checkNodes(kernel, [kernel.index, kernel.value], target);
  const { dtype } = kernel.operands[kernel.target]!;
  demand(kernel.nodes[kernel.index]!.op === 'checkIndex', "a scatter's index must be a checkIndex node");
  demand(kernel.nodes[kernel.value]!.type === VALUE_TYPE[dtype], "a scatter's value must have its target's value type");
  const combines = { set: true, add: isSummable(dtype), max: dtype === 'i32' };
  demand(combines[kernel.combine], `a scatter must not ${kernel.combine} ${dtype}`);
  demand(!kernel.fault || (kernel.combine === 'add' && isInteger(dtype)), 'a checked scatter must add integers');
}
