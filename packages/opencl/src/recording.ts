import type { HostValue, RecordedCommand } from '@custos/core/backend';
import type { CLProgram, Encoder } from './program.js';
import type { CLPtr } from './ptr.js';

/** Gives a function that writes all of the commands into one list of launches, and allocates nothing as it does. */
export function recordedEncoding(
  commands: readonly RecordedCommand<CLProgram>[],
): (
  encoder: Encoder,
  bindings: readonly CLPtr[],
  byteOffsets: readonly number[],
  values: readonly HostValue[],
) => void {
  const buffers: CLPtr[] = [];
  const offsets: number[] = [];
  const scalars: HostValue[] = [];
  return (encoder, bindings, byteOffsets, values) => {
    for (const command of commands) {
      const { program } = command;
      for (let operand = 0; operand < command.buffers.length; operand++) {
        const binding = command.buffers[operand]!;
        buffers[operand] = bindings[binding]!;
        offsets[operand] = byteOffsets[binding]! / program.elementBytes[operand]! + command.offsets[operand]!;
      }
      for (let slot = 0; slot < command.scalars.length; slot++) scalars[slot] = values[command.scalars[slot]!]!;
      program.encode(encoder, buffers, offsets, scalars, command.scratch < 0 ? null : bindings[command.scratch]!);
    }
  };
}
