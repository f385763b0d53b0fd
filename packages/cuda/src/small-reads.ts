/**
 * Reads of a few values, whose time is all latency. Waking the waiting thread, and being woken by it, would take longer
 * than a small kernel and its copy. So the event loop itself asks for them in each turn, for a while.
 */
import { setImmediate } from 'node:timers';
import type { Connection } from './connection.js';

/** As in transfer.h. */
const SLOTS = 64;
const SLOT_BYTES = 4096;
/** After this long, the hand-over costs little beside the wait, and the event loop may sleep. */
const POLLING_MS = 2;

interface Pending {
  readonly slot: number;
  readonly into: ArrayBuffer;
  readonly began: number;
  readonly resolve: (into: ArrayBuffer) => void;
  readonly reject: (error: unknown) => void;
}

export class SmallReads {
  readonly #free = Array.from({ length: SLOTS }, (_, slot) => slot);
  /** Oldest first. A turn is scheduled whenever it is not empty. */
  readonly #pending: Pending[] = [];

  constructor(private readonly connection: Connection) {}

  /** `undefined` where the read is too large, or too many are under way. */
  read(memory: number, offset: number, into: ArrayBuffer): Promise<ArrayBuffer> | undefined {
    const slot = this.#free.at(-1);
    if (slot === undefined || into.byteLength > SLOT_BYTES) return undefined;
    this.connection.call((native) => native.beginSmallRead(slot, memory, offset, into.byteLength));
    this.#free.pop();
    return new Promise((resolve, reject) => {
      if (this.#pending.push({ slot, into, began: performance.now(), resolve, reject }) === 1) setImmediate(this.#turn);
    });
  }

  /** Closing the connection settles only what the waiting thread has. */
  handOverAll(): void {
    for (const read of this.#pending.splice(0)) this.#handOver(read);
  }

  readonly #turn = (): void => {
    while (this.#pending[0] && this.#advance(this.#pending[0])) this.#pending.shift();
    if (this.#pending.length > 0) setImmediate(this.#turn);
  };

  /** Whether it needs no more polling. */
  #advance(read: Pending): boolean {
    const { slot, into, began, resolve, reject } = read;
    try {
      if (!this.connection.call((native) => native.pollSmallRead(slot, into))) {
        if (performance.now() - began < POLLING_MS) return false;
        this.#handOver(read);
        return true;
      }
      resolve(into);
    } catch (error) {
      reject(error);
    }
    this.#free.push(slot);
    return true;
  }

  #handOver({ slot, into, resolve, reject }: Pending): void {
    this.connection
      .wait((native) => native.awaitSmallRead(slot, into))
      .finally(() => this.#free.push(slot))
      .then(() => resolve(into), reject);
  }
}
