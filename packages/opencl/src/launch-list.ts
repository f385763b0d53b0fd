import type { Dim3Size } from '@custos/core/backend';
import type { NativeContext } from './addon.js';

const MEMORY = 0;
const VALUE = 1;
const LOCAL = 2;

/**
 * Launches, written as 32-bit words into memory that the addon reads, so that any number cost one native call. Each is
 * the kernel's handle, the block and grid size of each axis, and then every argument: its kind, a handle or a size in
 * bytes, and for a value its bytes.
 */
export class LaunchList {
  readonly #native: NativeContext;
  #words = new Uint32Array(0);
  /** Replaced when the list grows, so read it after `value`. */
  view = new DataView(this.#words.buffer);
  length = 0;

  constructor(native: NativeContext) {
    this.#native = native;
    this.#grow(4096);
  }

  /** Starts a launch. Its arguments follow, in the kernel's order. */
  launch(kernel: number, grid: Dim3Size, block: Dim3Size): void {
    let at = this.#reserve(7);
    const words = this.#words;
    words[at++] = kernel;
    for (let axis = 0; axis < 3; axis++) {
      words[at++] = block[axis]!;
      words[at++] = grid[axis]!;
    }
  }

  memory(handle: number): void {
    this.#argument(MEMORY, handle, 0);
  }

  local(bytes: number): void {
    this.#argument(LOCAL, bytes, 0);
  }

  /** Makes room for an argument by value, and gives its byte offset in `view`. */
  value(bytes: number): number {
    return this.#argument(VALUE, bytes, (bytes + 3) >> 2) * 4;
  }

  #argument(kind: number, number: number, payloadWords: number): number {
    const at = this.#reserve(2 + payloadWords);
    this.#words[at] = kind;
    this.#words[at + 1] = number;
    return at + 2;
  }

  #reserve(count: number): number {
    const at = this.length;
    if (at + count > this.#words.length) this.#grow(2 * (at + count));
    this.length = at + count;
    return at;
  }

  #grow(capacity: number): void {
    const words = new Uint32Array(capacity);
    words.set(this.#words);
    this.#native.setLaunches(words.buffer);
    this.#words = words;
    this.view = new DataView(words.buffer);
  }
}
