import { BYTES, STORAGE_ARRAY, type DType, type HostValue } from '@custos/core/backend';
import type { CPUPtr } from '../ptr.js';

type Views = { -readonly [T in DType]?: InstanceType<(typeof STORAGE_ARRAY)[T]> };

/** Elements are moved as integers, which keeps every bit. A 64-bit element is two words. */
export type BitsArray = Uint8Array | Uint16Array | Int32Array;

/** One allocation, and the typed arrays over it that have been asked for so far. */
export class HostMemory {
  private views: Views = {};

  constructor(public buffer: ArrayBuffer) {}

  view<T extends DType>(dtype: T): NonNullable<Views[T]> {
    const length = Math.floor(this.buffer.byteLength / BYTES[dtype]);
    return (this.views[dtype] ??= new STORAGE_ARRAY[dtype](this.buffer, 0, length) as NonNullable<Views[T]>);
  }

  bits(dtype: DType): BitsArray {
    const bytes = BYTES[dtype];
    return bytes === 1 ? this.view('u8') : bytes === 2 ? this.view('u16') : this.view('i32');
  }

  replace(buffer: ArrayBuffer): void {
    this.buffer = buffer;
    this.views = {};
  }
}

export type JsPtr = CPUPtr<HostMemory>;

/** What a command gives its kernel. */
export interface Arguments {
  readonly buffers: readonly JsPtr[];
  readonly offsets: readonly number[];
  readonly scalars: readonly HostValue[];
}

export type Runner = (command: Arguments) => void;

/** Adds to the fault word of the kernel's check number `word`, or with no `mark` sets it. */
export function fail({ buffers, offsets }: Arguments, word: number, mark?: number): void {
  const words = buffers.at(-1)!.memory.view('u32');
  const at = offsets.at(-1)! + word;
  words[at] = mark === undefined ? 1 : words[at]! + mark;
}
