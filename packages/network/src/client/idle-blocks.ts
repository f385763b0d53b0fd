import { MIB } from '../protocol/wire.js';
import type { NetworkPtr } from './handles.js';

/** Less than this is not worth the bytes that telling would add to each step of a small loop. */
const WORTH_TELLING_BYTES = MIB;

/** The pool's idle blocks that the server has not heard of. It takes the memory of those it has when it runs short. */
export class IdleBlocks {
  readonly #handles = new Set<number>();
  #bytes = 0;
  #scheduled = false;

  constructor(private readonly send: (handles: number[]) => void) {}

  add({ handle, bytes }: NetworkPtr): void {
    this.#handles.add(handle);
    this.#bytes += bytes;
    if (this.#scheduled || this.#bytes < WORTH_TELLING_BYTES) return;
    this.#scheduled = true;
    // Most are taken up again before the program yields.
    queueMicrotask(() => {
      this.#scheduled = false;
      this.tell();
    });
  }

  remove({ handle, bytes }: NetworkPtr): void {
    if (this.#handles.delete(handle)) this.#bytes -= bytes;
  }

  tell(): void {
    if (this.#bytes < WORTH_TELLING_BYTES) return;
    this.send([...this.#handles]);
    this.#handles.clear();
    this.#bytes = 0;
  }
}
