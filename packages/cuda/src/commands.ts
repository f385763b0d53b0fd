/**
 * The buffer through which work reaches the addon, so that a launch is one call with one number. It holds steps, in
 * 8-byte words that are numbers except where they are an argument's value:
 *
 * - launch: kernel, grid (3), block (3), shared bytes, count, and for each argument one of
 *   (pointer, allocation, byte offset), (view, texture or surface), (value, words, the words themselves);
 * - call of a library: its handle, then (allocation, byte offset) for each operand and, if it needs one, the workspace;
 * - copy: bytes, then (allocation, byte offset) for the target and the source.
 *
 * A replay has a count, and the allocation of each binding. Then, for each command that differs from the last replay's:
 * the place of its first step, the count of its steps, and those.
 */
import type { Command, Dim3Size, GpuPass, KernelOperand, LaunchWriter, Program } from '@custos/core/backend';
import type { Connection } from './connection.js';
import type { NativeKernel } from './native.js';
import type { CUDAPtr } from './ptr.js';

const StepKind = { launch: 0, call: 1, copy: 2 } as const;
const ArgumentTag = { pointer: 0, view: 1, value: 2 } as const;

const INITIAL_WORDS = 4096;
/** About a dozen launches. It leaves room for any other, so the buffer never grows while steps wait in it. */
export const MOST_HELD_WORDS = 384;
const LAUNCH_WORDS = 10;
/** Of any argument but a last one, whose value may be longer. */
const ARGUMENT_WORDS = 3;

export type CUDACommand = Command<CUDAPtr, CUDAProgram>;

export interface CUDAProgram extends Program {
  /** How many steps `encode` writes. */
  readonly steps: number;
  readonly operands: readonly KernelOperand[];
  /** Whether it is one launch that the card takes in one go, and so may wait for others: see `CUDABackend.submit`. */
  readonly brief?: boolean;
  /** Whether it uses a texture or a surface, which every replay must look up again. */
  readonly usesViews?: boolean;
  /** Whether the host may wait for the card within it, which no graph can hold. */
  readonly blocks?: boolean;
  /** That of its first launch. */
  readonly early?: GpuPass['early'];
  encode(out: CommandWriter, command: CUDACommand, inGraph: boolean): void;
}

export class CommandWriter implements LaunchWriter<NativeKernel, CUDAPtr> {
  /** In words. */
  length = 0;
  /** The same memory as bytes. It is replaced when the buffer grows. */
  view = new DataView(new ArrayBuffer(0));
  #words = new Float64Array(0);

  constructor(private readonly connection: Connection) {
    this.#grow(INITIAL_WORDS);
  }

  /** Empties the buffer, once the steps that wait in it have been submitted. */
  restart(): void {
    this.connection.flush();
    this.length = 0;
  }

  launch(kernel: NativeKernel, grid: Dim3Size, block: Dim3Size, argumentCount: number, sharedBytes: number = 0): void {
    const words = this.#reserve(LAUNCH_WORDS + ARGUMENT_WORDS * argumentCount);
    let at = this.length;
    words[at++] = StepKind.launch;
    words[at++] = kernel.handle;
    words[at++] = grid[0];
    words[at++] = grid[1];
    words[at++] = grid[2];
    words[at++] = block[0];
    words[at++] = block[1];
    words[at++] = block[2];
    words[at++] = sharedBytes;
    words[at++] = argumentCount;
    this.length = at;
  }

  pointerArgument(ptr: CUDAPtr, byteOffset: number = 0): void {
    const words = this.#words;
    const at = this.length;
    words[at] = ArgumentTag.pointer;
    words[at + 1] = ptr.handle;
    words[at + 2] = byteOffset;
    this.length = at + ARGUMENT_WORDS;
  }

  /** Sets a `u32` in the last argument of the generated launch that begins at word `start`. */
  setFlag(start: number, byte: number): void {
    const pointers = this.#words[start + LAUNCH_WORDS - 1]! - 1;
    this.view.setUint32(8 * (start + LAUNCH_WORDS + ARGUMENT_WORDS * pointers + 2) + byte, 1, true);
  }

  viewArgument(view: number): void {
    this.#pair(ArgumentTag.view, view);
  }

  /** Gives the byte of `view` at which the caller writes the value. Only the last argument may be over 8 bytes. */
  valueArgument(bytes: number): number {
    const count = (bytes + 7) >> 3;
    this.#pair(ArgumentTag.value, count);
    const words = this.#reserve(count);
    const at = this.length * 8;
    this.length += count;
    // Steps are compared word by word, so what an earlier one left here would look like a change.
    words[this.length - 1] = 0;
    return at;
  }

  call(handle: number): void {
    this.#pair(StepKind.call, handle);
  }

  copy(bytes: number): void {
    this.#pair(StepKind.copy, bytes);
  }

  /** An operand of a call or a copy. */
  address(ptr: CUDAPtr, byteOffset: number): void {
    this.#pair(ptr.handle, byteOffset);
  }

  allocations(ptrs: readonly CUDAPtr[]): void {
    const words = this.#reserve(1 + ptrs.length);
    let at = this.length;
    words[at++] = ptrs.length;
    for (let i = 0; i < ptrs.length; i++) words[at++] = ptrs[i]!.handle;
    this.length = at;
  }

  /** Begins a command of a replay. */
  stepsFrom(first: number, count: number): void {
    this.#pair(first, count);
  }

  #pair(first: number, second: number): void {
    const words = this.#reserve(2);
    words[this.length++] = first;
    words[this.length++] = second;
  }

  #reserve(count: number): Float64Array {
    if (this.length + count > this.#words.length) this.#grow(2 * (this.length + count));
    return this.#words;
  }

  #grow(capacity: number): void {
    const words = new Float64Array(capacity);
    new Uint8Array(words.buffer).set(new Uint8Array(this.#words.buffer));
    this.connection.call((native) => native.setCommandBuffer(words));
    this.#words = words;
    this.view = new DataView(words.buffer);
  }
}
