import { OutOfMemoryError, type Ptr } from '@custos/core';
import type { Allocation, SharedDevice } from './shared-device.js';

const MAX_SPOILED_RANGES = 32;

interface Spoiled {
  readonly start: number;
  readonly end: number;
  readonly cause: unknown;
}

/**
 * One allocation of a client. The client does not wait to hear whether a command ran, so a block remembers which of its
 * bytes a failed one should have written. Reading those gives the failure, never the stale values.
 */
export class Block {
  #allocation: Allocation | undefined;
  #idle = false;
  /** Every attempt for one buffer gives the same error, so that it is reported once. */
  #refusal: unknown;
  #spoiled: Spoiled[] = [];

  constructor(
    private readonly shared: SharedDevice,
    readonly bytes: number,
    /** Counts the spoiled ranges of all the client's blocks. */
    private readonly spoiled: { ranges: number },
  ) {}

  /** Throws while the device has no room, and tries again at each use, since the client's pool goes on using the block. */
  ptr(): Ptr {
    this.#setIdle(false);
    try {
      return (this.#allocation ??= this.shared.allocate(this.bytes)).ptr;
    } catch (error) {
      throw error instanceof OutOfMemoryError ? (this.#refusal ??= error) : error;
    }
  }

  /** Until its next use, its contents do not matter, and its memory may go to whoever needs it. */
  rest(): void {
    this.#keep([]);
    this.#refusal = undefined;
    if (this.#allocation) this.#setIdle(true);
  }

  vacate(): void {
    this.#setIdle(false);
    this.#allocation?.free();
    this.#allocation = undefined;
  }

  free(): void {
    this.vacate();
    this.#keep([]);
  }

  get sound(): boolean {
    return this.#spoiled.length === 0;
  }

  failureIn(start: number, end: number): Error | undefined {
    return this.#spoiled.find((range) => range.start < end && start < range.end)?.cause as Error | undefined;
  }

  spoil(start: number, end: number, cause: unknown): void {
    this.mend(start, end);
    this.#keep([...this.#spoiled, { start, end, cause }]);
  }

  /** For bytes that were all written anew. */
  mend(start: number, end: number): void {
    if (this.sound) return;
    this.#keep(
      this.#spoiled.flatMap((range) => [
        { ...range, end: Math.min(range.end, start) },
        { ...range, start: Math.max(range.start, end) },
      ]),
    );
  }

  #setIdle(idle: boolean): void {
    if (idle === this.#idle) return;
    this.#idle = idle;
    if (idle) this.shared.idle.add(this);
    else this.shared.idle.delete(this);
  }

  #keep(ranges: Spoiled[]): void {
    const kept = ranges.filter(({ start, end }) => start < end);
    this.spoiled.ranges -= this.#spoiled.length;
    this.#spoiled = kept.length > MAX_SPOILED_RANGES ? [{ start: 0, end: this.bytes, cause: kept[0]!.cause }] : kept;
    this.spoiled.ranges += this.#spoiled.length;
  }
}
