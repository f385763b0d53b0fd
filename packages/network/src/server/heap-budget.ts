import { getHeapStatistics } from 'node:v8';

export interface Holder {
  end(reason: string): void;
}

/**
 * Clients' kernels, recordings and allocations each take some of the JS heap, and a full heap ends the process. Limits
 * for each client cannot prevent that, since there may be many clients.
 */
export class HeapBudget {
  readonly #limit = Math.floor(getHeapStatistics().heap_size_limit / 4);
  readonly #held = new Map<Holder, number>();
  #total = 0;

  /** Past the limit, whoever holds the most is cut off, so that one client cannot crowd out the others. */
  set(holder: Holder, bytes: number): void {
    this.#total += bytes - (this.#held.get(holder) ?? 0);
    this.#held.set(holder, bytes);
    while (this.#total > this.#limit) {
      const [largest] = [...this.#held].reduce((most, entry) => (entry[1] > most[1] ? entry : most));
      this.remove(largest);
      largest.end('the server has no room for more kernels and allocations, and this client held the most');
    }
  }

  remove(holder: Holder): void {
    this.#total -= this.#held.get(holder) ?? 0;
    this.#held.delete(holder);
  }
}
