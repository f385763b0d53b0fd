import { BYTES, type DType } from '../ir/dtype.js';
import type { Block, BlockSource } from './block.js';

/** A buffer's place in its device's count, and its length in elements. */
export interface Ident {
  readonly idx: number;
  readonly len: number;
}

/** A live buffer, as a cache knows it. */
export interface CacheEntry {
  readonly ident: Ident;
  readonly block: Block;
}

/**
 * Decides which block each new buffer gets. Slots come in numbered sets: set 0 serves code outside loops, and each
 * running loop has one for each pass that lives. A task has one for what it retrieves by hand.
 */
export interface CacheAble {
  /**
   * A block of at least `ident.len` elements, held once for the caller, that no live buffer uses. The exception is
   * `byHand`, which is `device.retrieve`: it may give the block of an earlier call by hand with the same arguments.
   */
  retrieve(ident: Ident, dtype: DType, set: number, byHand: boolean): Block;
  /** Registers a buffer that now owns its memory. `retrieve` must not give its block out again while it lives. */
  addToCache(entry: CacheEntry): void;
  /** The registered buffers with this ident. */
  getExistingBuf(ident: Ident): readonly CacheEntry[];
  remove(entry: CacheEntry): void;
  /** Lets go of the blocks of one set, whose loop or task has ended; or, with no set, of all that no buffer uses. */
  release(set?: number): void;
}

/** Takes every block straight from the source, and remembers none. It serves `Stack` and `realloc`. */
export class NoCache implements CacheAble {
  readonly #owned = new Map<number, Set<CacheEntry>>();

  constructor(protected readonly blocks: BlockSource) {}

  retrieve(ident: Ident, dtype: DType, _set: number, _byHand: boolean): Block {
    return this.blocks.take(ident.len * BYTES[dtype]);
  }

  addToCache(entry: CacheEntry): void {
    const { idx } = entry.ident;
    this.#owned.set(idx, (this.#owned.get(idx) ?? new Set<CacheEntry>()).add(entry));
  }

  getExistingBuf({ idx, len }: Ident): readonly CacheEntry[] {
    return [...(this.#owned.get(idx) ?? [])].filter((entry) => entry.ident.len === len);
  }

  remove(entry: CacheEntry): void {
    const entries = this.#owned.get(entry.ident.idx);
    if (entries?.delete(entry) && entries.size === 0) this.#owned.delete(entry.ident.idx);
  }

  release(_set?: number): void {}
}

interface CacheSlot {
  readonly len: number;
  readonly dtype: DType;
  readonly block: Block;
}

interface SlotSet {
  /** The count at the set's first slot. */
  readonly base: number;
  readonly slots: (CacheSlot | undefined)[];
  /** By count, oldest first. The cache holds these blocks, which is what keeps their contents. */
  readonly byHand: Map<number, CacheSlot[]>;
}

const MAX_SLOTS = 1 << 16;
const MAX_COUNTS_BY_HAND = 256;
const MAX_FORMS_BY_HAND = 4;

/**
 * Gives each result of a loop the block that the same place had two passes before. Between those passes the block is
 * idle, and other work may take it: the slot then takes another, so caching never costs memory.
 */
export class Cache extends NoCache {
  readonly #sets: (SlotSet | undefined)[] = [];
  readonly #retrievedByHand = new Map<Block, CacheSlot[]>();

  override retrieve(ident: Ident, dtype: DType, set: number, byHand: boolean): Block {
    const { idx, len } = ident;
    const slotSet = (this.#sets[set] ??= { base: idx, slots: [], byHand: new Map() });
    if (byHand) return this.#retrieveByHand(slotSet.byHand, ident, dtype).hold();
    const place = idx - slotSet.base;
    if (set === 0 || place < 0 || place >= MAX_SLOTS) return this.blocks.take(len * BYTES[dtype]);
    const slot = slotSet.slots[place];
    if (slot !== undefined && slot.len === len && slot.dtype === dtype && this.blocks.reclaim(slot.block)) {
      return slot.block;
    }
    const block = this.blocks.take(len * BYTES[dtype]);
    slotSet.slots[place] = { len, dtype, block };
    return block;
  }

  override addToCache(entry: CacheEntry): void {
    this.#forget(entry.block);
    super.addToCache(entry);
  }

  override release(set?: number): void {
    const sets = set === undefined ? this.#sets : [this.#sets[set]];
    for (const slotSet of sets) {
      for (const { block } of [...(slotSet?.byHand.values() ?? [])].flat()) {
        if (set !== undefined || block.holds === 1) this.#forget(block);
      }
    }
    if (set !== undefined) this.#sets[set] = undefined;
  }

  #retrieveByHand(byHand: Map<number, CacheSlot[]>, { idx, len }: Ident, dtype: DType): Block {
    const slots = byHand.get(idx) ?? [];
    const known = slots.find((slot) => slot.len === len && slot.dtype === dtype);
    if (known) return known.block;
    const block = this.blocks.take(len * BYTES[dtype]);
    byHand.set(idx, slots);
    this.#retrievedByHand.set(block, slots);
    if (slots.push({ len, dtype, block }) > MAX_FORMS_BY_HAND) this.#forget(slots[0]!.block);
    if (byHand.size > MAX_COUNTS_BY_HAND) {
      const [oldest, evicted] = byHand.entries().next().value!;
      byHand.delete(oldest);
      for (const slot of [...evicted]) this.#forget(slot.block);
    }
    return block;
  }

  #forget(block: Block): void {
    const slots = this.#retrievedByHand.get(block);
    if (!slots) return;
    this.#retrievedByHand.delete(block);
    const place = slots.findIndex((slot) => slot.block === block);
    slots.splice(place, 1);
    block.release();
  }
}
