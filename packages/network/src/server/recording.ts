/**
 * A client's recording. What can be checked without the bindings is checked once, and summed up for each binding, so
 * that a replay costs a few comparisons for each binding however many commands there are.
 */
import type { DType, Ptr } from '@custos/core';
import {
  BYTES,
  hasEffects,
  Hazards,
  isValueOf,
  type Backend,
  type HostValue,
  type RecordedCommand,
  type Recording,
} from '@custos/core/backend';
import type { Step } from '../protocol/requests.js';
import type { Block } from './block.js';
import { operandRanges } from './checks.js';
import { demand } from './demand.js';
import type { ClientProgram } from './program.js';

/** A command with its handles looked up, and not yet checked. */
export interface ClientCommand {
  readonly program: ClientProgram;
  readonly blocks: readonly Block[];
  readonly offsets: readonly number[];
  readonly scalars: readonly HostValue[];
}

/** What all the steps together ask of one binding, relative to its byte offset. */
interface Demands {
  start: number;
  end: number;
  written: boolean;
  /** The byte offset must leave `remainder` when divided by `modulus`, a power of two. */
  modulus: number;
  remainder: number;
}

function remainderOf(value: number, modulus: number): number {
  return ((value % modulus) + modulus) % modulus;
}

function addAlignment(demands: Demands, modulus: number, byteOffset: number): void {
  const remainder = remainderOf(-byteOffset, modulus);
  const common = Math.min(modulus, demands.modulus);
  demand(remainder % common === demands.remainder % common, "a binding's uses must agree on its alignment");
  if (modulus > demands.modulus) Object.assign(demands, { modulus, remainder });
}

function entry<T>(list: T[], place: number, create: () => T): T {
  demand(place <= list.length, 'bindings and scalars must be numbered in the order of first use');
  return (list[place] ??= create());
}

export class ClientRecording {
  readonly #bindings: Demands[] = [];
  readonly #scalarTypes: Set<DType>[] = [];
  readonly #handles: number[] = [];
  readonly #byteOffsets: number[] = [];
  readonly #scalars: HostValue[] = [];
  #recording: Recording | undefined;
  #scratchBytes = 0;

  constructor(
    private readonly backend: Backend,
    readonly steps: readonly Step[],
    readonly programs: readonly ClientProgram[],
  ) {
    steps.forEach((step, index) => this.#addDemands(step, programs[index]!));
  }

  #addDemands({ buffers, offsets, scalars }: Step, { checked }: ClientProgram): void {
    operandRanges(checked, buffers, offsets).forEach(({ memory, start, end }, operand) => {
      const { dtype, align, written } = checked.kernel.operands[operand]!;
      const demands = entry(this.#bindings, memory, () => ({ start, end, written, modulus: 1, remainder: 0 }));
      demands.start = Math.min(demands.start, start);
      demands.end = Math.max(demands.end, end);
      demands.written ||= written;
      addAlignment(demands, align * BYTES[dtype], offsets[operand]! * BYTES[dtype]);
    });
    demand(scalars.length === checked.scalars.length, 'a step must have a place for each scalar');
    scalars.forEach((place, slot) => entry(this.#scalarTypes, place, () => new Set()).add(checked.scalars[slot]!));
  }

  rebind(place: number, handle: number, byteOffset: number): void {
    const demands = this.#bindings[place];
    demand(demands !== undefined, 'a replay must change only bindings that the recording has');
    demand(
      remainderOf(byteOffset, demands.modulus) === demands.remainder,
      "a binding's offset must be aligned as its uses claim",
    );
    this.#handles[place] = handle;
    this.#byteOffsets[place] = byteOffset;
  }

  setScalar(place: number, value: HostValue): void {
    const dtypes = this.#scalarTypes[place];
    demand(dtypes !== undefined, 'a replay must change only scalars that the recording has');
    for (const dtype of dtypes) demand(isValueOf(dtype, value), "a scalar must be of its uses' type");
    this.#scalars[place] = value;
  }

  /** Looks every binding up afresh, since a block may have been freed since it was bound. */
  blocks(lookUp: (handle: number) => Block): Block[] {
    demand(
      this.#scalarTypes.every((_, place) => this.#scalars[place] !== undefined),
      'the first replay must set every scalar',
    );
    return this.#bindings.map(({ start, end }, place) => {
      demand(this.#handles[place] !== undefined, 'the first replay must set every binding');
      const block = lookUp(this.#handles[place]);
      const byteOffset = this.#byteOffsets[place]!;
      demand(byteOffset + start >= 0 && byteOffset + end <= block.bytes, 'a binding must lie within its block');
      return block;
    });
  }

  /** Whether no written binding overlaps another. Otherwise the checks made at `record` say too little. */
  areApart(blocks: readonly Block[]): boolean {
    if (new Set(blocks).size === blocks.length) return true;
    const ranges = this.#bindings.map(({ start, end, written }, place) => {
      const byteOffset = this.#byteOffsets[place]!;
      return { block: blocks[place]!, start: byteOffset + start, end: byteOffset + end, written };
    });
    const reached = new Map<Block, { any: number; written: number }>();
    for (const { block, start, end, written } of ranges.sort((a, b) => a.start - b.start)) {
      const ends = reached.get(block) ?? { any: 0, written: 0 };
      if (start < (written ? ends.any : ends.written)) return false;
      reached.set(block, { any: Math.max(ends.any, end), written: Math.max(ends.written, written ? end : 0) });
    }
    return true;
  }

  commands(blocks: readonly Block[]): ClientCommand[] {
    return this.steps.map(({ buffers, offsets, scalars }, index) => {
      const program = this.programs[index]!;
      const { operands } = program.checked.kernel;
      return {
        program,
        blocks: buffers.map((place) => blocks[place]!),
        offsets: buffers.map((place, i) => this.#byteOffsets[place]! / BYTES[operands[i]!.dtype] + offsets[i]!),
        scalars: scalars.map((place) => this.#scalars[place]!),
      };
    });
  }

  /** Needs a backend that records, and blocks that are apart. */
  replay(blocks: readonly Block[], scratchOf: (bytes: number) => Ptr): void {
    this.#recording ??= this.backend.record!(this.#recordedCommands());
    const ptrs = blocks.map((block) => block.ptr());
    if (this.#scratchBytes === 0) this.#recording.replay(ptrs, this.#byteOffsets, this.#scalars);
    else this.#recording.replay([...ptrs, scratchOf(this.#scratchBytes)], [...this.#byteOffsets, 0], this.#scalars);
  }

  /** The order is worked out here, not taken from the client: a race could lead a kernel outside its memory. */
  #recordedCommands(): RecordedCommand[] {
    const scratchPlace = this.#bindings.length;
    const hazards = new Hazards();
    return this.steps.map(({ buffers, offsets, scalars }, index) => {
      const { kernel } = this.programs[index]!.checked;
      const program = this.programs[index]!.compiled();
      const scratch = program.scratchBytes > 0 ? scratchPlace : -1;
      this.#scratchBytes = Math.max(this.#scratchBytes, program.scratchBytes);

      const touched = buffers.map((memory, operand) => ({ memory, written: kernel.operands[operand]!.written }));
      if (scratch >= 0) touched.push({ memory: scratch, written: true });
      // Kernels with effects keep their order, as if all of them wrote one place.
      if (hasEffects(kernel)) touched.push({ memory: -1, written: true });
      return { program, buffers, offsets, scalars, scratch, after: hazards.after(index, touched) };
    });
  }

  free(): void {
    this.#recording?.dispose();
  }
}
