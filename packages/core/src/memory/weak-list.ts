/** Lists that do not keep their items alive, and report those that garbage collection has taken. */
import { host } from '#host';
import { afterThisTurn } from '../backend/globals.js';
import type { Heap } from '../host/host.js';

let rollCall: Watchable[] | null = null;

/** What a `WeakList` can hold. */
export class Watchable {
  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): unknown {
    return rollCall?.push(this) ?? this;
  }
}

/** Holds memory of a device that is no buffer's. */
export abstract class Holder extends Watchable {
  /** Called when the holder has been collected, so it must not refer to it. */
  abstract readonly release: () => void;
}

export interface WeakList<Item> {
  add(item: Item): void;
  delete(item: Item): void;
  /** Reports the items that are gone, where that can be known without waiting. */
  sweep(): void;
  items(): Item[];
}

/** Each item has a record, which outlasts it and so must not refer to it. */
export interface Records<Item, Record> {
  of(item: Item): Record;
  gone(record: Record): void;
}

function membersOf<Item extends Watchable>(heap: Heap, set: WeakSet<Item>): Item[] {
  const members = (rollCall = []);
  try {
    heap.visit(set);
  } finally {
    rollCall = null;
  }
  return members;
}

/**
 * A finalizer runs only between turns, a `WeakRef` holds its target until then, and both keep it through a collection
 * of the young objects. A `WeakSet` does none of that.
 */
class ListInHeap<Item extends Watchable, Record> implements WeakList<Item> {
  readonly #items = new WeakSet<Item>();
  readonly #records = new Set<Record>();

  constructor(
    readonly heap: Heap,
    readonly records: Records<Item, Record>,
  ) {}

  add(item: Item): void {
    this.#items.add(item);
    this.#records.add(this.records.of(item));
  }

  delete(item: Item): void {
    this.#items.delete(item);
    this.#records.delete(this.records.of(item));
  }

  sweep(): void {
    if (this.#records.size > 0) this.items();
  }

  items(): Item[] {
    const items = membersOf(this.heap, this.#items);
    if (items.length === this.#records.size) return items;
    const present = new Set(items.map((item) => this.records.of(item)));
    for (const record of [...this.#records]) {
      if (!present.has(record) && this.#records.delete(record)) this.records.gone(record);
    }
    // What is gone may have taken others with it.
    return items.filter((item) => this.#items.has(item));
  }
}

/** One for all lists: in V8 11, a registry that is collected with callbacks pending stops all others for good. */
export const finalizers = new FinalizationRegistry<() => void>((finalize) => finalize());

/** Nothing can be finalized within a turn, so items are held until it ends. Those deleted by then cost little. */
class ListWithFinalizers<Item extends Watchable, Record extends object> implements WeakList<Item> {
  readonly #recent = new Set<Item>();
  readonly #older = new Map<Record, WeakRef<Item>>();
  #scheduled = false;

  constructor(readonly records: Records<Item, Record>) {}

  add(item: Item): void {
    this.#recent.add(item);
    if (!this.#scheduled) afterThisTurn(() => this.#letGo());
    this.#scheduled = true;
  }

  delete(item: Item): void {
    if (!this.#recent.delete(item)) this.#forget(this.records.of(item));
  }

  sweep(): void {}

  items(): Item[] {
    return [...this.#older.values()].flatMap((older) => older.deref() ?? []).concat([...this.#recent]);
  }

  #letGo(): void {
    for (const item of this.#recent) {
      const record = this.records.of(item);
      this.#older.set(record, new WeakRef(item));
      finalizers.register(item, () => this.#forget(record) && this.records.gone(record), record);
    }
    this.#recent.clear();
    this.#scheduled = false;
  }

  #forget(record: Record): boolean {
    finalizers.unregister(record);
    return this.#older.delete(record);
  }
}

let trusted: Heap | null | undefined;

/** A host that only imitates Node may show no members, which would read as all of them being gone. */
export function trustedHeap(): Heap | null {
  if (trusted === undefined) {
    const probes = Array.from({ length: 128 }, () => new Watchable());
    trusted = host.heap && membersOf(host.heap, new WeakSet(probes)).length === probes.length ? host.heap : null;
  }
  return trusted;
}

export function weakList<Item extends Watchable, Record extends object>(
  records: Records<Item, Record>,
): WeakList<Item> {
  const heap = trustedHeap();
  return heap ? new ListInHeap(heap, records) : new ListWithFinalizers(records);
}

/** Whether this host lets a device collect buffers without waiting for the event loop, as Node does. */
export function collectsWithinTurn(): boolean {
  return trustedHeap() !== null;
}
