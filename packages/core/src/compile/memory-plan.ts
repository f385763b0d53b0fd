/** Gives each temporary a slot, which others use before and after it. */
import { sameNumbers } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import type { AlignedProgram } from './executable.js';
import { livesOf } from './sections.js';
import type { Launch } from './tracer.js';

export interface Slot {
  bytes: number;
  readonly kind: string | undefined;
}

export interface MemoryPlan {
  readonly slots: readonly Slot[];
  readonly slotOf: ReadonlyMap<Block, number>;
  /** For each dispatch, the slot of its working memory, or -1. */
  readonly scratch: readonly number[];
}

/** The free slots, by the power of two that their size lies under. */
class FreeSlots {
  readonly slots: Slot[] = [];
  readonly #free: number[][] = Array.from({ length: 54 }, () => []);

  /** `reach` is by how many powers of two a slot may be larger than what takes it. */
  constructor(readonly reach: number) {}

  /** A free slot of about this size, else a larger one, else a smaller one made larger, else a new one. */
  take(bytes: number, kind?: string): number {
    const size = sizeRank(bytes);
    const reusable =
      kind === undefined
        ? (this.#free.find((list, rank) => rank >= size && rank <= size + this.reach && list.length > 0) ??
          this.#free.findLast((list, rank) => rank < size && list.length > 0))
        : undefined;
    const place = reusable?.pop() ?? this.slots.push({ bytes, kind }) - 1;
    this.slots[place]!.bytes = Math.max(this.slots[place]!.bytes, bytes);
    return place;
  }

  give(place: number): void {
    const { bytes, kind } = this.slots[place]!;
    if (kind === undefined) this.#free[sizeRank(bytes)]!.push(place);
  }
}

function sizeRank(bytes: number): number {
  return Math.ceil(Math.log2(bytes || 1));
}

/** Whether a map can write `target` over `source`: each position reads only the element that it then writes. */
function fitsInPlace({ kernel, places }: Launch, source: Block, target: Block): boolean {
  if (kernel.kind !== 'map' || source.bytes !== target.bytes || source.kind !== target.kind) return false;
  const written = places.findIndex(({ block }) => block === target);
  const { dtype, strides } = kernel.operands[written]!;
  const gathered = kernel.nodes.flatMap((node) => (node.op === 'gather' ? [node.operand] : []));
  return places.every(({ block, offset, dynamic }, operand) => {
    if (block !== source && block !== target) return true;
    const own = kernel.operands[operand]!;
    const alike = own.dtype === dtype && offset === places[written]!.offset && sameNumbers(own.strides, strides);
    return alike && !dynamic && !gathered.includes(operand) && own.written === (block === target);
  });
}

export function plannedBytes({ slots }: MemoryPlan): number {
  return slots.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** A small temporary in a large slot costs nothing if it is brief, and a whole slot if it is not. So both ways are tried. */
export function planMemory(
  { launches, dispatches, results }: AlignedProgram,
  scratchBytes: readonly number[],
): MemoryPlan {
  // Time counts dispatches, since the launches of a bundle all run at once.
  const dispatchOf = dispatches.flatMap(({ start, end }, index) => Array<number>(end - start).fill(index));
  const timeOf = (launch: number): number =>
    (dispatchOf[Math.ceil(launch)] ?? dispatches.length) + launch - Math.ceil(launch);
  const [born, dying] = [new Map<number, Block[]>(), new Map<number, Block[]>()];
  const lives = livesOf(launches);
  for (const result of results) lives.delete(result);
  for (const [block, life] of lives) {
    const [first, last] = [timeOf(life.first), timeOf(life.last)];
    (born.get(first) ?? born.set(first, []).get(first)!).push(block);
    (dying.get(last) ?? dying.set(last, []).get(last)!).push(block);
  }
  const planWith = (free: FreeSlots): MemoryPlan => {
    const slotOf = new Map<Block, number>();
    const scratch = dispatches.map(({ start, end }, index) => {
      for (const block of dying.get(index - 0.5) ?? []) free.give(slotOf.get(block)!);
      for (const block of born.get(index - 0.5) ?? []) slotOf.set(block, free.take(block.bytes, block.kind));
      const ending = new Set(dying.get(index));
      const overwritable = end - start > 1 ? [] : [...ending].filter((block) => slotOf.has(block));
      for (const block of born.get(index) ?? []) {
        const source = overwritable.find((each) => ending.has(each) && fitsInPlace(launches[start]!, each, block));
        if (source) ending.delete(source);
        slotOf.set(block, source ? slotOf.get(source)! : free.take(block.bytes, block.kind));
      }
      const working = scratchBytes[index]! > 0 ? free.take(scratchBytes[index]!) : -1;
      if (working >= 0) free.give(working);
      for (const block of ending) free.give(slotOf.get(block)!);
      return working;
    });
    return { slots: free.slots, slotOf, scratch };
  };
  const [sharing, apart] = [planWith(new FreeSlots(Infinity)), planWith(new FreeSlots(0))];
  return plannedBytes(apart) < plannedBytes(sharing) ? apart : sharing;
}
