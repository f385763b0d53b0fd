/** CUDA arrays: memory laid out for the texture units, which the host reaches only by copy. */
import {
  CustosError,
  DeviceBuffer,
  DeviceError,
  DTypeError,
  OutOfMemoryError,
  ShapeError,
  type Device,
  type DType,
  type HostArray,
  type KernelResource,
  type ReadArray,
  type Value,
} from '@custos/core';
import { BYTES, FaultCarrier, isTypedArray, memoryOf, sizeOf } from '@custos/core/backend';
import { arrayFormat, sampling, type ArrayFormat, type ArrayOptions, type TextureOptions } from './array-format.js';
import type { CUDABackend } from './backend.js';
import type { Memcpy, Memory, Memset } from './memory-model.js';
import type { NativeDevice } from './native.js';
import type { CUDAPtr } from './ptr.js';
import type { TextureHandles } from './raw.js';
import { Resource, type Remove } from './resource.js';

/** A `cudaTextureObject_t` or `cudaSurfaceObject_t` argument of a kernel. It lives as long as its array. */
export interface ArrayView<T extends DType = DType> extends KernelResource {
  readonly array: CUDAArray<T>;
}

type OnDevice<T extends DType> = DeviceBuffer<T> | CUDAArray<T>;

let lastViewId = 0;

function remover(views: TextureHandles, ids: ReadonlyMap<string, number>): Remove {
  return (native, handle) => {
    for (const id of ids.values()) {
      native.removeView(views.get(id)!);
      views.delete(id);
    }
    native.removeArray(handle);
  };
}

/** It lives until `dispose`, `using` or garbage collection: no pass or scope ends it. */
export class CUDAArray<out T extends DType = DType> implements Memory, Memcpy<T>, Memset, Disposable {
  readonly memoryType = 'array';
  readonly dtype: T;
  /** `[depth or layers, height, width, channels]`, without those that were left off, and without a single channel. */
  readonly shape: readonly number[];
  readonly size: number;
  readonly #backend: CUDABackend;
  readonly #faults = new FaultCarrier();
  readonly #resource: Resource;
  /** Of its textures, by their sampling, and of its surface. */
  readonly #viewIds = new Map<string, number>();

  /** @internal */
  constructor(
    readonly device: Device,
    backend: CUDABackend,
    options: ArrayOptions<T>,
  ) {
    const format = arrayFormat(options);
    this.dtype = options.dtype;
    this.shape = format.shape;
    this.size = sizeOf(format.shape);
    this.#backend = backend;
    this.#resource = this.#allocate(format);
    try {
      this.#through((staged) => this.#copy('array', staged.clear(), true));
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  get headAddress(): bigint {
    return this.#backend.connection.call((native) => native.arrayAddress(this.#resource.handle('headAddress')));
  }

  copyFrom<U extends DType>(this: CUDAArray<U>, source: OnDevice<NoInfer<U>> | HostArray<NoInfer<U>>): this;
  copyFrom(source: unknown): this {
    const op = 'copyFrom';
    this.#check(op, source);
    if (source instanceof DeviceBuffer && memoryOf(source, op).contiguous) this.#copy(op, source, true);
    else this.#through((staged) => this.#copy(op, staged.copyFrom(source as HostArray<T>), true));
    return this;
  }

  /** A typed array is filled when the promise resolves. */
  copyTo<U extends DType>(this: CUDAArray<U>, target: HostArray<NoInfer<U>>): Promise<void>;
  copyTo<U extends DType>(this: CUDAArray<U>, target: OnDevice<NoInfer<U>>): void;
  copyTo(target: unknown): Promise<void> | void {
    const op = 'copyTo';
    this.#check(op, target);
    if (target instanceof DeviceBuffer && memoryOf(target, op).contiguous) this.#copy(op, target, false);
    else return this.#through((staged) => this.#copy(op, staged, false).copyTo(target as HostArray<T>));
  }

  /** The elements in row-major order, channels last. */
  async read(): Promise<ReadArray[T]> {
    return this.#through((staged) => this.#copy('read', staged, false).read());
  }

  /** Sets every channel of every texel. */
  fill(value: Value): this {
    this.#through((staged) => this.#copy('fill', staged.fill(value), true));
    return this;
  }

  /** For reading with `tex2D` and the like. */
  texture(options: TextureOptions = {}): ArrayView<T> {
    const settings = sampling(this.dtype, options);
    return this.#view('texture', settings.join(), (native, array) => native.addTexture(array, ...settings));
  }

  /** For reading and writing with `surf2Dread`, `surf2Dwrite` and the like. */
  surface(): ArrayView<T> {
    return this.#view('surface', 'surface', (native, array) => native.addSurface(array));
  }

  /** Waits for the work that uses it. A second call does nothing. */
  dispose(): void {
    this.#resource.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #allocate({ descriptor }: ArrayFormat): Resource {
    const { connection, userKernels } = this.#backend;
    const remove = remover(userKernels.views, this.#viewIds);
    const allocate = (): Resource =>
      new Resource(
        connection,
        'array',
        (native) => native.addArray(...descriptor),
        remove,
        this.size * BYTES[this.dtype],
      );
    try {
      return allocate();
    } catch (error) {
      if (error instanceof DeviceError && error.message.includes('CUDA_ERROR_INVALID_VALUE')) {
        throw new ShapeError(`array: [${this.shape.join(', ')}] is past what ${this.device.info.name} allows an array`);
      }
      if (!(error instanceof OutOfMemoryError)) throw error;
      this.device.trim();
      return allocate();
    }
  }

  /** A typed array's dtype and length are checked by the buffer that it passes through. */
  #check(op: string, other: unknown): void {
    this.#resource.handle(op);
    if (isTypedArray(other)) return;
    if (!(other instanceof DeviceBuffer || other instanceof CUDAArray)) {
      throw new DTypeError(`${op}: needs a buffer, an array or a typed array`);
    }
    if (other === this) throw new CustosError(`${op}: the source is the target itself`);
    if (other.device !== this.device)
      throw new CustosError(`${op}: the array and the other side are on different devices`);
    if (other.dtype !== this.dtype) {
      throw new DTypeError(`${op}: dtypes differ: the array has ${this.dtype}, the other side ${other.dtype}`);
    }
    if (other.size !== this.size) {
      throw new ShapeError(`${op}: sizes differ: the array has ${this.size} elements, the other side ${other.size}`);
    }
  }

  /** Lends `use` a contiguous buffer like this array, since the driver copies only between those and arrays. */
  #through<R>(use: (staged: DeviceBuffer<T>) => R): R {
    using staged = this.device.empty(this.shape, { dtype: this.dtype });
    return use(staged);
  }

  #copy(op: string, buffer: DeviceBuffer<T>, toArray: boolean): DeviceBuffer<T> {
    const { ptr, byteOffset } = memoryOf(buffer, op);
    const array = this.#resource.handle(op);
    this.#backend.connection.call((native) => native.copyArray(array, (ptr as CUDAPtr).handle, byteOffset, toArray));
    if (toArray) this.#faults.copiedFrom(buffer);
    else this.#faults.copiedTo(buffer);
    return buffer;
  }

  #view(op: string, key: string, add: (native: NativeDevice, array: number) => number): ArrayView<T> {
    const { connection, userKernels } = this.#backend;
    const array = this.#resource.handle(op);
    if (!this.#viewIds.has(key)) {
      const view = connection.call((native) => add(native, array));
      userKernels.views.set(++lastViewId, view);
      this.#viewIds.set(key, lastViewId);
    }
    return { kernelResource: this.#viewIds.get(key)!, array: this };
  }
}
