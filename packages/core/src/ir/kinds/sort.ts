import { withMergedRows } from '../normalize.js';
import { allAxes } from '../shape.js';
import { SHAPED, type KernelOperand, type Kind } from './kind.js';
import { checkDistinctElements, checkRank, checkWritten, demand, isPositive, MAX_I32 } from './rules.js';

/**
 * A stable sort along the last axis of `shape` (rank 2 or more), which is shorter than 2^31. NaN is the greatest
 * value and -0 equals 0. Equal values keep their order, when descending too. The operands are the input (any dtype),
 * then one output for each entry of `outputs`: values of the input's dtype, or their `i32` places in the row. Only
 * the first `count` of each sorted row are written.
 */
export interface SortKernel {
  readonly kind: 'sort';
  readonly shape: readonly number[];
  readonly operands: readonly KernelOperand[];
  readonly outputs: readonly ('values' | 'indices')[];
  readonly descending: boolean;
  readonly count: number;
}

export const SORT_KIND: Kind<SortKernel> = {
  ...SHAPED,
  normalize: withMergedRows,
  operandShape: ({ shape, count }, operand) => (operand === 0 ? shape : shape.with(-1, count)),
};

export function validateSort(kernel: SortKernel): void {
  const { operands, outputs } = kernel;
  checkRank(kernel, kernel.shape, 2);
  const length = kernel.shape.at(-1)!;
  demand(
    length <= MAX_I32 && isPositive(kernel.count) && kernel.count <= length,
    "a sort's row must fit an i32, and hold its count",
  );
  demand(
    operands.length === outputs.length + 1 && new Set(outputs).size === outputs.length,
    'a sort must have an input, and one operand for each distinct output',
  );
  checkWritten(kernel, allAxes(operands.length).slice(1));
  outputs.forEach((output, index) => {
    const operand = operands[index + 1]!;
    const dtype = output === 'values' ? operands[0]!.dtype : 'i32';
    demand(operand.dtype === dtype, `a sort's ${output} must fit its dtype`);
    checkDistinctElements(SORT_KIND.operandShape(kernel, index + 1), operand);
  });
}
