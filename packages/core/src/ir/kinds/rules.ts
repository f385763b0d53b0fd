/** What the validators of several kinds demand. */
import { faultOperand } from '../checks.js';
import { isNarrow, type DType } from '../dtype.js';
import { CustosError } from '../errors.js';
import { sizeOf, type Shape } from '../shape.js';
import { overlaps, spanOf } from '../span.js';
import type { KernelBase, KernelOperand } from './kind.js';

export const MAX_I32 = 2 ** 31 - 1;

/** `rule` says what must hold. It never quotes a kernel's text, which a server would log. */
export function demand(condition: boolean, rule: string): asserts condition {
  if (!condition) throw new CustosError(rule);
}

export const isPositive = (count: number): boolean => Number.isSafeInteger(count) && count > 0;
export const isSummable = (dtype: DType): boolean => dtype !== 'bool' && !isNarrow(dtype);

export function checkRank({ operands }: KernelBase, shape: Shape, leastRank: number): void {
  demand(shape.length >= leastRank, `a kernel of this kind must have rank ${leastRank} or more`);
  demand(shape.every(isPositive), 'no axis may be empty');
  demand(
    operands.every(({ strides }) => strides.length === shape.length),
    'an operand must have one stride for each axis',
  );
}

/** Each axis must step over all that the finer ones reach, as those of every sliced or permuted array do. */
export function checkDistinctElements(shape: Shape, { strides }: KernelOperand): void {
  demand(!overlaps(shape, strides), 'no two positions of a written operand may be the same element');
}

export function checkWritten(kernel: KernelBase, outputs: readonly number[]): void {
  const faults = faultOperand(kernel);
  demand(
    outputs.length > 0 &&
      outputs.length === kernel.operands.filter(({ written }, operand) => written && operand !== faults).length &&
      outputs.length === new Set(outputs).size &&
      outputs.every((operand) => operand !== faults && kernel.operands[operand]?.written),
    'the written operands must be the outputs, each once',
  );
}

/** With no gaps, and the axes in any order. */
export function checkDense(shape: Shape, operand: KernelOperand): void {
  checkDistinctElements(shape, operand);
  const { first, last } = spanOf(shape, operand.strides);
  demand(first === 0 && last === sizeOf(shape) - 1, 'a result of this kind must be dense');
}
