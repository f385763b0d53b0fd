/** The stack of running loops and scopes. */
import { CustosError } from '../ir/errors.js';
import type { Memory } from './memory.js';
import { Lifetime, type Storage } from './storage.js';

const END_OF_NEXT_PASS = 'the end of the device.range pass after the one that made it';

export class Frame {
  current = new Lifetime();
  /** A loop's pass before the current one. */
  previous = new Lifetime();
  /** The count at which each pass begins, and the highest that one has reached. */
  baseCount = 0;
  highCount = 0;

  /** `slotSet` is `null` for a scope. A loop alternates between an even set and the next. */
  constructor(public slotSet: number | null) {}
}

export class Lifetimes {
  readonly #frames: Frame[] = [];

  constructor(readonly memory: Memory) {}

  enterScope(): Frame {
    return this.#enter(new Frame(null));
  }

  /** Ends a scope's buffers, but for `survivors`, which go to the enclosing lifetime. */
  leaveScope(frame: Frame, reason: string, survivors: () => void = () => undefined): void {
    // A loop that was begun by hand inside the scope ends with it.
    while (this.#frames.at(-1) !== frame) this.leaveLoop(this.#frames.at(-1)!);
    this.#frames.pop();
    this.#activate();
    try {
      survivors();
    } finally {
      this.memory.endAll(frame.current, reason);
      if (this.#frames.length === 0) this.memory.pool.tick();
    }
  }

  enterLoop(): Frame {
    let slotSet = 2;
    while (this.#frames.some((frame) => frame.slotSet !== null && (frame.slotSet & ~1) === slotSet)) slotSet += 2;
    const frame = new Frame(slotSet);
    frame.baseCount = frame.highCount = this.memory.count;
    return this.#enter(frame);
  }

  isRunning(frame: Frame): boolean {
    return this.#frames.includes(frame);
  }

  isInnermost(frame: Frame): boolean {
    return this.#frames[this.#frames.length - 1] === frame;
  }

  nextPass(frame: Frame): void {
    const { memory } = this;
    const emptied = frame.previous;
    memory.endAll(emptied, END_OF_NEXT_PASS);
    frame.previous = frame.current;
    memory.lifetime = frame.current = emptied;
    memory.slotSet = frame.slotSet = frame.slotSet! ^ 1;
    if (memory.count > frame.highCount) frame.highCount = memory.count;
    memory.count = frame.baseCount;
    if (this.#isOutermostLoop(frame)) memory.pool.tick();
  }

  /** The last two passes go to the enclosing lifetime. */
  leaveLoop(frame: Frame): void {
    const { memory } = this;
    const depth = this.#frames.indexOf(frame);
    if (depth < 0) return;
    this.#frames.splice(depth, 1);
    const enclosing = this.#frames[depth - 1]?.current ?? null;
    memory.cache.release(frame.slotSet!);
    memory.cache.release(frame.slotSet! ^ 1);
    for (const pass of [frame.previous, frame.current]) {
      for (const storage of pass.members) if (storage.lifetime === pass) memory.move(storage, enclosing, true);
    }
    memory.count = Math.max(memory.count, frame.highCount);
    this.#activate();
  }

  /** The live storages that loops and scopes own. */
  owned(): Storage[] {
    return this.#frames
      .flatMap((frame) => [frame.previous, frame.current])
      .flatMap((lifetime) => lifetime.members.filter((storage) => storage.lifetime === lifetime));
  }

  #enter(frame: Frame): Frame {
    this.#frames.push(frame);
    this.#activate();
    return frame;
  }

  #isOutermostLoop(frame: Frame): boolean {
    let depth = 0;
    while (this.#frames[depth]!.slotSet === null) depth++;
    return this.#frames[depth] === frame;
  }

  #activate(): void {
    this.memory.lifetime = this.#frames.at(-1)?.current ?? null;
    this.memory.slotSet = this.#frames.findLast((frame) => frame.slotSet !== null)?.slotSet ?? 0;
  }
}

/** What `device.range` returns. The loop begins at the first `next`. */
export class Loop implements IterableIterator<number> {
  #frame: Frame | null = null;
  #next: number;
  readonly #stop: number;
  readonly #lifetimes: Lifetimes;

  constructor(lifetimes: Lifetimes, start: number, stop: number) {
    this.#lifetimes = lifetimes;
    this.#next = start;
    this.#stop = stop;
  }

  [Symbol.iterator](): this {
    return this;
  }

  next(): IteratorResult<number, undefined> {
    const frame = this.#frame;
    if (frame !== null && !this.#lifetimes.isInnermost(frame)) this.#refuse(frame);
    if (this.#next >= this.#stop) return this.return();
    if (frame === null) this.#frame = this.#lifetimes.enterLoop();
    else this.#lifetimes.nextPass(frame);
    return { done: false, value: this.#next++ };
  }

  return(): IteratorResult<number, undefined> {
    this.#next = this.#stop;
    this.#leave();
    return { done: true, value: undefined };
  }

  #leave(): void {
    if (this.#frame !== null) this.#lifetimes.leaveLoop(this.#frame);
    this.#frame = null;
  }

  #refuse(frame: Frame): never {
    const running = this.#lifetimes.isRunning(frame);
    // `for…of` does not call `return` after `next` throws, so the loop must leave the stack now.
    this.#leave();
    throw new CustosError(
      running
        ? 'range: only the innermost loop of a device can advance. Tasks that run concurrently use device.scope instead'
        : 'range: the loop ended with the scope in which it began',
    );
  }
}
