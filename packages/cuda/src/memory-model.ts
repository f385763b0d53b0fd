/** The memory contracts of the Rust crate accel. A CUDA buffer implements them all but `Allocatable`, which is the device's. */
import type { CreateOptions, DeviceBuffer, DType, HostArray, MemoryArray, Shape, Value } from '@custos/core';
import type { CUDAArray } from './array.js';

/** Registered host memory is `'pageLocked'`, and managed memory is `'device'`. */
export type MemoryType = 'host' | 'pageLocked' | 'device' | 'array';

/** Elements somewhere in the address space that the host and the card share. */
export interface Memory {
  /** Of the first element. An array has none, and gives the driver's handle. */
  readonly headAddress: bigint;
  /** The number of elements. */
  readonly size: number;
  readonly memoryType: MemoryType;
}

/** Copies in row-major order between any two kinds of memory of one dtype and size. */
export interface Memcpy<T extends DType> {
  copyFrom(source: DeviceBuffer<T> | CUDAArray<T> | HostArray<T>): this;
  /** A typed array is filled when the promise resolves. */
  copyTo(target: HostArray<T>): Promise<void>;
  copyTo(target: DeviceBuffer<T> | CUDAArray<T>): void;
}

export interface Memset {
  fill(value: Value): this;
}

/** Makes memory of the kind that the option `memory` names. */
export interface Allocatable {
  empty<T extends DType = 'f32'>(shape: Shape, options?: CreateOptions<T>): DeviceBuffer<T>;
  zeros<T extends DType = 'f32'>(shape: Shape, options?: CreateOptions<T>): DeviceBuffer<T>;
  full<T extends DType = 'f32'>(shape: Shape, value: number, options?: CreateOptions<T>): DeviceBuffer<T>;
}

/** Memory that the host can reach as one run of elements: registered, page-locked or managed. */
export interface Continuous<T extends DType> {
  withHostView<R>(this: Continuous<T> | DeviceBuffer<T>, use: (array: MemoryArray[T]) => R): Promise<Awaited<R>>;
}

/** Memory that the driver keeps track of. */
export interface Managed {
  /** The same for all views of one allocation, and never given to another in this process. */
  readonly bufferId: bigint;
}
