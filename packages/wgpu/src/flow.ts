import { BYTES, operandSpans, outputsOf, type BundlePart, type KernelOutput } from '@custos/core/backend';
import type { WGPUPtr } from './ptr.js';
import { union, type Doubts } from './runtime/doubt.js';

/** The bytes that an operand can touch, for an offset of 0. */
interface Reach {
  readonly start: number;
  readonly end: number;
  readonly elementBytes: number;
}

/** Passes doubts from a generated kernel's inputs to the outputs that are computed from them. */
export class Flow {
  private readonly outputs: readonly KernelOutput[];
  private readonly reaches: readonly Reach[];
  private readonly firstOperand: number;

  constructor({ kernel, firstOperand }: BundlePart) {
    this.firstOperand = firstOperand;
    this.outputs = outputsOf(kernel);
    this.reaches = operandSpans(kernel).map(({ first, last }, operand) => {
      const elementBytes = BYTES[kernel.operands[operand]!.dtype];
      return { start: first * elementBytes, end: (last + 1) * elementBytes, elementBytes };
    });
  }

  /** Follows one command, which is dropped if one of `risks` fails. */
  follow(all: readonly WGPUPtr[], offsets: readonly number[], risks: Doubts): void {
    const buffers = all.slice(this.firstOperand);
    const ranges = this.reaches.map(({ start, end, elementBytes }, operand): [number, number] => {
      const at = offsets[this.firstOperand + operand]! * elementBytes;
      return [at + start, at + end];
    });
    // Before any mark changes, since one output may take the place of another's source.
    const inputs = ranges.map((range, operand) => buffers[operand]!.allocation.doubtsOf(...range));
    for (const { operand, sources, overwrittenBytes } of this.outputs) {
      const { allocation } = buffers[operand]!;
      const [start, end] = ranges[operand]!;
      if (overwrittenBytes === end - start) allocation.mend(start, end);
      allocation.suspect(
        start,
        end,
        sources.reduce((doubts, source) => union(doubts, inputs[source]), risks),
      );
    }
  }
}
