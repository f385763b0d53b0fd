import { AllocFlag, DeviceError, OutOfMemoryError, type TypedArray } from '@custos/core';
import { codeOf, detach, ownsMemory, type HostLoan } from '@custos/core/backend';
import type { NativeContext } from './addon.js';
import { translate } from './errors.js';
import { CLPtr, type Allocation, type HostView } from './ptr.js';

interface Attachment {
  readonly allocation: Allocation;
  readonly loan: HostLoan;
}

/**
 * A device's allocations. Borrowed ones belong to a device that runs its work at the call and knows nothing of our
 * queue. So each gets an OpenCL buffer for the length of one call only, and that call waits for the device.
 */
export class CLMemory {
  readonly #attached: Attachment[] = [];
  #used = 0;
  #closed = false;

  constructor(
    private readonly native: NativeContext,
    private readonly unified: boolean,
    private readonly capacity: number,
  ) {}

  alloc(bytes: number): CLPtr {
    // Drivers promise more than there is, and then page or fail in the middle of later work.
    if (this.#used + bytes > this.capacity) {
      throw new OutOfMemoryError(`OpenCL: no room for ${bytes} bytes: ${this.#used} of ${this.capacity} are in use`);
    }
    let handle = this.#tryAlloc(bytes);
    if (handle === undefined) {
      // Queued work may hold memory that has been freed.
      this.native.finish();
      handle = this.#tryAlloc(bytes);
    }
    if (handle === undefined) throw new OutOfMemoryError(`OpenCL: the driver has no room for ${bytes} bytes`);
    return this.#own(handle, bytes);
  }

  adopt(array: TypedArray): CLPtr | undefined {
    const buffer = array.buffer as ArrayBuffer;
    const taken = this.#canUse(buffer) ? detach(buffer) : undefined;
    return taken && this.attach(taken);
  }

  attach(buffer: ArrayBuffer): CLPtr | undefined {
    if (!this.#canUse(buffer)) return undefined;
    return this.#own(this.native.useHostMemory(new Uint8Array(buffer)), buffer.byteLength);
  }

  borrow(bytes: number, hostView: HostView): CLPtr {
    return new CLPtr({ handle: 0, bytes, borrowed: true, hostView }, bytes, 'u8', AllocFlag.Wrapper);
  }

  free({ allocation, flag }: CLPtr): void {
    const { handle } = allocation;
    if (!ownsMemory(flag) || handle === 0) return;
    allocation.handle = 0;
    this.#used -= allocation.bytes;
    this.native.free(handle);
  }

  /** The addon's handle for the memory. Call `giveBack` once the work on it is queued. */
  handleOf({ allocation }: CLPtr): number {
    return allocation.handle || this.#attach(allocation);
  }

  /** Waits for the work on borrowed memory, and returns that memory to its owner. */
  giveBack(): void {
    if (this.#attached.length === 0) return;
    const attached = this.#attached.splice(0);
    try {
      // A driver may work on a copy, which only a mapping writes back.
      for (const { allocation } of attached) this.native.unmap(this.native.map(allocation.handle, 0, allocation.bytes));
      for (const { allocation } of attached) this.native.free(allocation.handle);
      this.native.finish();
    } finally {
      for (const { allocation, loan } of attached) {
        allocation.handle = 0;
        loan.end();
      }
    }
  }

  /** Closing the context has ended the open loans. */
  close(): void {
    this.#closed = true;
  }

  #canUse(buffer: ArrayBuffer): boolean {
    const fits = this.#used + buffer.byteLength <= this.capacity;
    return this.unified && fits && this.native.isAligned(new Uint8Array(buffer));
  }

  #attach(allocation: Allocation): number {
    if (!allocation.borrowed) throw new DeviceError('OpenCL: memory was used after it was freed');
    const loan = allocation.hostView!(0, allocation.bytes);
    try {
      allocation.handle = this.native.useHostMemory(new Uint8Array(loan.buffer, loan.byteOffset, allocation.bytes));
    } catch (error) {
      loan.end();
      throw error;
    }
    this.#attached.push({ allocation, loan });
    return allocation.handle;
  }

  #tryAlloc(bytes: number): number | undefined {
    try {
      return this.native.alloc(bytes, this.unified);
    } catch (error) {
      if (codeOf(error) === 'CL_OUT_OF_RESOURCES' || translate(error) instanceof OutOfMemoryError) return undefined;
      throw error;
    }
  }

  #own(handle: number, bytes: number): CLPtr {
    const hostView: HostView = (byteOffset, byteLength) => this.#map(handle, byteOffset, byteLength);
    this.#used += bytes;
    return new CLPtr(
      { handle, bytes, borrowed: false, hostView: this.unified ? hostView : null },
      bytes,
      'u8',
      AllocFlag.None,
    );
  }

  #map(handle: number, byteOffset: number, byteLength: number): HostLoan {
    if (byteLength === 0) return { buffer: new ArrayBuffer(0), byteOffset: 0, end: () => undefined };
    const buffer = this.native.map(handle, byteOffset, byteLength);
    const end = (): void => {
      if (!this.#closed && buffer.byteLength > 0) this.native.unmap(buffer);
    };
    return { buffer, byteOffset: 0, end };
  }
}
