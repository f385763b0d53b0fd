import type { Program } from '../backend/contract.js';
import { BYTES, type HostValue } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import { alignmentOf } from '../ir/form.js';
import { valueKey } from '../ir/host-value.js';
import type { Kernel } from '../ir/kernel.js';
import type { Node } from '../ir/node.js';
import type { Block } from '../memory/block.js';
import type { Pool } from '../memory/pool.js';
import type { Launcher } from '../steps/launcher.js';
import type { View } from '../steps/view.js';
import { CallFaults, FAULT_WORDS } from './call-faults.js';
import { planMemory, type MemoryPlan } from './memory-plan.js';
import { Replay } from './replay.js';
import { nestedParts, type PlacedLaunch } from './sections.js';
import type { Launch } from './tracer.js';

/** A fused program, and the stand-ins that each call replaces. */
export interface FusedProgram {
  readonly launches: readonly PlacedLaunch[];
  readonly parameters: readonly Block[];
  readonly results: readonly Block[];
}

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
  baseOffsets.set(FAULT_WORDS, BYTES.u32);
  return launches.map((launch) => withAlignment(launch, baseOffsets));
}

/** Equal for kernels that can share a program. */
export function programKey(kernel: Kernel): unknown {
  if (kernel.kind === 'raw') return kernel;
  const exact = (nodes: readonly Node[]): unknown[] =>
    nodes.map((node) => (node.op === 'const' ? { ...node, value: valueKey(node.value) } : node));
  if ('nodes' in kernel) return JSON.stringify({ ...kernel, nodes: exact(kernel.nodes) });
  const epilogue = 'epilogue' in kernel && { ...kernel.epilogue, nodes: exact(kernel.epilogue.nodes) };
  return JSON.stringify({ ...kernel, epilogue });
}

/** A fused program compiled for one alignment of its arguments, with its memory planned and its commands recorded. */
export class Executable {
  readonly plan: MemoryPlan;
  /** For each launch. */
  readonly runners: readonly (string | undefined)[];
  readonly #programs = new Map<unknown, Program>();
  readonly #replay: Replay;
  /** The slots' blocks in the last call. They are idle between calls, and taken again if nobody else has them. */
  readonly #slotBlocks: (Block | undefined)[];
  readonly #faults: CallFaults;

  /** It takes over `precompiled`, the program of each launch. */
  constructor(
    readonly fused: FusedProgram,
    byteOffsets: readonly number[],
    readonly launcher: Launcher,
    readonly pool: Pool,
    precompiled?: readonly Program[],
  ) {
    const { launches, parameters, results } = fused;
    const viewOf = new Map([...parameters, ...results].map((block, place) => [block, place]));
    const parts = nestedParts(launches);
    const faults = (this.#faults = new CallFaults(launcher.faults, launches, parts, viewOf));
    try {
      for (const program of precompiled ?? []) this.#programs.set(program, program);
      const programs = precompiled ?? alignedKernels(fused, byteOffsets).map((kernel) => this.#compile(kernel));
      this.runners = programs.map((program) => program.runner);
      this.plan = planMemory(
        launches,
        programs.map((program) => program.scratchBytes),
        new Set(results),
      );
      this.#replay = new Replay({ launches, programs, viewOf, plan: this.plan, faults, launcher }, parts);
    } catch (error) {
      for (const program of this.#programs.values()) program.dispose();
      throw error;
    }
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
    const { table, faults } = this.#faults;
    const firstWord = faults.length > 0 ? table.reserve(faults.length) : -1;
    this.#faults.follow(views, this.#replay.run(views, this.#slotBlocks, values, firstWord));
  }

  dispose(): void {
    this.#replay.dispose();
    for (const program of this.#programs.values()) program.dispose();
  }

  #compile(kernel: Kernel): Program {
    const key = programKey(kernel);
    return this.#programs.get(key) ?? this.#programs.set(key, this.launcher.compile(kernel)).get(key)!;
  }
}
