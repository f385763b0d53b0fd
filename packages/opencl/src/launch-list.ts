import type { Command, Dim3Size, KernelOperand, LaunchWriter, Program } from '@custos/core/backend';
import type { NativeContext } from './addon.js';
import type { BuiltKernel } from './compiler.js';
import type { CLMemory } from './memory.js';
import type { CLPtr } from './ptr.js';

const MEMORY = 0;
const VALUE = 1;
const LOCAL = 2;

export interface CLProgram extends Program {
  readonly operands: readonly KernelOperand[];
  writeLaunches(list: LaunchList, command: Command<CLPtr>): void;
}

/**
 * Launches, written as 32-bit words into memory that the addon reads, so that any number cost one native call. Each is
 * the kernel's handle, the block and grid size of each axis, and then every argument: its kind, a handle or a size in
 * bytes, and for a value its bytes.
 */
export class LaunchList implements LaunchWriter<BuiltKernel, CLPtr> {
  #words = new Uint32Array(0);
  view = new DataView(this.#words.buffer);
  length = 0;

  constructor(
    private readonly native: NativeContext,
    private readonly memory: CLMemory,
  ) {
    this.#grow(4096);
  }

  launch(kernel: BuiltKernel, grid: Dim3Size, block: Dim3Size): void {
    let at = this.#reserve(7);
    const words = this.#words;
    words[at++] = kernel.handle;
    for (let axis = 0; axis < 3; axis++) {
      words[at++] = block[axis]!;
      words[at++] = grid[axis]!;
    }
  }

  pointerArgument(ptr: CLPtr): void {
    this.#argument(MEMORY, this.memory.handleOf(ptr), 0);
  }

  localArgument(bytes: number): void {
    this.#argument(LOCAL, bytes, 0);
  }

  valueArgument(bytes: number): number {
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
    this.native.setLaunches(words.buffer);
    this.#words = words;
    this.view = new DataView(words.buffer);
  }
}
