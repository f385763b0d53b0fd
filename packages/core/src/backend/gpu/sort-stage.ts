/** Entries in a group's shared memory, and the stable merging of them. All positions are `u32`. */
import type { PassBuilder } from './builder.js';
import { integerRange } from './convert.js';
import type { IndexType } from './dialect.js';
import { upTo } from './geometry.js';
import { loadable, minOf } from './row-tiles.js';
import type { SortEntry } from './sort-entries.js';

/** Sorted entries. */
interface SortedRun {
  readonly start: string;
  readonly length: string;
}

/**
 * How many of the first `rank` entries of the merged runs come from `left`, which wins ties. `rank` is at most their
 * lengths together.
 */
function mergeSplit(
  builder: PassBuilder,
  keyAt: (position: string) => string,
  left: SortedRun,
  right: SortedRun,
  rank: string,
): string {
  const low = builder.variable('u32', `${rank} - ${minOf(builder, rank, right.length)}`);
  const high = builder.variable('u32', minOf(builder, rank, left.length));
  builder.block(`while (${low} < ${high})`, () => {
    const middle = builder.constant('u32', `(${low} + ${high}) >> 1u`);
    const [a, b] = [`${left.start} + ${middle}`, `${right.start} + ${rank} - 1u - ${middle}`].map((position) =>
      keyAt(builder.constant('u32', position)),
    );
    const rightFirst = builder.constant('bool', `${b} < ${a}`);
    builder.assign(high, builder.select(rightFirst, middle, high));
    builder.assign(low, builder.select(rightFirst, low, `(${middle} + 1u)`));
  });
  return low;
}

/** A merge looks at most this far past the entries of a thread. */
export function stageLength(groupSize: number, items: number): number {
  return (groupSize + 1) * items + 1;
}

/** Room for `items` entries a thread, both in shared memory and in each thread's own variables. */
export class SortStage {
  private readonly keys: string;
  private readonly places: string;
  private readonly held: readonly SortEntry[];
  /** Where this thread's own entries lie in shared memory. */
  readonly first: string;

  constructor(
    private readonly builder: PassBuilder,
    private readonly keyType: IndexType,
    private readonly items: number,
  ) {
    this.keys = builder.shared(keyType, stageLength(builder.groupSize, items));
    this.places = builder.shared('u32', stageLength(builder.groupSize, items));
    this.held = upTo(items).map(() => ({ key: builder.variable(keyType), place: builder.variable('u32') }));
    this.first = builder.constant('u32', `${builder.localId} * ${items}u`);
  }

  get(position: string): SortEntry {
    const { builder } = this;
    return { key: this.keyAt(position), place: builder.constant('u32', `${this.places}[${position}]`) };
  }

  /** Loads a tile into shared memory from `start` on. The rest gets entries that a stable sort leaves last. */
  fill(start: string, offsets: readonly string[], filled: string, load: (offset: string) => SortEntry): void {
    const { builder, keyType } = this;
    const greatest = builder.literal(keyType, integerRange(keyType)[1]);
    const entries = offsets.map((offset) => load(loadable(builder, offset, filled)));
    offsets.forEach((offset, item) => {
      const { key, place } = entries[item]!;
      this.copy(this.slot(`${start} + ${offset}`), {
        key: builder.select(`${offset} < ${filled}`, key, greatest),
        place,
      });
    });
  }

  /** Takes the thread's own entries, and sorts them by exchanges of neighbours, which keep equal keys in order. */
  sortOwn(): void {
    const { builder, held } = this;
    held.forEach((entry, item) => this.copy(entry, this.slot(`${this.first} + ${item}u`)));
    builder.for({ to: Math.ceil(this.items / 2) }, () => {
      for (const parity of [0, 1]) {
        for (let item = parity; item + 1 < this.items; item += 2) this.order(held[item]!, held[item + 1]!);
      }
    });
  }

  /** Takes the entries from `rank` on of the merged runs. Those past their end are junk. */
  merge(left: SortedRun, right: SortedRun, rank: string): void {
    const { builder } = this;
    const split = mergeSplit(builder, (position) => this.keyAt(position), left, right, rank);
    const cursor = (run: SortedRun, taken: string): { at: string; end: string; key: string } => {
      const at = builder.variable('u32', `${run.start} + ${taken}`);
      const end = builder.constant('u32', `${run.start} + ${run.length}`);
      return { at, end, key: builder.variable(this.keyType, this.keyAt(at)) };
    };
    const [a, b] = [cursor(left, split), cursor(right, `${rank} - ${split}`)];
    for (const entry of this.held) {
      const takesRight = builder.constant(
        'bool',
        `(${b.at} < ${b.end}) && ((${a.at} >= ${a.end}) || (${b.key} < ${a.key}))`,
      );
      const from = builder.constant('u32', builder.select(takesRight, b.at, a.at));
      this.copy(entry, { key: builder.select(takesRight, b.key, a.key), place: `${this.places}[${from}]` });
      const next = builder.constant('u32', `${from} + 1u`);
      const key = this.keyAt(next);
      builder.assign(a.at, builder.select(takesRight, a.at, next));
      builder.assign(a.key, builder.select(takesRight, a.key, key));
      builder.assign(b.at, builder.select(takesRight, next, b.at));
      builder.assign(b.key, builder.select(takesRight, key, b.key));
    }
  }

  /** Puts the entries that the thread has taken in its own part of shared memory. */
  publish(): void {
    this.held.forEach((entry, item) => this.copy(this.slot(`${this.first} + ${item}u`), entry));
  }

  private keyAt(position: string): string {
    return this.builder.constant(this.keyType, `${this.keys}[${position}]`);
  }

  private slot(position: string): SortEntry {
    return { key: `${this.keys}[${position}]`, place: `${this.places}[${position}]` };
  }

  private copy(target: SortEntry, source: SortEntry): void {
    this.builder.assign(target.key, source.key);
    this.builder.assign(target.place, source.place);
  }

  private order(a: SortEntry, b: SortEntry): void {
    const { builder } = this;
    const swaps = builder.constant('bool', `${b.key} < ${a.key}`);
    const pick = (first: SortEntry, second: SortEntry): SortEntry => ({
      key: builder.constant(this.keyType, builder.select(swaps, second.key, first.key)),
      place: builder.constant('u32', builder.select(swaps, second.place, first.place)),
    });
    const [lesser, greater] = [pick(a, b), pick(b, a)];
    this.copy(a, lesser);
    this.copy(b, greater);
  }
}
