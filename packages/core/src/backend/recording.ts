/** What the makers and the players of recorded commands share. */
import { BYTES, type HostValue } from '../ir/dtype.js';
import type { KernelOperand } from '../ir/kernel.js';
import type { Command, Program, RecordedCommand } from './contract.js';
import type { Ptr } from './ptr.js';

/** Orders the commands that touch the same memory, unless both only read it. */
export class Hazards {
  readonly #states = new Map<unknown, { writer: number; readers: number[] }>();

  /** Gives `RecordedCommand.after` for the next command. */
  after(command: number, touched: readonly { readonly memory: unknown; readonly written: boolean }[]): number[] {
    const earlier = new Set<number>();
    for (const { memory, written } of touched) {
      const state = this.#states.get(memory) ?? { writer: -1, readers: [] };
      earlier.add(state.writer);
      if (written) for (const reader of state.readers) earlier.add(reader);
      else state.readers.push(command);
      this.#states.set(memory, written ? { writer: command, readers: [] } : state);
    }
    return [...earlier].filter((other) => other >= 0 && other !== command).sort((a, b) => a - b);
  }
}

interface ListedCommand<P extends Ptr, G extends Program> extends Command<P, G> {
  readonly recorded: RecordedCommand<G>;
  readonly elementBytes: readonly number[];
  readonly buffers: P[];
  readonly offsets: number[];
  readonly scalars: HostValue[];
  scratch: P | null;
}

/** The commands that a replay stands for. Each replay fills in the same objects, and so allocates nothing. */
export class CommandList<P extends Ptr = Ptr, G extends Program = Program> {
  readonly #commands: readonly ListedCommand<P, G>[];

  /** `operandsOf` may leave out the fault words. */
  constructor(
    commands: readonly RecordedCommand<G>[],
    operandsOf: (program: G, place: number) => readonly KernelOperand[],
  ) {
    this.#commands = commands.map((recorded, place) => {
      const { program, buffers } = recorded;
      const operands = operandsOf(program, place);
      const elementBytes = buffers.map((_, operand) => BYTES[operands[operand]?.dtype ?? 'u32']);
      return { program, buffers: [], offsets: [], scalars: [], scratch: null, recorded, elementBytes };
    });
  }

  /** Takes the arguments of `Recording.replay`. The commands are valid until the next call. */
  bind(
    bindings: readonly P[],
    byteOffsets: readonly number[],
    scalars: readonly HostValue[],
  ): readonly Command<P, G>[] {
    for (let place = 0; place < this.#commands.length; place++) this.bindOne(place, bindings, byteOffsets, scalars);
    return this.#commands;
  }

  bindOne(
    place: number,
    bindings: readonly P[],
    byteOffsets: readonly number[],
    scalars: readonly HostValue[],
  ): Command<P, G> {
    const command = this.#commands[place]!;
    const { recorded, elementBytes } = command;
    for (let i = 0; i < elementBytes.length; i++) {
      const binding = recorded.buffers[i]!;
      command.buffers[i] = bindings[binding]!;
      command.offsets[i] = byteOffsets[binding]! / elementBytes[i]! + recorded.offsets[i]!;
    }
    for (let i = 0; i < recorded.scalars.length; i++) command.scalars[i] = scalars[recorded.scalars[i]!]!;
    command.scratch = recorded.scratch < 0 ? null : bindings[recorded.scratch]!;
    return command;
  }
}
