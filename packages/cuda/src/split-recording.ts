/** A compiled function's commands as graphs, with those that block submitted between them. */
import { CommandList, type HostValue, type RecordedCommand, type Recording } from '@custos/core/backend';
import type { CUDACommand, CUDAProgram } from './commands.js';
import type { CUDAPtr } from './ptr.js';

type Commands = readonly RecordedCommand<CUDAProgram>[];

export class SplitRecording implements Recording<CUDAPtr> {
  readonly #parts: Recording<CUDAPtr>[] = [];

  constructor(
    commands: Commands,
    graphOf: (part: Commands) => Recording<CUDAPtr>,
    submit: (commands: readonly CUDACommand[]) => void,
  ) {
    const direct = (part: Commands): Recording<CUDAPtr> => {
      const list = new CommandList<CUDAPtr, CUDAProgram>(part, ({ operands }) => operands);
      return { replay: (...bound) => submit(list.bind(...bound)), dispose() {} };
    };
    for (let [first, end] = [0, 0]; first < commands.length; first = end) {
      const { blocks } = commands[first]!.program;
      while (end < commands.length && commands[end]!.program.blocks === blocks) end++;
      // The stream orders each part after the one before.
      const part = commands.slice(first, end).map((command) => ({
        ...command,
        after: command.after.map((earlier) => earlier - first).filter((earlier) => earlier >= 0),
      }));
      this.#parts.push(blocks ? direct(part) : graphOf(part));
    }
  }

  replay(bindings: readonly CUDAPtr[], byteOffsets: readonly number[], scalars: readonly HostValue[]): void {
    for (const part of this.#parts) part.replay(bindings, byteOffsets, scalars);
  }

  dispose(): void {
    for (const part of this.#parts) part.dispose();
  }
}
