import { checksOf } from './checks.js';
import type { Kernel } from './kernel.js';

/** The first and last element touched, relative to an operand's offset. `last < first` when there is none. */
export interface Span {
  readonly first: number;
  readonly last: number;
}

export function spanOf(shape: readonly number[], strides: readonly number[]): Span {
  let first = 0;
  let last = 0;
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === 0) return { first: 0, last: -1 };
    const reach = (shape[axis]! - 1) * strides[axis]!;
    if (reach < 0) first += reach;
    else last += reach;
  }
  return { first, last };
}

/** The shape that an operand's strides step through, leaving aside gathers and scatters. */
export function operandShape(kernel: Kernel, operand: number): readonly number[] {
  switch (kernel.kind) {
    case 'gemm':
      return [kernel.batch, operand === 1 ? kernel.k : kernel.m, operand === 0 ? kernel.k : kernel.n];
    case 'sort':
      return operand === 0 ? kernel.shape : kernel.shape.with(-1, kernel.count);
    case 'raw':
      return kernel.parameters.flatMap((entry) =>
        entry.kind === 'buffer' && entry.operand === operand ? [entry.length] : [],
      );
    default:
      return kernel.shape;
  }
}

/** Everything that each operand can touch, whatever indices a gather or scatter meets. */
export function operandSpans(kernel: Kernel): Span[] {
  const direct = kernel.operands.map(({ strides }, operand) => spanOf(operandShape(kernel, operand), strides));
  if ('faults' in kernel) direct[kernel.faults] = { first: 0, last: checksOf(kernel).length - 1 };
  if (!('nodes' in kernel)) return direct;
  const spans = [...direct];
  const widen = (operand: number, index: number, stride: number): void => {
    const check = kernel.nodes[index]!;
    const reach = check.op === 'checkIndex' ? Math.max(0, check.extent - 1) * stride : 0;
    spans[operand] = {
      first: Math.min(spans[operand]!.first, direct[operand]!.first + reach),
      last: Math.max(spans[operand]!.last, direct[operand]!.last + reach),
    };
  };
  for (const node of kernel.nodes) if (node.op === 'gather') widen(node.operand, node.args[0]!, node.stride);
  if (kernel.kind === 'scatter') widen(kernel.target, kernel.index, kernel.stride);
  return spans;
}
