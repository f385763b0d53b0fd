/** A compiled function's commands as one CUDA graph. The addon finds what changed since the last call and patches it. */
import { CommandList, type HostValue, type RecordedCommand, type Recording } from '@custos/core/backend';
import type { CommandWriter, CUDAProgram } from './commands.js';
import type { Connection } from './connection.js';
import type { CUDAPtr } from './ptr.js';

/** Enough for results that alternate between two allocations beside arguments that alternate among three. */
const MAX_INSTANCES = 6;
/** An instance's memory and the time to build it grow with its steps, so a long graph has fewer. */
const MAX_STEPS_OF_ALL_INSTANCES = 4096;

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
  readonly #list: CommandList<CUDAPtr, CUDAProgram>;
  readonly #graph: number;

  constructor(
    private readonly connection: Connection,
    private readonly out: CommandWriter,
    commands: readonly RecordedCommand<CUDAProgram>[],
  ) {
    this.#list = new CommandList(commands, ({ operands }) => operands);
    const after = stepOrder(commands);
    const instances = Math.min(MAX_INSTANCES, Math.ceil(MAX_STEPS_OF_ALL_INSTANCES / after.length));
    this.#graph = connection.call((native) => native.addGraph(after, instances));
  }

  replay(bindings: readonly CUDAPtr[], byteOffsets: readonly number[], scalars: readonly HostValue[]): void {
    const { out, connection } = this;
    out.restart();
    const commands = this.#list.bind(bindings, byteOffsets, scalars);
    for (let i = 0; i < commands.length; i++) commands[i]!.program.encode(out, commands[i]!, true);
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
