/** The kernels that are loaded on a device, shared by the programs that have the same source. */
import type { Connection } from './connection.js';
import type { NativeKernel } from './native.js';

/** How many kernels that no program uses stay loaded. */
const MAX_IDLE = 1024;

export class KernelCache<K extends NativeKernel = NativeKernel> {
  /** How many kernels it has had to load. */
  loads = 0;
  readonly #connection: Connection;
  readonly #entries = new Map<string, { readonly kernel: K; users: number }>();
  /** Oldest first. */
  readonly #idle = new Set<string>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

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
    if (--this.#entries.get(key)!.users > 0) return;
    this.#idle.add(key);
    for (const oldest of this.#idle) {
      if (this.#idle.size <= MAX_IDLE) break;
      const { handle } = this.#entries.get(oldest)!.kernel;
      this.#idle.delete(oldest);
      this.#entries.delete(oldest);
      this.#connection.release((native) => native.removeKernel(handle));
    }
  }
}
