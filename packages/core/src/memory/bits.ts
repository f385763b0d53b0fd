/** A word's bits, so that V8 keeps it as a small integer. */
const WORD_BITS = 30;

/** A set of small numbers, which never changes. A bigint would do, at several times the cost for each launch. */
export class Bits {
  private constructor(
    /** How many empty words come before `words`. */
    readonly skipped: number,
    readonly words: readonly number[],
  ) {}

  /** `first` plus each of `offsets`, which ascend. */
  static of(first: number, offsets: readonly number[]): Bits {
    const skipped = Math.floor(first / WORD_BITS);
    const words = [0];
    for (let i = 0; i < offsets.length; i++) {
      const bit = first + offsets[i]! - skipped * WORD_BITS;
      while (words.length * WORD_BITS <= bit) words.push(0);
      words[words.length - 1]! |= 1 << (bit % WORD_BITS);
    }
    return new Bits(skipped, words);
  }

  has(bit: number): boolean {
    return (this.#word(Math.floor(bit / WORD_BITS)) & (1 << (bit % WORD_BITS))) !== 0;
  }

  includes({ skipped, words }: Bits): boolean {
    // Sets differ mostly in their latest bits.
    for (let i = words.length - 1; i >= 0; i--) if ((words[i]! & ~this.#word(skipped + i)) !== 0) return false;
    return true;
  }

  union(other: Bits): Bits {
    const skipped = Math.min(this.skipped, other.skipped);
    const end = Math.max(this.skipped + this.words.length, other.skipped + other.words.length);
    const words = new Array<number>(end - skipped);
    for (let place = skipped; place < end; place++) words[place - skipped] = this.#word(place) | other.#word(place);
    return new Bits(skipped, words);
  }

  #word(place: number): number {
    const own = place - this.skipped;
    return own >= 0 && own < this.words.length ? this.words[own]! : 0;
  }
}
