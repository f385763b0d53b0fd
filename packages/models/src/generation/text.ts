/** From tokens to text, a piece at a time. */

/** What a character's first bytes decode to. */
const REPLACEMENT = /\uFFFD$/;
/** The most tokens of one character. */
const CHARACTER_TOKENS = 4;

/**
 * A token's text depends on its neighbours: it may be part of a character, and a leading space may be dropped. So a few
 * tokens are decoded together, and only what is new is given.
 */
export class Detokenizer {
  #window: number[];
  /** The length of the window's text that has been given. */
  #given: number;

  /** `decode` leaves special tokens out. A prompt of token ids may end within a character. */
  constructor(
    private readonly decode: (tokens: readonly number[]) => string,
    prompt: readonly number[],
    mayEndInCharacter: boolean,
  ) {
    this.#window = prompt.slice(-2 * CHARACTER_TOKENS);
    const text = this.decode(this.#window);
    this.#given = (mayEndInCharacter ? text.replace(REPLACEMENT, '') : text).length;
  }

  /** Whole characters only. */
  push(token: number): string {
    const window = this.#window;
    if (this.decode([token, token]) === '') return '';
    window.push(token);
    const text = this.decode(window);
    const whole = text.replace(REPLACEMENT, '');
    const piece = whole.slice(this.#given);
    this.#given += piece.length;
    if (window.length > 4 * CHARACTER_TOKENS) {
      this.#window = window.slice(-2 * CHARACTER_TOKENS);
      this.#given = this.decode(this.#window).length - (text.length - this.#given);
    }
    return piece;
  }

  /** What was held back, when no more tokens come. */
  flush(): string {
    return this.decode(this.#window).slice(this.#given);
  }
}

/** Ends text before the first stop string, and holds back what may be the beginning of one. */
export class Stopper {
  hasStopped = false;
  #held = '';

  constructor(private readonly stops: readonly string[]) {}

  push(piece: string): string {
    if (this.hasStopped) return '';
    const text = this.#held + piece;
    const found = this.stops.map((stop) => text.indexOf(stop)).filter((place) => place >= 0);
    this.hasStopped = found.length > 0;
    let end = this.hasStopped ? Math.min(...found) : 0;
    const mayStopAt = (place: number): boolean => this.stops.some((stop) => stop.startsWith(text.slice(place)));
    if (!this.hasStopped) while (end < text.length && !mayStopAt(end)) end++;
    this.#held = this.hasStopped ? '' : text.slice(end);
    return text.slice(0, end);
  }

  /** The last piece, with what was held back. */
  finish(piece: string): string {
    return this.push(piece) + this.#held;
  }
}
