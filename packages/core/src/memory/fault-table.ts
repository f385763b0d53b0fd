import type { Backend, Outcome } from '../backend/contract.js';
import { whenYielding } from '../backend/globals.js';
import type { Ptr } from '../backend/ptr.js';
import { BYTES } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { FAULTS, type Fault } from '../ir/node.js';
import { Bits } from './bits.js';
import type { Block } from './block.js';
import { errorOf, Page, Suspicion, type Cause, type Failure, type PageKeeper } from './suspicion.js';

/** The table is read and cleared once in this many checks. */
const LEAST_WORDS = 2048;
/** More are not remembered for `sync`, which rejects only once anyway. */
const MAX_UNREPORTED = 4096;

/** One device's fault words. Each check that is launched gets the next, and a bit of the open page. */
export class FaultTable implements PageKeeper {
  /** Allocated by the first `reserve`. */
  ptr: Ptr | null = null;
  readonly unreported = new Set<Failure>();
  #page = new Page(this);
  /** For each word, the place of its check's fault in `FAULTS`. */
  #faults = new Uint8Array(0);
  /** The open page's words. */
  #start = 0;
  #end = 0;
  /** Whether words past the end may have been set. */
  #dirty = false;
  #settled: Promise<void> = Promise.resolve();
  /** Reads of the table that no user asked for. A failure of the device that they met is due to the next that does. */
  #unseen: Promise<unknown> | null = null;
  /** What the values that went to other ranks rest on, until it is watched. */
  #sent: Suspicion | null = null;
  readonly #watchSoon = whenYielding(() => void this.watchSent());

  constructor(readonly backend: Backend) {}

