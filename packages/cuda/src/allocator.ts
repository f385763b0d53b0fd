/** Allocations of every kind of linear memory. */
import { AllocFlag, CustosError, DeviceError, OutOfMemoryError, type TypedArray } from '@custos/core';
import type { Connection } from './connection.js';
import { MEMORY_KINDS } from './native.js';
import { CUDAPtr } from './ptr.js';

export type MemoryKind = (typeof MEMORY_KINDS)[number];

/** By card, over all of this thread's devices. */
const managedBytes = new Map<number, number>();

export class Allocator {
  /** The size of each managed allocation, by handle. */
  readonly #managed = new Map<number, number>();

  constructor(
    private readonly connection: Connection,
    private readonly card: number,
  ) {}

  alloc(bytes: number, kind: MemoryKind): CUDAPtr {
    if (kind === 'managed') this.#checkManaged(bytes);
    const handle = this.connection.call((native) => native.alloc(bytes, MEMORY_KINDS.indexOf(kind)));
    if (kind === 'managed') {
      this.#managed.set(handle, bytes);
      this.#countManaged(bytes);
    }
    return new CUDAPtr(handle, kind, bytes, 'u8', AllocFlag.None);
  }

  /** The pointer begins at the aligned address below the array, as kernels expect of an allocation. */
  register(array: TypedArray): { ptr: CUDAPtr; byteOffset: number } {
    try {
      const handle = this.connection.call((native) => native.register(array));
      const byteOffset = this.connection.call((native) => native.lead(handle));
      return {
        ptr: new CUDAPtr(handle, 'registered', byteOffset + array.byteLength, 'u8', AllocFlag.None),
        byteOffset,
      };
    } catch (error) {
      if (!(error instanceof DeviceError && error.message.includes('ALREADY_REGISTERED'))) throw error;
      throw new CustosError('register: some of this memory is registered already; use the buffer that was made then');
    }
  }

  free(handle: number): void {
    this.#countManaged(-(this.#managed.get(handle) ?? 0));
    this.#managed.delete(handle);
    this.connection.release((native) => native.free(handle));
  }

  /** Closing the connection frees the memory itself. */
  forgetAll(): void {
    for (const bytes of this.#managed.values()) this.#countManaged(-bytes);
    this.#managed.clear();
  }

  /**
   * The driver grants any amount of managed memory, and using more than fits can hang the card. Its figure for free
   * memory leaves out managed pages that are not on the card just now, so all of ours are counted against it.
   */
  #checkManaged(bytes: number): void {
    const { free } = this.connection.call((native) => native.memoryInfo());
    const held = managedBytes.get(this.card) ?? 0;
    if (bytes + held <= free) return;
    throw new OutOfMemoryError(
      `cuda: managed memory must fit in what the card has free: ${bytes} bytes beside the ${held} already held ` +
        `exceed the ${free} that are free`,
    );
  }

  #countManaged(bytes: number): void {
    managedBytes.set(this.card, (managedBytes.get(this.card) ?? 0) + bytes);
  }
}
