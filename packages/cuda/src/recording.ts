/** A compiled function's commands as one CUDA graph. The addon finds what changed since the last call and patches it. */
import { CommandList, type HostValue, type RecordedCommand, type Recording } from '@custos/core/backend';
import type { CommandWriter, CUDAProgram } from './commands.js';
import type { Connection } from './connection.js';
import type { CUDAPtr } from './ptr.js';

/** Enough for results that alternate between two allocations beside arguments that alternate among three. */
const MAX_INSTANCES = 6;
/** An instance's memory and the time to build it grow with its steps, so a long graph has fewer. */
const MAX_STEPS_OF_ALL_INSTANCES = 4096;

/** A step that waits for more kernels than this starts only when they have ended. */
export const OVERLAP = { mostWaits: 1, earlyLoads: true };
/** How many steps back `withoutImplied` looks. */
const HORIZON = 4096;

/** Leaves out the waits that follow from others, so that a chain of steps is one in the graph too. */
function withoutImplied(after: readonly (readonly number[])[]): number[][] {
  // Bit `d` stands for the step `d` before.
  const ancestors: bigint[] = [];
  return after.map((waits, step) => {
    let known = 0n;
    const needed = waits
      .toSorted((a, b) => b - a)
      .filter((earlier) => {
        if (step - earlier >= HORIZON) return true;
        const distance = BigInt(step - earlier);
        const isImplied = (known >> distance) & 1n;
        known |= (ancestors[earlier]! | 1n) << distance;
        return !isImplied;
      });
    ancestors.push(BigInt.asUintN(HORIZON, known));
    return needed;
  });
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
  return withoutImplied(after);
}

export class CUDARecording implements Recording<CUDAPtr> {
  readonly #list: CommandList<CUDAPtr, CUDAProgram>;
  readonly #graph: number;
  /** For each command, where its parameters say that it may load before its turn, or -1. A graph starts after all earlier work. */
  readonly #flags: readonly number[];

  constructor(
    private readonly connection: Connection,
    private readonly out: CommandWriter,
    commands: readonly RecordedCommand<CUDAProgram>[],
  ) {
    this.#list = new CommandList(commands, ({ operands }) => operands);
    this.#flags = commands.map(({ program: { early }, steady }) =>
      OVERLAP.earlyLoads && early?.operands.every((operand) => steady?.[operand]) ? early.flagByte : -1,
    );
    const after = stepOrder(commands);
    const instances = Math.min(MAX_INSTANCES, Math.ceil(MAX_STEPS_OF_ALL_INSTANCES / after.length));
    this.#graph = connection.call((native) => native.addGraph(after, instances, OVERLAP.mostWaits));
  }

  replay(bindings: readonly CUDAPtr[], byteOffsets: readonly number[], scalars: readonly HostValue[]): void {
    const { out, connection } = this;
    out.restart();
    const commands = this.#list.bind(bindings, byteOffsets, scalars);
    for (let i = 0; i < commands.length; i++) {
      const start = out.length;
      commands[i]!.program.encode(out, commands[i]!, true);
      if (this.#flags[i]! >= 0) out.setFlag(start, this.#flags[i]!);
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
