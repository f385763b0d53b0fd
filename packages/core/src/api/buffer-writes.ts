import type { DType } from '../ir/dtype.js';
import { CustosError, DTypeError, ShapeError } from '../ir/errors.js';
import { sameNumbers, showShape } from '../ir/shape.js';
import { dtypeOfArray, isTypedArray, type TypedArray } from '../ir/typed-array.js';
import { assign, writeBytes } from '../ops/copy.js';
import { encode, hostDTypeOf, survey, type HostData } from '../ops/host-data.js';
import { put } from '../ops/indexing.js';
import { sameElements } from '../steps/view.js';
import { reshape } from '../ops/views.js';
import type { Broadcast, Operand, Value } from './buffer-arithmetic.js';
import { indicesView, onlyAxis, type Indices } from './buffer-copies.js';
import type { DeviceBuffer } from './buffer.js';
import type { FitsIn, HoldsIndices, ReadArray, Started } from './types.js';

/** Memory that is no buffer and copies to and from buffers itself, such as a CUDA array. */
export interface CopyPartner<T extends DType> {
  readonly dtype: T;
  copyFrom(source: DeviceBuffer<T>): unknown;
  copyTo(target: DeviceBuffer<T>): unknown;
}

/** The typed array that `read` gives for a dtype, over any kind of memory. */
export type HostArray<T extends DType> = Extract<TypedArray, Pick<ReadArray[T], typeof Symbol.toStringTag>>;

/**
 * These work through any view but a broadcast one, and return the buffer. Host data is taken at the call. A source
 * that overlaps the target behaves as if it were copied first.
 */
export interface WriteMethods {
  /** Takes as many values as the buffer has, flat or nested in its shape, and converts them as `from` does. */
  write(data: HostData): this;
  fill(value: Value): this;
  /** Fills with zeros. */
  clear(): this;
  /** Broadcasts the source. Refuses a dtype that would have to be narrowed. */
  assign<B extends DeviceBuffer, O extends Operand>(this: B, source: Broadcast<B, O> & FitsIn<O, B['dtype']>): B;
  /** Writes `values` where `take` would read. Of equal indices, the last wins. */
  put<B extends DeviceBuffer, I extends Indices, O extends Operand>(
    this: B,
    indices: I & HoldsIndices<I>,
    values: O & FitsIn<O, B['dtype']>,
    axis?: number,
  ): B;
  /** Copies in row-major order from a source of the same dtype and size. */
  copyFrom<T extends DType>(
    this: DeviceBuffer<T>,
    source: DeviceBuffer<NoInfer<T>> | HostArray<NoInfer<T>> | CopyPartner<NoInfer<T>>,
  ): this;
  /** A typed array is filled when the promise resolves. */
  copyTo<T extends DType>(this: DeviceBuffer<T>, target: HostArray<NoInfer<T>>): Started<void>;
  copyTo<T extends DType>(this: DeviceBuffer<T>, target: DeviceBuffer<NoInfer<T>> | CopyPartner<NoInfer<T>>): void;
}

function checkCopy(op: string, buffer: DeviceBuffer, dtype: DType, size: number, expected: DType = buffer.dtype): void {
  if (dtype !== expected)
    throw new DTypeError(`${op}: dtypes differ: the buffer has ${buffer.dtype}, the other side ${dtype}`);
  if (size !== buffer.size)
    throw new ShapeError(`${op}: sizes differ: the buffer has ${buffer.size} elements, the other side ${size}`);
}

function isPartner(value: unknown): boolean {
  return typeof value === 'object' && value !== null && 'copyTo' in value && !('storage' in value);
}

function assignTo(buffer: DeviceBuffer, op: string, operand: unknown): DeviceBuffer {
  const source = buffer.runtime.argument(op, operand);
  return buffer.runtime.write(op, buffer, source, (sink, target) => assign(sink, op, target, source));
}

function writeData(buffer: DeviceBuffer, op: string, data: HostData): DeviceBuffer {
  const surveyed = survey(op, data);
  if (surveyed.shape.length > 1 && !sameNumbers(surveyed.shape, buffer.shape)) {
    throw new ShapeError(
      `${op}: data of shape ${showShape(surveyed.shape)} for a buffer of shape ${showShape(buffer.shape)}`,
    );
  }
  return buffer.runtime.write(op, buffer, 0, (sink, target) =>
    writeBytes(sink, op, target, encode(op, surveyed, target.dtype)),
  );
}

function copyBetween(op: string, own: DeviceBuffer, source: DeviceBuffer, target: DeviceBuffer): void {
  const { runtime } = own;
  const from = runtime.use(op, source);
  const other = own === source ? runtime.use(op, target) : from;
  checkCopy(op, own, other.dtype, other.form.size);
  if (sameElements(from, target.view)) throw new CustosError(`${op}: the source is the target itself`);
  runtime.write(op, target, from, (sink, to) => assign(sink, op, to, reshape(sink, from, to.shape)));
}

/** @internal */
export const WRITE_METHODS = {
  write(this: DeviceBuffer, data: HostData): DeviceBuffer {
    return writeData(this, 'write', data);
  },

  fill(this: DeviceBuffer, value: Value): DeviceBuffer {
    return assignTo(this, 'fill', value);
  },

  clear(this: DeviceBuffer): DeviceBuffer {
    return assignTo(this, 'clear', 0);
  },

  assign(this: DeviceBuffer, source: Operand): DeviceBuffer {
    return assignTo(this, 'assign', source);
  },

  put(this: DeviceBuffer, indices: Indices, values: Operand, axis?: number): DeviceBuffer {
    const { runtime } = this;
    const source = runtime.argument('put', values);
    return runtime.write('put', this, source, (sink, target) =>
      put(sink, target, indicesView(runtime, 'put', indices), source, onlyAxis('put', axis, target.shape)),
    );
  },

  copyFrom(this: DeviceBuffer, source: DeviceBuffer | TypedArray | CopyPartner<DType>): DeviceBuffer {
    if (isTypedArray(source)) {
      checkCopy('copyFrom', this, dtypeOfArray(source), source.length, hostDTypeOf(this.dtype));
      return writeData(this, 'copyFrom', source);
    }
    if (isPartner(source)) (source as CopyPartner<DType>).copyTo(this);
    else copyBetween('copyFrom', this, source as DeviceBuffer, this);
    return this;
  },

  copyTo(this: DeviceBuffer, target: DeviceBuffer | TypedArray | CopyPartner<DType>): Promise<void> | undefined {
    if (isTypedArray(target)) {
      checkCopy('copyTo', this, dtypeOfArray(target), target.length, hostDTypeOf(this.dtype));
      return this.read().then((values) => (target as Float32Array).set(values as Float32Array));
    }
    if (isPartner(target)) (target as CopyPartner<DType>).copyFrom(this);
    else copyBetween('copyTo', this, this, target as DeviceBuffer);
    return undefined;
  },
};
