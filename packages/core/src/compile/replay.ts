/** Sends an executable's commands to the backend: a recording for each straight run, and loops around those. */
import type { Program, RecordedCommand, Recording } from '../backend/contract.js';
import { AllocFlag, type Ptr } from '../backend/ptr.js';
import { CommandList, Hazards } from '../backend/recording.js';
import { BYTES, type HostValue } from '../ir/dtype.js';
import { trafficOf } from '../ir/footprint.js';
import { toHostValue } from '../ir/host-value.js';
import { hasEffects, type CollectiveKernel } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { DynamicOffset } from '../steps/dynamic-offset.js';
import type { Launcher } from '../steps/launcher.js';
import type { View } from '../steps/view.js';
import type { Dispatch } from './bundles.js';
import { FAULT_WORDS, type CallFaults } from './call-faults.js';
import type { MemoryPlan } from './memory-plan.js';
import { runsOf, type Part, type PlacedLaunch, type Range } from './sections.js';
import type { TracedScalar } from './tracer.js';

/** Passes of a short loop are recorded together, up to this many commands, to share the cost of a replay. */
const COMMANDS_TOGETHER = 64;

/** Fills a varying binding until the first call. */
const UNBOUND: Ptr = { len: 0, dtype: 'u8', flag: AllocFlag.Num };

/** What commands are made from. */
export interface Layout {
  readonly launches: readonly PlacedLaunch[];
  readonly dispatches: readonly Dispatch[];
  /** For each dispatch. */
  readonly programs: readonly Program[];
  /** The place of each parameter and result among a call's views. The slots are numbered on from there. */
  readonly viewOf: ReadonlyMap<Block, number>;
  readonly plan: MemoryPlan;
  readonly faults: CallFaults;
  readonly launcher: Launcher;
}

/** A binding that differs between calls. `source` counts through the views and then the slots; it is -1 for a closed-over block. */
interface VaryingBinding {
  readonly binding: number;
  readonly source: number;
  /** The scalar program's slot for its further byte offset, or -1. */
  readonly perCall: number;
}

/** A binding that differs between passes. */
interface MovingBinding {
  readonly binding: number;
  readonly perPass: readonly number[];
  /** In the first pass of the call at hand. */
  byteOffset: number;
}

/** How many dispatches begin before a launch. */
function indexOfDispatch(dispatches: readonly Dispatch[], launch: number): number {
  let [low, high] = [0, dispatches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (dispatches[middle]!.start < launch) low = middle + 1;
    else high = middle;
  }
  return low;
}

interface Runnable {
  /** `passes` has the pass of each loop around it. True if every check is known to have passed. */
  run(passes: number[]): boolean;
}

/** The commands of one recording: a straight run of launches, for one pass or for several in a row. */
class CommandBatch implements Runnable {
  readonly #launcher: Launcher;
  readonly #commands: RecordedCommand[] = [];
  /** For each command. */
  readonly #dispatches: Dispatch[] = [];
  readonly #launches: readonly PlacedLaunch[];
  readonly #recording: Recording | undefined;
  /** The same commands, for a backend that cannot record, for a single kernel and for a profile. */
  #list: CommandList | undefined;
  readonly #bindings: Ptr[] = [];
  readonly #byteOffsets: number[] = [];
  readonly #varying: VaryingBinding[] = [];
  readonly #moving: MovingBinding[] = [];
  readonly #scalars: HostValue[] = [];
  readonly #varyingScalars: (TracedScalar & { readonly place: number })[] = [];
  /** The binding of the fault words, or -1. */
  #faultBinding = -1;
  /** Its one command, where that is a collective which the host carries out. */
  readonly #transfer: CollectiveKernel | undefined;
  readonly #announce: (() => void) | undefined;

