/** A compiled function's commands as one CUDA graph. The addon finds what changed since the last call and patches it. */
import type { HostValue, RecordedCommand, Recording } from '@custos/core/backend';
import type { CommandWriter, CUDACommand, CUDAProgram } from './commands.js';
import type { Connection } from './connection.js';
import type { CUDAPtr } from './ptr.js';

/** Enough for results that alternate between two allocations beside arguments that alternate among three. */
const MAX_INSTANCES = 6;
/** An instance's memory and the time to build it grow with its steps, so a long graph has fewer. */
const MAX_STEPS_OF_ALL_INSTANCES = 4096;

/** A command that is filled in anew for each replay. */
interface BoundCommand extends CUDACommand {
  readonly recorded: RecordedCommand<CUDAProgram>;
  readonly buffers: CUDAPtr[];
  readonly offsets: number[];
  readonly scalars: HostValue[];
  scratch: CUDAPtr | null;
}

/** For each step, the steps that it waits for. */
function stepOrder(commands: readonly RecordedCommand<CUDAProgram>[]): number[][] {
  const after: number[][] = [];
  const lastSteps: number[] = [];
  for (const command of commands) {
    after.push([...new Set(command.after)].map((earlier) => lastSteps[earlier]!));
    for (let step = 1; step < command.program.steps; step++) after.push([after.length - 1]);
    lastSteps.push(after.length - 1);
  }
  return after;
}

export class CUDARecording implements Recording<CUDAPtr> {
  readonly #commands: readonly BoundCommand[];
  readonly #graph: number;

  constructor(
    private readonly connection: Connection,
    private readonly out: CommandWriter,
    commands: readonly RecordedCommand<CUDAProgram>[],
  ) {
    this.#commands = commands.map((recorded) => {
      return { recorded, program: recorded.program, buffers: [], offsets: [], scalars: [], scratch: null };
    });
    const after = stepOrder(commands);
    const instances = Math.min(MAX_INSTANCES, Math.ceil(MAX_STEPS_OF_ALL_INSTANCES / after.length));
    this.#graph = connection.call((native) => native.addGraph(after, instances));
  }

  replay(bindings: readonly CUDAPtr[], byteOffsets: readonly number[], scalars: readonly HostValue[]): void {
    const { out, connection } = this;
    out.restart();
    for (const command of this.#commands) {
      const { recorded, program } = command;
      for (let i = 0; i < recorded.buffers.length; i++) {
        const binding = recorded.buffers[i]!;
        command.buffers[i] = bindings[binding]!;
        command.offsets[i] = byteOffsets[binding]! / program.elementBytes[i]! + recorded.offsets[i]!;
      }
      for (let i = 0; i < recorded.scalars.length; i++) command.scalars[i] = scalars[recorded.scalars[i]!]!;
      command.scratch = recorded.scratch < 0 ? null : bindings[recorded.scratch]!;
      program.encode(out, command, true);
    }
    try {
      connection.native.replay(this.#graph, out.length);
    } catch (error) {
      throw connection.translate(error);
    }
  }

  dispose(): void {
    this.connection.release((native) => native.removeGraph(this.#graph));
  }
}
