import { OutOfMemoryError } from '../ir/errors.js';
import { BLOCK_OVERHEAD, Collector } from './collector.js';
import { Watchable, weakList } from './weak-list.js';

export interface NativeObject<Handle> {
  readonly handle: Handle;
  /** Frees it now. Call it at most once. */
  dispose(): void;
}

class Watched<Handle> extends Watchable implements NativeObject<Handle> {
  constructor(
    readonly handle: Handle,
    readonly free: () => void,
    readonly forget: (object: Watched<unknown>) => void,
  ) {
    super();
  }

  dispose(): void {
    this.forget(this);
    this.free();
  }
}

/** What a backend makes beside buffers, such as textures. Those that are dropped are collected as buffers are. */
export class NativeObjects {
  #load = 0;
  readonly #list = weakList<Watched<unknown>, () => void>({ of: ({ free }) => free, gone: (free) => free() });
  readonly #collector = new Collector(
    { load: () => this.#load, sweep: () => this.#list.sweep(), tidy: () => this.#list.sweep() },
    Infinity,
  );

  /** `free` must not refer to whatever holds the result. */
  add<Handle>(bytes: number, make: () => Handle, free: (handle: Handle) => void): NativeObject<Handle> {
    this.#collector.settle();
    this.#collector.collectIfDue();
    let handle: Handle;
    try {
      handle = make();
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
      this.#collector.collectNow('all');
      handle = make();
    }
    this.#load += bytes + BLOCK_OVERHEAD;
    const release = (): void => {
      this.#load -= bytes + BLOCK_OVERHEAD;
      free(handle);
    };
    const object = new Watched(handle, release, (ended) => this.#list.delete(ended));
    this.#list.add(object);
    return object;
  }
}
