/** How many kernels that no program uses stay loaded. */
const MAX_IDLE = 1024;

/** The kernels that are loaded on a device, shared by the programs that have the same source. */
export class KernelCache<K> {
  /** How many kernels it has had to load. */
  loads = 0;
  readonly #entries = new Map<string, { readonly kernel: K; users: number }>();
  /** Oldest first. */
  readonly #idle = new Set<string>();

  /** `unload` must not throw, and must let queued launches of the kernel run. */
  constructor(private readonly unload?: (kernel: K) => void) {}

  /** The kernel stays loaded until a matching `release`. */
  acquire(key: string, load: () => K): K {
    let entry = this.#entries.get(key);
    if (!entry) {
      this.#entries.set(key, (entry = { kernel: load(), users: 0 }));
      this.loads++;
    }
    entry.users++;
    this.#idle.delete(key);
    return entry.kernel;
  }

  release(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry || --entry.users > 0) return;
    this.#idle.add(key);
    if (this.#idle.size <= MAX_IDLE) return;
    const oldest = this.#idle.values().next().value!;
    const { kernel } = this.#entries.get(oldest)!;
    this.#idle.delete(oldest);
    this.#entries.delete(oldest);
    this.unload?.(kernel);
  }

  /** Forgets every kernel without unloading it, for a device that has closed. */
  clear(): void {
    this.#entries.clear();
    this.#idle.clear();
  }
}

/** The kernels that one program has taken from a cache. */
export class HeldKernels<K> {
  readonly #keys: string[] = [];

  constructor(private readonly cache: KernelCache<K>) {}

  acquire(key: string, load: () => K): K {
    const kernel = this.cache.acquire(key, load);
    this.#keys.push(key);
    return kernel;
  }

  /** Runs a step of the program's making. If that throws there is no program, so its kernels are released. */
  releaseOnFailure<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      this.release();
      throw error;
    }
  }

  /** May be called twice. */
  release(): void {
    for (const key of this.#keys.splice(0)) this.cache.release(key);
  }
}
