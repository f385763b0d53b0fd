/** The running loops, scopes and tasks. */
import { host } from '#host';
import type { TaskLocal } from '../host/host.js';
import { CustosError } from '../ir/errors.js';
import { Loop } from './loop.js';
import type { Memory } from './memory.js';
import { Lifetime, type Storage } from './storage.js';
import { weakList } from './weak-list.js';

const LONG_PASS_BUFFERS = 128;
const LONG_PASS_BYTES = 64 * 2 ** 20;
const ENDLESS_PASS_BUFFERS = 2 ** 16;

const OVERTAKEN =
  'the loop was ended when one that began before it advanced. To run loops concurrently, give each a task of its ' +
  'own: await device.task(async () => { … })';

/** A scope, or a loop. */
export class Frame {
  current = new Lifetime();
  /** A loop's passes that still live, in a ring, and the cache's set of slots for each. A scope has none. */
  readonly passes: Lifetime[] = [];
  readonly slotSets: number[] = [];
  place = 0;
  /** The count at which each pass begins, and the highest that one has reached. */
  baseCount = 0;
  highCount = 0;
  /** A loop's, until the first collection moves it to a weak list. Most loops end before that. */
  iterator: Loop | null = null;
  /** Whether the pass was running at the last full collection already. */
  lingers = false;
  /** Why the loop ended before its time, as a sentence. */
  cutShort: string | null = null;

  /** `history` is `null` for a scope. */
  constructor(
    readonly strand: Strand,
    readonly history: number | null,
  ) {}
}

/** One line of work with its own stack of frames: a task, or the code outside all tasks. */
export class Strand {
  readonly frames: Frame[] = [];
  /** Owns new buffers; `null` outside all loops, scopes and tasks. */
  lifetime: Lifetime | null;
  /** The cache's set of slots for results; 0 outside loops. */
  slotSet = 0;

  constructor(
    /** Owns what no frame does. */
    readonly base: Lifetime | null,
    /** The set for blocks that are retrieved by hand outside loops. */
    readonly ownSlotSet: number,
    public count: number,
  ) {
    this.lifetime = base;
  }

  activate(): void {
    this.lifetime = this.frames.at(-1)?.current ?? this.base;
    const loop = this.frames.findLast((frame) => frame.history !== null);
    this.slotSet = loop?.slotSets[loop.place] ?? 0;
  }
}

function endOfPass(history: number): string {
  if (history === 1) return 'the end of the device.range pass after the one that made it';
  return `the end of the device.range pass that made it, and of its history of ${history} more`;
}

/**
 * Whether a pass may never end, as in a generator that stands still. Other passes hold on to their buffers: the memory
 * that a collection saved in one would have to be allocated in a later one.
 */
function isOverlong({ current: { members }, baseCount, highCount }: Frame): boolean {
  if (members.length >= ENDLESS_PASS_BUFFERS) return true;
  if (members.length < Math.max(LONG_PASS_BUFFERS, 2 * (highCount - baseCount))) return false;
  return members.reduce((total, { bytes }) => total + bytes, 0) >= LONG_PASS_BYTES;
}

export class Lifetimes {
  readonly #root = new Strand(null, 0, 0);
  readonly #tasks = new Set<Strand>();
  /** `null` while no task runs, so that other programs pay nothing for tasks. */
  #running: TaskLocal<Strand> | null = null;
  #taskLocal: TaskLocal<Strand> | undefined;
  readonly #freeSlotSets: number[] = [];
  #slotSets = 1;
  readonly #abandoned: Frame[] = [];
  /** The iterators of running loops. Nothing can advance or end a loop whose iterator was collected. */
  readonly loops = weakList<Loop, Frame>({
    of: Loop.frameOf,
    gone: (frame) => {
      if (frame.cutShort !== null) return;
      // This may be in the middle of an operation, which is no time to change the stack.
      this.#abandoned.push(frame);
      for (const pass of frame.passes) this.memory.loosen(pass);
    },
  });

  constructor(readonly memory: Memory) {}

