/** What the server adds to core's validator: its quota, and all that needs a command's memory, offsets and scalars. */
import type { DType } from '@custos/core';
import {
  BYTES,
  isValueOf,
  kindOf,
  operandSpans,
  takeTurns,
  validateKernel,
  type HostValue,
  type BackendKernel,
  type Span,
} from '@custos/core/backend';
import { checkKernelSize } from '../protocol/limits.js';
import type { Capabilities } from '../protocol/replies.js';
import { demand } from './demand.js';

/** Offsets and spans stay below this, so that sums of them, in bytes, are exact. */
const MAX_REACH = 2 ** 46;

export interface CheckedKernel {
  readonly kernel: BackendKernel;
  readonly spans: readonly Span[];
  /** The dtype of each of a command's scalars. */
  readonly scalars: readonly DType[];
}

export function checkKernel(kernel: BackendKernel, device: Capabilities): CheckedKernel {
  checkKernelSize(kernel, device.quota);
  validateKernel(kernel, device);
  const spans = operandSpans(kernel);
  spans.forEach(({ first, last }, operand) => {
    const { dtype, strides } = kernel.operands[operand]!;
    const reach = Math.max((last - first) * BYTES[dtype], ...strides.map(Math.abs));
    demand(reach < MAX_REACH, 'an operand must not reach further than any memory does');
  });
  return { kernel, spans, scalars: kindOf(kernel).scalarTypes(kernel) };
}

/** The bytes from `start` up to `end` of some memory: a block, or a binding of a recording. */
export interface Range<M> {
  readonly memory: M;
  readonly start: number;
  readonly end: number;
}

function overlap<M>(a: Range<M>, b: Range<M>): boolean {
  return a.memory === b.memory && a.start < b.end && b.start < a.end;
}

/** What each operand can touch. Refuses the overlaps that the kernel's kind does not allow. */
export function operandRanges<M>(
  { kernel, spans }: CheckedKernel,
  memories: readonly M[],
  offsets: readonly number[],
): Range<M>[] {
  const { operands } = kernel;
  demand(
    memories.length === operands.length && offsets.length === operands.length,
    'a command must have memory and an offset for each operand',
  );
  const ranges = operands.map(({ dtype }, operand) => {
    const offset = offsets[operand]!;
    const { first, last } = spans[operand]!;
    demand(Math.abs(offset) < MAX_REACH, 'an offset must not reach further than any memory does');
    return {
      memory: memories[operand]!,
      start: (offset + first) * BYTES[dtype],
      end: (offset + last + 1) * BYTES[dtype],
    };
  });
  ranges.forEach((output, written) => {
    if (!operands[written]!.written) return;
    ranges.forEach((range, other) => {
      if (other === written || !overlap(output, range)) return;
      const indexed = kindOf(kernel)
        .indexed(kernel)
        .some(({ operand }) => operand === written || operand === other);
      if (
        (kernel.kind === 'map' || kernel.kind === 'reduce') &&
        !indexed &&
        takeTurns(operands[written]!, operands[other]!, offsets[written]! - offsets[other]!)
      )
        return;
      const allowed = kindOf(kernel).overlap(kernel, written, other);
      demand(
        allowed === 'any' || (allowed === 'same' && range.start === output.start),
        'a written operand must overlap no other, unless it works in place',
      );
    });
  });
  return ranges;
}

export function checkAlignment({ kernel }: CheckedKernel, offsets: readonly number[]): void {
  demand(
    kernel.operands.every(({ align }, operand) => offsets[operand]! % align === 0),
    "an offset must be a multiple of its operand's align",
  );
}

export function checkScalars({ scalars: dtypes }: CheckedKernel, scalars: readonly HostValue[]): void {
  demand(
    scalars.length === dtypes.length && dtypes.every((dtype, slot) => isValueOf(dtype, scalars[slot]!)),
    'a command must have a value of the right type for each scalar',
  );
}
