/** A compiled function's commands as one CUDA graph. A call sends only those that differ from the last call's. */
import { CommandList, type HostValue, type RecordedCommand, type Recording } from '@custos/core/backend';
import type { CommandWriter, CUDAProgram } from './commands.js';
import type { Connection } from './connection.js';
import type { OwnFaultWords } from './fault-words.js';
import type { CUDAPtr } from './ptr.js';

/** Enough for results that alternate between two allocations beside arguments that alternate among three. */
const MAX_INSTANCES = 6;
/** An instance's memory and the time to build it grow with its steps, so a long graph has fewer. */
const MAX_STEPS_OF_ALL_INSTANCES = 4096;

/** A step that waits for more kernels than this starts only when they have ended. */
const MOST_OVERLAPPED = 4;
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

/** Finds the commands that depend on a value that differs from the last one in its place. */
class Watched {
  readonly #last: unknown[] = [];
  readonly #users: number[][] = [];

  constructor(used: readonly (readonly number[])[]) {
    used.forEach((places, command) => new Set(places).forEach((place) => (this.#users[place] ??= []).push(command)));
  }

  note(place: number, value: unknown, stale: Uint8Array): void {
    if (Object.is(this.#last[place], value)) return;
    this.#last[place] = value;
    for (const command of this.#users[place] ?? []) stale[command] = 1;
  }
}

interface Entry {
  readonly firstStep: number;
  /** Where its parameters say that it may load before its turn, or -1. A graph starts after all earlier work. */
  readonly flagByte: number;
  readonly usesViews: boolean;
}

export class CUDARecording implements Recording<CUDAPtr> {
  readonly #list: CommandList<CUDAPtr, CUDAProgram>;
  readonly #graph: number;
  readonly #entries: readonly Entry[];
  /** For each command, 1 unless the addon has its steps. */
  readonly #stale: Uint8Array;
  readonly #handles: Watched;
  readonly #byteOffsets: Watched;
  readonly #scalars: Watched;

  constructor(
    private readonly connection: Connection,
    private readonly out: CommandWriter,
    commands: readonly RecordedCommand<CUDAProgram>[],
    /** It takes them over. */
    private readonly faults?: OwnFaultWords,
  ) {
    this.#list = new CommandList(commands, ({ operands }) => operands);
    let steps = 0;
    this.#entries = commands.map(({ program: { early, usesViews = false, steps: own }, steady }) => ({
      firstStep: (steps += own) - own,
      flagByte: early?.operands.every((operand) => steady?.[operand]) ? early.flagByte : -1,
      usesViews,
    }));
    this.#stale = new Uint8Array(commands.length).fill(1);
    const bindings = commands.map(({ buffers, scratch }) => (scratch < 0 ? buffers : [...buffers, scratch]));
    [this.#handles, this.#byteOffsets] = [new Watched(bindings), new Watched(bindings)];
    this.#scalars = new Watched(commands.map(({ scalars }) => scalars));
    const instances = Math.min(MAX_INSTANCES, Math.ceil(MAX_STEPS_OF_ALL_INSTANCES / steps));
    this.#graph = connection.call((native) => native.addGraph(stepOrder(commands), instances, MOST_OVERLAPPED));
  }

  replay(bindings: readonly CUDAPtr[], byteOffsets: readonly number[], scalars: readonly HostValue[]): void {
    const { faults } = this;
    if (!faults) return this.#launch(bindings, byteOffsets, scalars);
    this.#launch(bindings.with(faults.binding, faults.ptr), byteOffsets.with(faults.binding, 0), scalars);
    faults.moveTo(bindings[faults.binding]!, byteOffsets[faults.binding]!);
  }

  dispose(): void {
    this.connection.release((native) => native.removeGraph(this.#graph));
    this.faults?.dispose();
  }

  #launch(bindings: readonly CUDAPtr[], byteOffsets: readonly number[], scalars: readonly HostValue[]): void {
    const { out, connection } = this;
    const stale = this.#stale;
    for (let i = 0; i < bindings.length; i++) {
      this.#handles.note(i, bindings[i]!.handle, stale);
      this.#byteOffsets.note(i, byteOffsets[i], stale);
    }
    for (let i = 0; i < scalars.length; i++) this.#scalars.note(i, scalars[i], stale);
    out.restart();
    out.allocations(bindings);
    for (let place = 0; place < stale.length; place++) {
      const { firstStep, flagByte, usesViews } = this.#entries[place]!;
      if (stale[place] === 0 && !usesViews) continue;
      const command = this.#list.bindOne(place, bindings, byteOffsets, scalars);
      out.stepsFrom(firstStep, command.program.steps);
      const start = out.length;
      command.program.encode(out, command, true);
      if (flagByte >= 0) out.setFlag(start, flagByte);
    }
    try {
      connection.native.replay(this.#graph, out.length);
    } catch (error) {
      throw connection.translate(error);
    }
    stale.fill(0);
  }
}