  constructor(layout: Layout, range: Range, passes: number) {
    this.#launcher = layout.launcher;
    this.#launches = layout.launches;
    this.#describe(layout, range, passes);
    const { peers } = layout.launcher;
    const collectives = this.#dispatches.flatMap(({ kernel }) => (kernel.kind === 'collective' ? [kernel] : []));
    if (peers && 'run' in peers) this.#transfer = collectives[0];
    else if (collectives.length > 0) this.#announce = peers!.announcer(collectives);
    // Otherwise an earlier run may have set some of the words.
    const isWholeCall =
      range.end - range.start === layout.launches.length && layout.launches[0]!.section.loops.length === 0;
    const faults =
      isWholeCall && this.#faultBinding >= 0
        ? { binding: this.#faultBinding, count: layout.faults.faults.length }
        : undefined;
    this.#recording = this.#commands.length > 1 ? layout.launcher.backend.record?.(this.#commands, faults) : undefined;
  }

  bind(
    views: readonly View[],
    slots: readonly (Block | undefined)[],
    values: readonly HostValue[],
    firstWord: number,
  ): void {
    for (const { place, op, slot, dtype } of this.#varyingScalars)
      this.#scalars[place] = toHostValue(op, values[slot]!, dtype);
    for (const { binding, source, perCall } of this.#varying) {
      const view = source >= 0 && source < views.length ? views[source] : undefined;
      if (source >= 0) this.#bindings[binding] = (view?.block ?? slots[source - views.length]!).ptr!;
      this.#byteOffsets[binding] = (view?.byteOffset ?? 0) + (perCall < 0 ? 0 : (values[perCall] as number));
    }
    for (const moving of this.#moving) moving.byteOffset = this.#byteOffsets[moving.binding]!;
    if (this.#faultBinding < 0) return;
    this.#byteOffsets[this.#faultBinding] = firstWord * BYTES.u32;
    this.#bindings[this.#faultBinding] = this.#launcher.faults.ptr!;
  }

  run(passes: number[]): boolean {
    for (const { binding, perPass, byteOffset } of this.#moving) {
      let moved = byteOffset;
      for (let depth = 0; depth < perPass.length; depth++) moved += perPass[depth]! * passes[depth]!;
      this.#byteOffsets[binding] = moved;
    }
    const launcher = this.#launcher;
    launcher.launches += this.#commands.length;
    this.#announce?.();
    if (this.#recording && launcher.profile === null)
      return this.#recording.replay(this.#bindings, this.#byteOffsets, this.#scalars) === true;
    const list = (this.#list ??= this.#newList()).bind(this.#bindings, this.#byteOffsets, this.#scalars);
    if (this.#transfer) {
      launcher.transfer(this.#transfer, list[0]!);
      return true;
    }
    if (launcher.profile === null) return launcher.backend.submit(list) === true;
    this.#dispatches.forEach(({ start, end }, place) => {
      const own = this.#launches.slice(start, end);
      const bytes = own.reduce((sum, { kernel }) => sum + trafficOf(kernel), 0);
      launcher.submitTimed(own.map(({ name }) => name).join(' + '), bytes, list[place]!);
    });
    return false;
  }

  dispose(): void {
    this.#recording?.dispose();
  }

  #describe(
    { launches, dispatches, programs, viewOf, plan, faults, launcher }: Layout,
    { start, end }: Range,
    passes: number,
  ): void {
    const bindings = new Map<number | Block, Map<string | undefined, number>>();
    const bindingOf = (memory: number | Block, dynamic: DynamicOffset | null = null): number => {
      const known = bindings.get(memory) ?? bindings.set(memory, new Map()).get(memory)!;
      if (!known.has(dynamic?.key)) {
        const binding = this.#byteOffsets.push(0) - 1;
        known.set(dynamic?.key, binding);
        const source = typeof memory === 'number' ? memory : -1;
        this.#bindings.push((typeof memory === 'number' ? null : memory.ptr) ?? UNBOUND);
        if (memory === FAULT_WORDS) this.#faultBinding = binding;
        if (source >= 0 || dynamic) this.#varying.push({ binding, source, perCall: dynamic?.perCall?.slot ?? -1 });
        if (dynamic?.perPass.length) this.#moving.push({ binding, perPass: dynamic.perPass, byteOffset: 0 });
      }
      return known.get(dynamic?.key)!;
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
    const sourceOf = (block: Block): number | Block =>
      plan.slotOf.has(block) ? viewOf.size + plan.slotOf.get(block)! : (viewOf.get(block) ?? block);

    const memoryOf = (block: Block): unknown => plan.slotOf.get(block) ?? block.memory;
    const own = launches.slice(start, end);
    const changed = new Set(
      own.flatMap(({ kernel, places }) =>
        places.flatMap(({ block }, operand) => (kernel.operands[operand]!.written ? [memoryOf(block)] : [])),
      ),
    );
    // Such a kernel can reach memory that no operand names, such as a surface.
    const anyEffects = own.some(({ kernel }) => hasEffects(kernel));
    const first = indexOfDispatch(dispatches, start);
    const count = indexOfDispatch(dispatches, end) - first;
    const hazards = new Hazards();
    for (let step = 0; step < passes * count; step++) {
      const [pass, index] = [Math.floor(step / count), first + (step % count)];
      const dispatch = dispatches[index]!;
      // On the device, a finish has only kept the transfer's memory from other uses.
      if ('phase' in dispatch.kernel && dispatch.kernel.phase === 'finish' && !('run' in launcher.peers!)) continue;
      const place = this.#dispatches.push(dispatch) - 1;
      const scratch = plan.scratch[index]!;
      const touched: { memory: unknown; written: boolean }[] = scratch < 0 ? [] : [{ memory: scratch, written: true }];
      const [buffers, offsets, scalars, steady] = [[] as number[], [] as number[], [] as number[], [] as boolean[]];
      for (let launch = dispatch.start; launch < dispatch.end; launch++) {
        const { kernel, places, section, scalars: values } = launches[launch]!;
        places.forEach(({ block, offset, dynamic }, operand) => {
          const { dtype, written } = kernel.operands[operand]!;
          touched.push({ memory: memoryOf(block), written });
          buffers.push(bindingOf(sourceOf(block), dynamic));
          offsets.push(offset + (pass * (dynamic?.perPass[section.loops.length - 1] ?? 0)) / BYTES[dtype]);
          steady.push(!anyEffects && !plan.slotOf.has(block) && !changed.has(block.memory));
        });
        if (hasEffects(kernel)) touched.push({ memory: 'effects', written: true });
        scalars.push(...values.map(placeOf));
        const firstWord = faults.firstWordOf(launch);
        if (firstWord < 0) continue;
        buffers.push(bindingOf(FAULT_WORDS));
        offsets.push(firstWord);
        steady.push(false);
        if (section.loops.length > 0) touched.push({ memory: FAULT_WORDS.memory, written: true });
      }
      this.#commands.push({
        program: programs[index]!,
        buffers,
        offsets,
        scalars,
        scratch: scratch < 0 ? -1 : bindingOf(viewOf.size + scratch),
        after: hazards.after(place, touched),
        steady,
      });
    }
  }

  #newList(): CommandList {
    return new CommandList(this.#commands, (_, place) => this.#dispatches[place]!.kernel.operands);
  }
}

function runParts(parts: readonly Runnable[], passes: number[]): boolean {
  let passed = true;
  for (let i = 0; i < parts.length; i++) if (!parts[i]!.run(passes)) passed = false;
  return passed;
}

/** Passes `start` up to `end` of the loop within `depth` others. One run of `body` does `step` of them. */
class Passes implements Runnable {
  constructor(
    readonly body: readonly Runnable[],
    readonly depth: number,
    readonly start: number,
    readonly end: number,
    readonly step: number,
  ) {}

  run(passes: number[]): boolean {
    let passed = true;
    for (let pass = this.start; pass < this.end; pass += this.step) {
      passes[this.depth] = pass;
      if (!runParts(this.body, passes)) passed = false;
    }
    return passed;
  }
}

export class Replay {
  readonly #batches: CommandBatch[] = [];
  readonly #parts: readonly Runnable[];
  readonly #passes: number[] = [];

  constructor(
    readonly layout: Layout,
    parts: readonly Part[],
  ) {
    try {
      this.#parts = this.#runnablesOf(parts, 0);
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  /** True if every check is known to have passed. A number that does not fit is refused before anything runs. */
  run(
    views: readonly View[],
    slots: readonly (Block | undefined)[],
    values: readonly HostValue[],
    firstWord: number,
  ): boolean {
    for (const batch of this.#batches) batch.bind(views, slots, values, firstWord);
    try {
      return runParts(this.#parts, this.#passes);
    } catch (error) {
      const { peers } = this.layout.launcher;
      if (peers && 'run' in peers) peers.abandon();
      throw error;
    }
  }

  dispose(): void {
    for (const batch of this.#batches) batch.dispose();
  }

  #runnablesOf(parts: readonly Part[], depth: number): Runnable[] {
    return parts.flatMap((part): Runnable | Runnable[] => {
      const { count, body, start, end } = part;
      if (!body) return this.#straightRuns(part).map((range) => this.#batchOf(range, 1));
      if (body.some((inner) => inner.body) || this.#straightRuns(part).length > 1 || this.#isOnHost(start))
        return new Passes(this.#runnablesOf(body, depth + 1), depth, 0, count, 1);
      const together = Math.min(count, Math.ceil(COMMANDS_TOGETHER / (end - start)));
      const rest = count % together;
      const most = new Passes([this.#batchOf(part, together)], depth, 0, count - rest, together);
      return rest === 0 ? most : [most, new Passes([this.#batchOf(part, rest)], depth, count - rest, count, rest)];
    });
  }

  #isOnHost(index: number): boolean {
    const { launches, launcher } = this.layout;
    return launches[index]!.kernel.kind === 'collective' && 'run' in launcher.peers!;
  }

  /** What the host carries out stands alone. */
  #straightRuns({ start, end }: Range): Range[] {
    const keys = Array.from({ length: end - start }, (_, i) => (this.#isOnHost(start + i) ? i : -1));
    return runsOf(keys, start);
  }

  #batchOf(range: Range, passes: number): CommandBatch {
    return this.#batches[this.#batches.push(new CommandBatch(this.layout, range, passes)) - 1]!;
  }
}
