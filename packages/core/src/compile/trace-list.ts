import type { Memory } from '../memory/memory.js';
import { Holder } from '../memory/weak-list.js';
import type { Trace } from './trace.js';

declare const console: { warn(message: string): void };

const MAX_TRACES = 64;
const TRACES_BEFORE_WARNING = 10;

/** A function apart, so that its closure does not keep the list from garbage collection. */
function disposerOf(traces: ReadonlySet<Trace>): () => void {
  return () => traces.forEach((trace) => trace.dispose());
}

/** One function's most recently used traces, each with whatever selects it. */
export class TraceList<Entry extends { readonly trace: Trace }> extends Holder {
  /** How many were ever added. */
  count = 0;
  /** The latest first. */
  readonly #entries: Entry[] = [];
  /** What garbage collection releases. Unlike the entries, they cannot reach the function and keep it alive. */
  readonly #traces = new Set<Trace>();
  readonly release = disposerOf(this.#traces);
  #lookups = 0;
  #warned = false;

  constructor(
    readonly name: string,
    memory: Memory,
  ) {
    super();
    memory.holders.add(this);
  }

  get latest(): Entry | undefined {
    return this.#entries[0];
  }

  find(serves: (entry: Entry) => boolean): Entry | undefined {
    const entries = this.#entries;
    this.#lookups++;
    const place = entries.findIndex(serves);
    if (place > 0) entries.unshift(...entries.splice(place, 1));
    return place < 0 ? undefined : entries[0];
  }

  /** `varies` says why the entry of the call before did not serve. */
  add(entry: Entry, varies: (earlier: Entry) => string, replaced?: Entry): Entry {
    const { latest } = this;
    const dropped = replaced ?? this.#entries[MAX_TRACES - 1];
    if (dropped) this.#forget(dropped);
    this.#entries.unshift(entry);
    this.#traces.add(entry.trace);
    const often = ++this.count > MAX_TRACES || (this.count >= TRACES_BEFORE_WARNING && 4 * this.count > this.#lookups);
    if (often && latest && !this.#warned) {
      this.#warned = true;
      console.warn(
        `custos: the compiled function ${this.name || '(anonymous)'} has been traced ${this.count} times in ` +
          `${this.#lookups} calls, which is slow. What varies is ${varies(latest)}. Pad to a few shapes, or leave ` +
          'the part that varies outside device.compile',
      );
    }
    return entry;
  }

  dispose(): void {
    while (this.latest) this.#forget(this.latest);
  }

  #forget(entry: Entry): void {
    this.#entries.splice(this.#entries.indexOf(entry), 1);
    this.#traces.delete(entry.trace);
    entry.trace.dispose();
  }
}
