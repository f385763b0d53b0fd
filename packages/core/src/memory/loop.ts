import { CustosError } from '../ir/errors.js';
import type { Frame, Lifetimes } from './lifetimes.js';
import { Watchable } from './weak-list.js';

/** What `device.range` returns. The loop begins at the first `next`. */
export class Loop extends Watchable implements IterableIterator<number> {
  #frame: Frame | null = null;
  #next: number;
  readonly #stop: number;
  readonly #history: number;
  readonly #lifetimes: Lifetimes;

  constructor(lifetimes: Lifetimes, start: number, stop: number, history: number) {
    super();
    this.#lifetimes = lifetimes;
    this.#next = start;
    this.#stop = stop;
    this.#history = history;
  }

  /** @internal */
  static frameOf(loop: Loop): Frame {
    return loop.#frame!;
  }

  [Symbol.iterator](): this {
    return this;
  }

  next(): IteratorResult<number, undefined> {
    const frame = this.#frame;
    if (frame !== null && !this.#lifetimes.makeInnermost(frame)) this.#refuse(frame);
    if (this.#next >= this.#stop) return this.return();
    if (frame === null) this.#frame = this.#lifetimes.enterLoop(this, this.#history);
    else this.#lifetimes.nextPass(frame);
    return { done: false, value: this.#next++ };
  }

  return(): IteratorResult<number, undefined> {
    this.#next = this.#stop;
    if (this.#frame !== null) {
      if (this.#frame.iterator === null) this.#lifetimes.loops.delete(this);
      this.#lifetimes.leaveLoop(this.#frame);
      this.#frame = null;
    }
    return { done: true, value: undefined };
  }

  #refuse({ cutShort }: Frame): never {
    // `for…of` does not call `return` after `next` throws, so the loop must leave the stack now.
    this.return();
    throw new CustosError(`range: ${cutShort ?? 'a loop cannot advance inside a scope that began in its pass'}`);
  }
}
