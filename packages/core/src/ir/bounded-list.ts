/**
 * Chooses what a full table forgets, at no cost to a hit. It chooses at random: by age, or by forgetting everything, a
 * loop over a little more than the table holds would miss every time.
 */
export class BoundedList<T> {
  readonly #items: T[] = [];
  #state = 1;

  constructor(readonly capacity: number) {}

  /** Gives the item that had to make room, if any. */
  add(item: T): T | undefined {
    if (this.#items.length < this.capacity) return void this.#items.push(item);
    this.#state = (this.#state * 48271) % (2 ** 31 - 1);
    const place = this.#state % this.capacity;
    const evicted = this.#items[place];
    this.#items[place] = item;
    return evicted;
  }
}
