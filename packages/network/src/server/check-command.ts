/** The checks that need a command's memory, offsets and scalars. */
import { BYTES, stagesOf, type HostValue, type Kernel } from '@custos/core/backend';
import { MAX_REACH, type CheckedKernel } from './check-kernel.js';
import { holds } from './check-nodes.js';
import { demand } from './demand.js';

/** The bytes from `start` up to `end` of some memory: a block, or a binding of a recording. */
export interface Range<M> {
  readonly memory: M;
  readonly start: number;
  readonly end: number;
}

export function overlap<M>(a: Range<M>, b: Range<M>): boolean {
  return a.memory === b.memory && a.start < b.end && b.start < a.end;
}

/** Whether the kind lets the written operand be the very elements of the other, and it is. */
function isInPlace(kernel: Kernel, written: number, other: number): boolean {
  if (kernel.kind !== 'map' && kernel.kind !== 'reduce') return false;
  if (written === kernel.faults) return false;
  const [output, input] = [kernel.operands[written]!, kernel.operands[other]!];
  return (
    !input.written &&
    BYTES[input.dtype] === BYTES[output.dtype] &&
    input.strides.every((stride, axis) => stride === output.strides[axis] || kernel.shape[axis] === 1) &&
    !kernel.nodes.some((node) => node.op === 'gather' && node.operand === other) &&
    (kernel.kind === 'map' || !stagesOf(kernel).chained)
  );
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
  if (kernel.kind === 'raw') return ranges;
  ranges.forEach((output, written) => {
    if (!operands[written]!.written) return;
    ranges.forEach((range, other) => {
      if (other === written || !overlap(output, range)) return;
      demand(
        range.start === output.start && isInPlace(kernel, written, other),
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
    scalars.length === dtypes.length && dtypes.every((dtype, slot) => holds(dtype, scalars[slot]!)),
    'a command must have a value of the right type for each scalar',
  );
}
