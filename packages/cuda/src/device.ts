import { markAsUntransferable } from 'node:worker_threads';
import {
  CustosError,
  Device,
  DeviceBuffer,
  DTypeError,
  type DeviceDescription,
  type DType,
  type ForeignPtr,
  type OpenOptions,
  type TypedArray,
} from '@custos/core';
import {
  checkDeviceDType,
  dtypeOfArray,
  isTypedArray,
  listOrNone,
  wrapMemory,
  type DTypeOfData,
} from '@custos/core/backend';
import type { ArrayOptions } from './array-format.js';
import { CUDAArray } from './array.js';
import { CUDABackend } from './backend.js';
import { listCards, loadDriver } from './driver.js';
import { AddressPtr, checkAddress } from './foreign.js';
import type { Allocatable, MemoryType } from './memory-model.js';
import { checkOptions, type CUDAOptions } from './options.js';
import { CUDAEvent, CUDAStream } from './streams.js';

/** An NVIDIA card. */
export class CUDA extends Device implements Allocatable {
  static readonly backend = 'cuda';
  readonly #backend: CUDABackend;

  private constructor(backend: CUDABackend, options: OpenOptions) {
    super(backend, options);
    this.#backend = backend;
  }

  /** Opens the card that `index` names, or else `CUSTOS_CU_DEVICE_IDX`, or else the first. */
  static async open(options: CUDAOptions = {}): Promise<CUDA> {
    const checked = checkOptions(options);
    return new CUDA(CUDABackend.open(checked.index, checked), checked);
  }

  /** Empty where there is no driver or no card. */
  static async list(): Promise<DeviceDescription[]> {
    return listOrNone(() => listCards(loadDriver()));
  }

  /**
   * Page-locks the array's memory, and gives a buffer on it. The array is held until the buffer ends, and its
   * `ArrayBuffer` can never again be transferred. Await `sync` before the host touches what queued work uses.
   */
  register<A extends TypedArray>(array: A): DeviceBuffer<DTypeOfData<A>> {
    if (!isTypedArray(array)) throw new DTypeError('register: needs a typed array');
    const dtype = dtypeOfArray(array) as DTypeOfData<A>;
    if (array.length === 0) return this.empty([0], { dtype, memory: 'pageLocked' });
    if ((array.buffer as { resizable?: boolean }).resizable) {
      throw new CustosError("register: the array's buffer is resizable, so its memory could go while the card uses it");
    }
    const backend = this.#backend;
    const { ptr, byteOffset } = backend.allocator.register(array);
    try {
      // A transfer would let another owner free the memory under the card.
      markAsUntransferable(array.buffer);
      return wrapMemory(this, ptr, { shape: [array.length], dtype, byteOffset, onRelease: () => backend.free(ptr) });
    } catch (error) {
      backend.free(ptr);
      throw error;
    }
  }

  /**
   * Describes `length` elements of device or managed memory that another library owns, for `wrap`. Operations on it
   * are in order with the default stream, and with every stream that blocks on that one.
   */
  ptrOf<T extends DType>(address: bigint | number, length: number, dtype: T): ForeignPtr<T> {
    checkDeviceDType(this, 'ptrOf', dtype);
    return new AddressPtr(this.#backend, checkAddress(this.#backend.connection, address, length, dtype), length, dtype);
  }

  /** A CUDA array of zeros: 1D, 2D or 3D, or layers of 1D or 2D. */
  array<T extends DType>(options: ArrayOptions<T>): CUDAArray<T> {
    return new CUDAArray(this, this.#backend, options);
  }

  /** What the driver says of the memory where the first element lies. */
  memoryType(memory: DeviceBuffer | CUDAArray | TypedArray): MemoryType {
    if (isTypedArray(memory)) return this.#backend.connection.call((native) => native.describeHost(memory)).memoryType;
    if (memory instanceof DeviceBuffer || memory instanceof CUDAArray) return memory.memoryType;
    throw new DTypeError('memoryType: needs a buffer, an array or a typed array');
  }

  /** The card's memory in bytes. What this device holds idle is not free until `trim`. */
  memoryInfo(): { readonly free: number; readonly total: number } {
    return this.#backend.connection.call((native) => native.memoryInfo());
  }

  /** Where each of NVIDIA's libraries was found, or else why not, and how to get it. It loads them, which blocks. */
  libraries(): {
    readonly NVRTC: string;
    readonly cuBLAS: string;
    readonly cuDNN: string;
    readonly cuFFT: string;
    readonly cuSOLVER: string;
  } {
    return this.#backend.libraries();
  }

  stream(): CUDAStream {
    return new CUDAStream(this.#backend.connection);
  }

  /** Marks the end of the work queued so far: on the device's own stream, or inside a stream's `run` on that one. */
  event(): CUDAEvent {
    return new CUDAEvent(this.#backend.connection);
  }
}