  /** Gives the first of `count` words that are 0, for the next launch. `commit` follows that launch. */
  reserve(count: number): number {
    if (this.#dirty || this.#start + this.#page.size + count > this.#faults.length) this.#renew(count);
    this.#dirty = true;
    return this.#start + this.#page.size;
  }

  /**
   * Gives the bit of the launch's first check, or -1 if all are known to have passed. Where the outcome can be seen at
   * once, a fault is thrown here, after `spoil` has got that bit to follow.
   */
  commit(faults: readonly Fault[], outcome: Outcome, spoil?: (bit: number) => void): number {
    const bit = this.#page.size;
    const first = this.#start + bit;
    const seen = outcome === true ? null : this.backend.peek?.(this.ptr!, first * BYTES.u32, faults.length * BYTES.u32);
    if (seen?.some(Boolean)) this.#fail(faults, seen, spoil);
    this.#dirty = false;
    if (seen !== undefined) return -1;
    for (let i = 0; i < faults.length; i++) this.#faults[first + i] = FAULTS.indexOf(faults[i]!);
    this.#page.size += faults.length;
    this.#end = first + faults.length;
    return bit;
  }

  /** Some of the checks just committed: `checks` count from `bit`. */
  suspect(bit: number, checks: readonly number[]): Suspicion {
    return new Suspicion(this.#page, Bits.of(bit, checks));
  }

  /** `known`, and the checks that the block rests on. It is the block's own set where `known` adds nothing to that. */
  including(known: Suspicion | null, { memory }: Block): Suspicion | null {
    const own = memory.suspicion;
    if (own === null || own === known) return known;
    if (own.cleared) {
      memory.suspicion = null;
      return known;
    }
    if (known === null) return own;
    const apart = known.page !== own.page;
    const a = apart ? this.#page.enter(known) : known;
    const b = apart ? this.#page.enter(own) : own;
    return b.mask.includes(a.mask) ? b : a.mask.includes(b.mask) ? a : new Suspicion(a.page, a.mask.union(b.mask));
  }

  /** Notes that `bytes` of the block were overwritten with what rests on `suspicion`. */
  written({ memory }: Block, bytes: number, suspicion: Suspicion | null): void {
    memory.suspicion = bytes >= memory.usedBytes ? suspicion : this.including(suspicion, memory);
  }

  /** Notes that a collective has taken the block's values to other ranks. */
  sent(block: Block): void {
    this.#sent = this.including(this.#sent, block);
    if (this.#sent) this.#watchSoon();
  }

  /** No read of those ranks can show a fault of this one. So this is left to reject unhandled, which ends the job. */
  async watchSent(): Promise<void> {
    const sent = this.#sent;
    this.#sent = null;
    await sent?.page.outcome();
    const fault = sent?.failures().find(({ cause }) => typeof cause === 'string');
    if (!fault) return;
    const cause = errorOf(fault.cause);
    throw new CustosError(`This rank sent wrong values to the others, since ${cause.message}`, { cause });
  }

  /** `read`, which has just been called, unless the block rests on a failed check. */
  guard<T>(block: Block, read: Promise<T>): Promise<T> {
    const suspicion = this.including(null, block);
    if (suspicion === null && this.#unseen === null) return read;
    return Promise.all([read, suspicion?.verdict(), this.#takeUnseen()]).then(([value]) => value);
  }

  /** Waits for the device, and rejects if a check has failed since the last call and no read has reported it. */
  async sync(): Promise<void> {
    await Promise.all([this.backend.sync(), this.seal(), this.#settled, this.#takeUnseen()]);
    const [first] = this.unreported;
    this.unreported.clear();
    if (first) throw errorOf(first.cause);
  }

  /** Gives the read of the page's words, if it has any. */
  seal(): Promise<unknown> | undefined {
    const page = this.#page;
    if (page.size === 0) return undefined;
    const faults = this.#faults.slice(this.#start, this.#end);
    const words = faults.length > 0 ? this.#readWords() : undefined;
    this.#settled = page.settled = this.#settle(page, faults, words, this.#settled);
    this.#page = new Page(this);
    this.#start = this.#end;
    return words;
  }

  /** Ends the open page with checks whose words are known, and which count as reported. */
  #fail(faults: readonly Fault[], words: Uint8Array, spoil: ((bit: number) => void) | undefined): never {
    const page = this.#page;
    const first = page.size;
    const failures = faults
      .map((cause, place): Failure => ({ bit: first + place, cause, origin: null }))
      .filter((_, place) => words.subarray(place * BYTES.u32, (place + 1) * BYTES.u32).some(Boolean));
    page.size += faults.length;
    spoil?.(first);
    this.#page = new Page(this);
    page.settled = page.settle(failures);
    throw errorOf(failures[0]!.cause);
  }

  async #readWords(): Promise<Uint32Array> {
    const [start, end] = [this.#start * BYTES.u32, this.#end * BYTES.u32];
    return new Uint32Array(await this.backend.read(this.ptr!, start, end - start));
  }

  async #settle(
    page: Page,
    faults: Uint8Array,
    reading: Promise<Uint32Array> | undefined,
    earlier: Promise<void>,
  ): Promise<void> {
    const failures: Failure[] = [];
    const fail = (bit: number, cause: Cause): Failure => failures[failures.push({ bit, cause, origin: null }) - 1]!;
    try {
      (await reading)?.forEach((word, place) => {
        if (word === 0) return;
        const failure = fail(place, FAULTS[faults[place]!]!);
        if (this.unreported.size < MAX_UNREPORTED) this.unreported.add(failure);
      });
    } catch (error) {
      faults.forEach((_, bit) => fail(bit, error as Error));
    }
    await earlier;
    await page.settle(failures);
  }

  #takeUnseen(): Promise<unknown> | null {
    const unseen = this.#unseen;
    this.#unseen = null;
    return unseen;
  }

  #renew(count: number): void {
    const reading = this.seal();
    if (reading) {
      this.#unseen = Promise.all([this.#unseen, reading]).then(() => undefined);
      this.#unseen.catch(() => undefined);
    }
    if (count > this.#faults.length) {
      const words = Math.max(LEAST_WORDS, 4 * count);
      const larger = this.backend.alloc(words * BYTES.u32);
      if (this.ptr) this.backend.free(this.ptr);
      this.ptr = larger;
      this.#faults = new Uint8Array(words);
    }
    this.#dirty = true;
    this.backend.write(this.ptr!, 0, new Uint8Array(this.#faults.length * BYTES.u32));
    this.#start = this.#end = 0;
  }
}
