import type { Outcome, Program, RecordedCommand, Recording } from '../backend/contract.js';
import { AllocFlag, type Ptr } from '../backend/ptr.js';
import { BYTES, type HostValue } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import { alignmentOf } from '../ir/form.js';
import { toHostValue, valueKey } from '../ir/host-value.js';
import type { Kernel } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { Pool } from '../memory/pool.js';
import { trafficOf, type Launcher } from '../steps/launcher.js';
import type { ReusedCommand } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { CallFaults } from './call-faults.js';
import { planMemory, type MemoryPlan } from './memory-plan.js';
import type { Launch, Place, TracedScalar } from './tracer.js';

/** A fused program, and the stand-ins that each call replaces. */
export interface FusedProgram {
  readonly launches: readonly Launch[];
  readonly parameters: readonly Block[];
  readonly results: readonly Block[];
}

/** A binding that differs between calls. `source` counts through the parameters, the results and then the slots; it is -1 for a closed-over block. */
interface VaryingBinding {
  readonly binding: number;
  readonly source: number;
  /** The scalar program's slot for its further byte offset, or -1. */
  readonly dynamic: number;
}

/** Fills a varying binding until the first call. */
const UNBOUND: Ptr = { len: 0, dtype: 'u8', flag: AllocFlag.Num };

function withAlignment({ kernel, places }: Launch, baseOffsets: ReadonlyMap<Block, number>): Kernel {
  const operands = kernel.operands.map((operand, place) => {
    const { block, offset, dynamic } = places[place]!;
    const parts = [
      offset,
      ...[baseOffsets.get(block) ?? 0, dynamic?.granule ?? 0].map((bytes) => bytes / BYTES[operand.dtype]),
    ];
    if (!parts.every(Number.isInteger)) {
      throw new DTypeError(`bitcast: an argument is not aligned to ${operand.dtype}; call contiguous() first`);
    }
    return { ...operand, align: Math.min(...parts.map(alignmentOf)) };
  });
  return { ...kernel, operands } as Kernel;
}

/** Each launch's kernel, for parameters at these byte offsets. */
export function alignedKernels({ launches, parameters }: FusedProgram, byteOffsets: readonly number[]): Kernel[] {
  const baseOffsets = new Map(parameters.map((block, place) => [block, byteOffsets[place]!]));
  return launches.map((launch) => withAlignment(launch, baseOffsets));
}

/** Equal for kernels that can share a program. */
export function programKey(kernel: Kernel): unknown {
  if (kernel.kind === 'raw') return kernel;
  const exact =
    'nodes' in kernel
      ? kernel.nodes.map((node) => (node.op === 'const' ? { ...node, value: valueKey(node.value) } : node))
      : [];
  return JSON.stringify({ ...kernel, nodes: exact });
}

/** Orders the commands that touch the same memory, unless both only read it. */
class Hazards {
  readonly #states = new Map<unknown, { writer: number; readers: number[] }>();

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

/** A fused program compiled for one alignment of its arguments, with its memory planned and its commands recorded. */
export class Executable {
  readonly plan: MemoryPlan;
  readonly #programs = new Map<unknown, Program>();
  readonly #commands: RecordedCommand[];
  readonly #recording: Recording | undefined;
  /** The same commands, for a backend that cannot record, for a single kernel and for a profile. */
  readonly #list: ReusedCommand[];
  readonly #bindings: Ptr[] = [];
  readonly #byteOffsets: number[] = [];
  readonly #varying: VaryingBinding[] = [];
  readonly #scalars: HostValue[] = [];
  readonly #varyingScalars: (TracedScalar & { readonly place: number })[] = [];
  /** The slots' blocks in the last call. They are idle between calls, and taken again if nobody else has them. */
  readonly #slotBlocks: (Block | undefined)[];
  readonly #faults: CallFaults;
  /** The binding of the fault words, or -1. */
  #faultBinding = -1;

  /** It takes over `precompiled`, the program of each launch. */
  constructor(
    readonly fused: FusedProgram,
    byteOffsets: readonly number[],
    readonly launcher: Launcher,
    readonly pool: Pool,
    precompiled?: readonly Program[],
  ) {
    const { launches, parameters, results } = fused;
    this.#faults = new CallFaults(launcher.faults, launches, [...parameters, ...results]);
    try {
      for (const program of precompiled ?? []) this.#programs.set(program, program);
      const programs = precompiled ?? alignedKernels(fused, byteOffsets).map((kernel) => this.#compile(kernel));
      this.plan = planMemory(
        launches,
        programs.map((program) => program.scratchBytes),
        new Set(results),
      );
      this.#commands = this.#bind(programs);
      this.#recording = launches.length > 1 ? launcher.backend.record?.(this.#commands) : undefined;
    } catch (error) {
      for (const program of this.#programs.values()) program.dispose();
      throw error;
    }
    this.#list = this.#commands.map(({ program }) => ({
      program,
      buffers: [],
      offsets: [],
      scalars: [],
      scratch: null,
    }));
    this.#slotBlocks = this.plan.slots.map(() => undefined);
  }

  /** Takes the slots' blocks, and leaves them in `pending`. Before the results', so that both keep their addresses. */
  takeSlots(pending: Block[]): void {
    const { slots } = this.plan;
    for (let slot = 0; slot < slots.length; slot++) {
      let block = this.#slotBlocks[slot];
      if (block === undefined || !this.pool.reclaim(block))
        block = this.#slotBlocks[slot] = this.pool.take(slots[slot]!.bytes, slots[slot]!.kind);
      pending.push(block);
    }
  }

