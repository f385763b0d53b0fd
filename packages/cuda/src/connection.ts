/** An opened card's native side, with its failures turned into custos errors. */
import { CustosError, DeviceError, DeviceLostError, OutOfMemoryError, StaleBufferError } from '@custos/core';
import { codeOf, KernelCache, messageOf, NativeObjects, whenYielding } from '@custos/core/backend';
import type { NativeDevice, NativeKernel } from './native.js';

const OUT_OF_MEMORY = new Set([
  'CUDA_ERROR_OUT_OF_MEMORY',
  'CUBLAS_STATUS_ALLOC_FAILED',
  'CUFFT_ALLOC_FAILED',
  'CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED',
]);

export class Connection {
  /** Its arrays, streams and events. */
  readonly objects = new NativeObjects();
  readonly #native: NativeDevice;
  /** Why every call now fails. */
  #loss: string | undefined;
  #closed = false;
  #heldWords = 0;
  readonly #flushSoon = whenYielding(() => this.flush());

  constructor(native: NativeDevice) {
    this.#native = native;
  }

  /** For the hot path, whose callers pass what it throws to `translate`. Elsewhere, use `call`. */
  get native(): NativeDevice {
    this.flush();
    this.#checkAlive();
    return this.#native;
  }

  /** The words at the start of the command buffer that wait to be submitted. */
  get heldWords(): number {
    return this.#heldWords;
  }

  /** Puts off submitting them until the next call of the addon, or until the running JS yields. */
  hold(words: number): void {
    this.#checkAlive();
    this.#heldWords = words;
    this.#flushSoon();
  }

  /** It never throws. The callers believe that this work is queued, so if it is refused, the device is lost. */
  flush(): void {
    const words = this.#heldWords;
    if (words === 0) return;
    this.#heldWords = 0;
    try {
      this.#native.submit(words);
    } catch (error) {
      const { message } = this.translate(error);
      this.#loss ??= `${message}. Queued work was dropped: open the device again`;
    }
  }

  call<T>(action: (native: NativeDevice) => T): T {
    try {
      return action(this.native);
    } catch (error) {
      throw this.translate(error);
    }
  }

  async wait<T>(start: (native: NativeDevice) => Promise<T>): Promise<T> {
    try {
      return await start(this.native);
    } catch (error) {
      throw this.translate(error);
    }
  }

  /** Gives something back. It never throws: closing frees everything, and a later call reports a lost device. */
  release(action: (native: NativeDevice) => void): void {
    if (this.#closed) return;
    this.flush();
    try {
      action(this.#native);
    } catch (error) {
      this.translate(error);
    }
  }

  /** A new cache of kernels that are loaded on this card. */
  kernelCache<K extends NativeKernel>(): KernelCache<K> {
    return new KernelCache(({ handle }) => this.release((native) => native.removeKernel(handle)));
  }

  translate(error: unknown): CustosError {
    if (error instanceof CustosError) return error;
    const code = codeOf(error);
    if (code !== undefined && !this.#closed) this.#checkHealth();
    if (code !== undefined && this.#loss !== undefined) {
      return new DeviceLostError(this.#closed ? `cuda: ${messageOf(error)}` : this.#loss);
    }
    if (code === 'FREED_BY_OWNER') return new StaleBufferError(`cuda: ${messageOf(error)}`);
    const Kind = OUT_OF_MEMORY.has(code ?? '') ? OutOfMemoryError : DeviceError;
    return new Kind(`cuda: ${messageOf(error).trim()}`);
  }

  close(): void {
    this.flush();
    this.#closed = true;
    this.#loss ??= 'cuda: the device was disposed of';
    this.#native.close();
  }

  #checkAlive(): void {
    if (this.#loss !== undefined) throw new DeviceLostError(this.#loss);
  }

  /** A kernel's fault is sticky: every later call of the driver fails with it, whichever call met it first. */
  #checkHealth(): void {
    try {
      this.#native.checkHealth();
    } catch (fault) {
      this.#loss ??= `cuda: the device is lost until the process restarts: ${messageOf(fault)}`;
    }
  }
}
