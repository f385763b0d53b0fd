import type { Backend, Program } from '../backend/contract.js';
import type { Bundle } from '../ir/bundle.js';
import { BYTES, type HostValue } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import { alignmentOf } from '../ir/form.js';
import { valueKey } from '../ir/host-value.js';
import type { Kernel } from '../ir/kernel.js';
import type { Node } from '../ir/node.js';
import type { Block } from '../memory/block.js';
import type { Pool } from '../memory/pool.js';
import { described, type Launcher } from '../steps/launcher.js';
import type { View } from '../steps/view.js';
import { inDispatches, type Dispatch } from './bundles.js';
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

/** A fused program for one alignment of its arguments, and the commands that run it. */
export interface AlignedProgram extends FusedProgram {
  readonly dispatches: readonly Dispatch[];
}

/** For parameters at these byte offsets. */
export function aligned(fused: FusedProgram, byteOffsets: readonly number[], backend: Backend): AlignedProgram {
  const baseOffsets = new Map(fused.parameters.map((block, place) => [block, byteOffsets[place]!]));
  baseOffsets.set(FAULT_WORDS, BYTES.u32);
  const all = fused.launches.map((launch) => ({ launch, kernel: described(withAlignment(launch, baseOffsets)) }));
  return { ...fused, ...inDispatches(all, backend) };
}

/** Equal for kernels that can share a program. */
export function programKey(kernel: Kernel | Bundle): unknown {
  if (kernel.kind === 'raw') return kernel;
  if (kernel.kind === 'bundle')
    return [...kernel.parts.map(programKey), ...kernel.buffers, ...kernel.places, ...kernel.memories].join();
  const exact = (nodes: readonly Node[]): unknown[] =>
    nodes.map((node) => (node.op === 'const' ? { ...node, value: valueKey(node.value) } : node));
  if ('nodes' in kernel) return JSON.stringify({ ...kernel, nodes: exact(kernel.nodes) });
  const epilogue = 'epilogue' in kernel && { ...kernel.epilogue, nodes: exact(kernel.epilogue.nodes) };
  return JSON.stringify({ ...kernel, epilogue });
}

/** The program of each dispatch. */
function compileDistinct(dispatches: readonly Dispatch[], launcher: Launcher): Program[] {
  const keys = dispatches.map(({ kernel }) => programKey(kernel));
  const distinct = new Map(keys.map((key, index) => [key, dispatches[index]!.kernel]));
  const made = launcher.compileAll([...distinct.values()]);
  const programs = new Map([...distinct.keys()].map((key, place) => [key, made[place]!]));
  return keys.map((key) => programs.get(key)!);
}

/** A fused program compiled for one alignment of its arguments, with its memory planned and its commands recorded. */
export class Executable {
  readonly plan: MemoryPlan;
  /** For each dispatch. */
  readonly runners: readonly (string | undefined)[];
  readonly #programs: ReadonlySet<Program>;
  readonly #replay: Replay;
  /** The slots' blocks in the last call. They are idle between calls, and taken again if nobody else has them. */
  readonly #slotBlocks: (Block | undefined)[];
  readonly #faults: CallFaults;

  /** It takes over `precompiled`, the program of each dispatch. */
  constructor(
    readonly fused: AlignedProgram,
    readonly launcher: Launcher,
    readonly pool: Pool,
    precompiled?: readonly Program[],
  ) {
    const { launches, dispatches, parameters, results } = fused;
    const viewOf = new Map([...parameters, ...results].map((block, place) => [block, place]));
    const parts = nestedParts(launches);
    const faults = (this.#faults = new CallFaults(launcher.faults, launches, parts, viewOf));
    const programs = precompiled ?? compileDistinct(dispatches, launcher);
    this.#programs = new Set(programs);
    try {
      this.runners = programs.map((program) => program.runner);
      this.plan = planMemory(
        fused,
        programs.map((program) => program.scratchBytes),
      );
      this.#replay = new Replay({ launches, dispatches, programs, viewOf, plan: this.plan, faults, launcher }, parts);
    } catch (error) {
      for (const program of this.#programs) program.dispose();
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
    for (const program of this.#programs) program.dispose();
  }
}
