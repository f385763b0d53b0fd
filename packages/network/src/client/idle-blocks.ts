import { whenYielding } from '@custos/core/backend';
import { MIB } from '../protocol/wire.js';
import type { NetworkPtr } from './handles.js';

/** Less than this is not worth the bytes that telling would add to each step of a small loop. */
const WORTH_TELLING_BYTES = MIB;

/** The pool's idle blocks that the server has not heard of. It takes the memory of those it has when it runs short. */
export class IdleBlocks {
  readonly #handles = new Set<number>();
  #bytes = 0;
  readonly #tellSoon = whenYielding(() => this.tell());
  #promptly = false;

  constructor(private readonly send: (handles: number[]) => void) {}

  add({ handle, bytes }: NetworkPtr): void {
    this.#handles.add(handle);
    this.#bytes += bytes;
    if (this.#promptly) return this.tell();
    // Most are taken up again before the program yields.
    if (this.#bytes >= WORTH_TELLING_BYTES) this.#tellSoon();
  }

  remove({ handle, bytes }: NetworkPtr): void {
    if (this.#handles.delete(handle)) this.#bytes -= bytes;
  }

  /** For when work has failed: a block stays marked on the server until that hears that its buffer has ended. */
  tellPromptly(): void {
    this.#promptly = true;
    this.tell();
  }

  tell(): void {
    if (this.#bytes < (this.#promptly ? 1 : WORTH_TELLING_BYTES)) return;
    this.send([...this.#handles]);
    this.#handles.clear();
    this.#bytes = 0;
  }
}