  /** `views` are the arguments and then the results; `values` are what the slots stand for. */
  run(views: readonly View[], values: readonly HostValue[]): void {
    for (const { place, op, slot, dtype } of this.#varyingScalars)
      this.#scalars[place] = toHostValue(op, values[slot]!, dtype);
    for (const { binding, source, dynamic } of this.#varying) {
      const view = source >= 0 && source < views.length ? views[source] : undefined;
      if (source >= 0) this.#bindings[binding] = (view?.block ?? this.#slotBlocks[source - views.length]!).ptr!;
      this.#byteOffsets[binding] = (view?.byteOffset ?? 0) + (dynamic < 0 ? 0 : (values[dynamic] as number));
    }
    if (this.#faultBinding >= 0) {
      const { table, faults } = this.#faults;
      this.#byteOffsets[this.#faultBinding] = table.reserve(faults.length) * BYTES.u32;
      this.#bindings[this.#faultBinding] = table.ptr!;
    }
    this.#faults.follow(views, this.#submit());
  }

  #submit(): Outcome {
    const { launcher } = this;
    launcher.launches += this.#commands.length;
    if (this.#recording && launcher.profile === null)
      return this.#recording.replay(this.#bindings, this.#byteOffsets, this.#scalars);
    this.#fillList();
    if (launcher.profile !== null) {
      this.fused.launches.forEach(({ name, kernel }, place) =>
        launcher.submitTimed(name, trafficOf(kernel), this.#list[place]!),
      );
    } else if (this.#list.length > 0) return launcher.backend.submit(this.#list);
  }

  dispose(): void {
    this.#recording?.dispose();
    for (const program of this.#programs.values()) program.dispose();
  }

  #compile(kernel: Kernel): Program {
    const key = programKey(kernel);
    return this.#programs.get(key) ?? this.#programs.set(key, this.launcher.compile(kernel)).get(key)!;
  }

  #bind(programs: readonly Program[]): RecordedCommand[] {
    const { launches, parameters, results } = this.fused;
    const sources = new Map([...parameters, ...results].map((block, source) => [block, source]));
    const firstSlot = sources.size;
    for (const [block, slot] of this.plan.slotOf) sources.set(block, firstSlot + slot);

    const bindings = new Map<number | Block, Map<number, number>>();
    const bindingOf = (memory: number | Block, dynamic: number): number => {
      const known = bindings.get(memory) ?? bindings.set(memory, new Map()).get(memory)!;
      if (!known.has(dynamic)) {
        const binding = this.#byteOffsets.push(0) - 1;
        known.set(dynamic, binding);
        const source = typeof memory === 'number' ? memory : -1;
        this.#bindings.push(typeof memory === 'number' ? UNBOUND : memory.ptr!);
        if (source >= 0 || dynamic >= 0) this.#varying.push({ binding, source, dynamic });
      }
      return known.get(dynamic)!;
    };
    const scalarPlaces = new Map<string, number>();
    const placeOf = (scalar: TracedScalar): number => {
      if (!scalarPlaces.has(scalar.key)) {
        const place = this.#scalars.push(scalar.value) - 1;
        scalarPlaces.set(scalar.key, place);
        if (scalar.slot >= 0) this.#varyingScalars.push({ ...scalar, place });
      }
      return scalarPlaces.get(scalar.key)!;
    };

    const hazards = new Hazards();
    const memoryOf = ({ block }: Place): unknown => this.plan.slotOf.get(block) ?? block.memory;
    return launches.map(({ kernel, places, scalars }, index) => {
      const scratch = this.plan.scratch[index]!;
      const touched = places.map((place, operand) => ({
        memory: memoryOf(place),
        written: kernel.operands[operand]!.written,
      }));
      if (scratch >= 0) touched.push({ memory: scratch, written: true });
      // Users' kernels can reach memory that no operand names, such as a surface.
      if (kernel.kind === 'raw') touched.push({ memory: 'raw', written: true });
      const buffers = places.map(({ block, dynamic }) =>
        bindingOf(sources.get(block) ?? block, dynamic?.perCall?.slot ?? -1),
      );
      const offsets = places.map(({ offset }) => offset);
      const firstWord = this.#faults.firstWordOf(index);
      if (firstWord >= 0) {
        if (this.#faultBinding < 0) this.#faultBinding = this.#byteOffsets.push(0) - 1;
        this.#bindings[this.#faultBinding] = UNBOUND;
        buffers.push(this.#faultBinding);
        offsets.push(firstWord);
      }
      return {
        program: programs[index]!,
        buffers,
        offsets,
        scalars: scalars.map(placeOf),
        scratch: scratch < 0 ? -1 : bindingOf(firstSlot + scratch, -1),
        after: hazards.after(index, touched),
      };
    });
  }

  #fillList(): void {
    for (let index = 0; index < this.#list.length; index++) {
      const { buffers, offsets, scalars, scratch } = this.#commands[index]!;
      const { operands } = this.fused.launches[index]!.kernel;
      const command = this.#list[index]!;
      for (let i = 0; i < buffers.length; i++) {
        command.buffers[i] = this.#bindings[buffers[i]!]!;
        command.offsets[i] = offsets[i]! + this.#byteOffsets[buffers[i]!]! / BYTES[operands[i]?.dtype ?? 'u32'];
      }
      for (let i = 0; i < scalars.length; i++) command.scalars[i] = this.#scalars[scalars[i]!]!;
      command.scratch = scratch < 0 ? null : this.#bindings[scratch]!;
    }
  }
}