  /** That of the code that is running. Work that outlasts its task counts as outside all tasks. */
  get strand(): Strand {
    if (this.#running === null) return this.#root;
    const task = this.#running.getStore();
    return task !== undefined && this.#tasks.has(task) ? task : this.#root;
  }

  enterScope(): Frame {
    const { strand } = this;
    const frame = new Frame(strand, null);
    strand.frames.push(frame);
    strand.lifetime = frame.current;
    return frame;
  }

  /** Ends a scope's buffers, but for `survivors`, which go to the enclosing lifetime. */
  leaveScope(frame: Frame, reason: string, survivors: () => void = () => undefined): void {
    const { strand } = frame;
    this.#cutLoopsAbove(strand, frame, 'the loop ended with the scope in which it began');
    strand.frames.pop();
    strand.activate();
    this.#end(strand, frame.current, reason, survivors);
  }

  enterTask(): Strand {
    if (!host.TaskLocal) {
      throw new CustosError(
        'task: this host cannot follow work across an await, as it has no AsyncLocalStorage. Put the work between ' +
          'two awaits in device.scope, as in: await device.scope(() => f(x).read())',
      );
    }
    const task = new Strand(new Lifetime(), this.#takeSlotSet(), this.strand.count);
    this.#tasks.add(task);
    this.#running = this.#taskLocal ??= new host.TaskLocal();
    return task;
  }

  runInTask<R>(task: Strand, fn: () => R): R {
    return this.#running!.run(task, fn);
  }

  /** As `leaveScope`. */
  leaveTask(task: Strand, reason: string, survivors: () => void): void {
    this.#cutLoopsAbove(task, undefined, 'the loop ended with the task in which it began');
    this.#tasks.delete(task);
    if (this.#tasks.size === 0) {
      this.#running!.disable();
      this.#running = null;
    }
    this.#releaseSlotSet(task.ownSlotSet);
    this.#end(task, task.base!, reason, survivors);
  }

  enterLoop(iterator: Loop, history: number): Frame {
    const { strand } = this;
    const frame = new Frame(strand, history);
    frame.iterator = iterator;
    frame.baseCount = frame.highCount = strand.count;
    frame.passes.push((strand.lifetime = frame.current));
    frame.slotSets.push((strand.slotSet = this.#takeSlotSet()));
    strand.frames.push(frame);
    return frame;
  }

  /** Ends the loops that began in a loop's pass and were left running. False if the loop cannot go on. */
  makeInnermost(frame: Frame): boolean {
    const { frames } = frame.strand;
    if (frames[frames.length - 1] === frame) return true;
    if (frame.cutShort !== null || frames.slice(frames.indexOf(frame)).some(({ history }) => history === null))
      return false;
    // They may be another's, so their buffers do not join this loop.
    while (frames.at(-1) !== frame) this.#orphan(frames.at(-1)!, OVERTAKEN);
    return true;
  }

  nextPass(frame: Frame): void {
    const { strand, passes, slotSets } = frame;
    const place = (frame.place = frame.place === frame.history ? 0 : frame.place + 1);
    if (place < passes.length) this.memory.endAll(passes[place]!, endOfPass(frame.history!));
    else {
      passes.push(new Lifetime());
      slotSets.push(this.#takeSlotSet());
    }
    strand.lifetime = frame.current = passes[place]!;
    strand.slotSet = slotSets[place]!;
    frame.lingers = false;
    if (strand.count > frame.highCount) frame.highCount = strand.count;
    strand.count = frame.baseCount;
    let depth = 0;
    while (strand.frames[depth]!.history === null) depth++;
    if (strand.frames[depth] === frame) this.memory.pool.tick();
  }

  /** The passes that still live go to the enclosing lifetime. */
  leaveLoop(frame: Frame): void {
    const { frames, base } = frame.strand;
    if (frame.cutShort === null) this.#leaveLoop(frame, frames[frames.lastIndexOf(frame) - 1]?.current ?? base);
  }

  /** The live storages that loops, scopes and tasks own. */
  owned(): Storage[] {
    return this.#strands()
      .flatMap(({ base, frames }) => [
        ...(base ? [base] : []),
        ...frames.flatMap((f) => (f.history === null ? f.current : f.passes)),
      ])
      .flatMap((lifetime) => this.memory.membersOf(lifetime));
  }

  /** A task may run for ever. A scope is never loosened, since operations rely on it to hold their temporaries. */
  loosen(urgent: boolean): void {
    for (const { base } of this.#tasks) this.memory.loosen(base!);
    for (const frame of this.#watchedLoops()) {
      if (urgent) for (const pass of frame.passes) this.memory.loosen(pass);
      else if (isOverlong(frame)) this.memory.loosen(frame.current);
    }
  }

  /** Between turns, after a full collection. A pass that outlasts two may be that of a generator that stands still. */
  tidy(): void {
    for (const frame of this.#abandoned.splice(0).reverse()) this.#orphan(frame, 'the loop was abandoned');
    for (const frame of this.#watchedLoops()) {
      if (frame.lingers) this.memory.loosen(frame.current);
      frame.lingers = true;
    }
  }

  #strands(): Strand[] {
    return [this.#root, ...this.#tasks];
  }

  #watchedLoops(): Frame[] {
    const loops = this.#strands().flatMap(({ frames }) => frames.filter(({ history }) => history !== null));
    for (const frame of loops) {
      if (frame.iterator !== null) this.loops.add(frame.iterator);
      frame.iterator = null;
    }
    return loops;
  }

  #end(strand: Strand, lifetime: Lifetime, reason: string, survivors: () => void): void {
    try {
      survivors();
    } finally {
      this.memory.endAll(lifetime, reason);
      if (strand.frames.length === 0) this.memory.pool.tick();
    }
  }

  /** A loop that was begun by hand inside a scope or task ends with it. */
  #cutLoopsAbove({ frames }: Strand, frame: Frame | undefined, why: string): void {
    for (let top = frames.at(-1); top !== frame; top = frames.at(-1)) {
      this.leaveLoop(top!);
      top!.cutShort = why;
    }
  }

  /** Ends a loop, and leaves its buffers to garbage collection. */
  #orphan(frame: Frame, why: string): void {
    if (frame.cutShort !== null) return;
    this.#leaveLoop(frame, null);
    frame.cutShort = why;
  }

  #leaveLoop(frame: Frame, heir: Lifetime | null): void {
    const { memory } = this;
    const { strand, passes, place } = frame;
    strand.frames.splice(strand.frames.lastIndexOf(frame), 1);
    for (const slotSet of frame.slotSets) this.#releaseSlotSet(slotSet);
    for (let age = 1; age <= passes.length; age++) {
      memory.moveAll(passes[(place + age) % passes.length]!, heir);
    }
    strand.count = Math.max(strand.count, frame.highCount);
    strand.activate();
  }

  #takeSlotSet(): number {
    return this.#freeSlotSets.pop() ?? this.#slotSets++;
  }

  #releaseSlotSet(slotSet: number): void {
    this.memory.cache.release(slotSet);
    this.#freeSlotSets.push(slotSet);
  }
}
