import type { DType } from '../ir/dtype.js';
import { CustosError, ShapeError } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { isThenable } from '../ir/realm.js';
import { showShape } from '../ir/shape.js';
import { STORAGE_ARRAY, type TypedArray } from '../ir/typed-array.js';
import type { Block } from '../memory/block.js';
import { copy } from '../ops/copy.js';
import { checkNestable, decode, nest } from '../ops/host-data.js';
import type { DeviceBuffer } from './buffer.js';
import type { Device } from './device.js';
import type { Runtime } from './runtime.js';
import type { Alike, Element, MemoryArray, NestedAs, ReadArray, ShapeOf, Started } from './types.js';

/** A read gives the values as of the call, whatever happens to the buffer afterwards. */
export interface ReadMethods {
  /** The elements in row-major order, in an array of their own. */
  read<T extends DType>(this: DeviceBuffer<T>): Started<ReadArray[T]>;
  /** Nested arrays. Where types do not know the shape, they do not know the depth: say it, as in `as number[][]`. */
  toArray<B extends DeviceBuffer>(this: B): Started<NestedAs<Element<B['dtype']>, ShapeOf<B>>>;
  /** The value of a buffer with one element. */
  item<T extends DType>(this: DeviceBuffer<T>): Started<Element<T>>;
  /** A copy on another device. */
  to<B extends DeviceBuffer>(this: B, device: Device): Started<Alike<B>>;
  /**
   * Waits for the device, lends `use` an array over the buffer's own memory, and detaches that array afterwards. The
   * buffer must be contiguous, in memory that the host can reach, and is not usable while it is lent.
   */
  withHostView<T extends DType, R>(this: DeviceBuffer<T>, use: (array: MemoryArray[T]) => R): Started<Awaited<R>>;
}

/** Failures reject the promise. Only a read while tracing throws, since a traced function could not notice otherwise. */
function reading<R>(buffer: DeviceBuffer, op: string, read: () => Promise<R>): Promise<R> {
  buffer.runtime.refuseWhileTracing(op, 'it has no values yet. Return the buffer, and read it after the call');
  try {
    return read();
  } catch (error) {
    return Promise.reject(error as Error);
  }
}

/** @internal */
export function readBytes(buffer: DeviceBuffer, op: string): Promise<ArrayBuffer> {
  const { runtime } = buffer;
  const x = runtime.use(op, buffer);
  const { backend, faults } = runtime.launcher;
  if (x.form.size === 0) return faults.guard(x.block, backend.sync()).then(() => new ArrayBuffer(0));
  return runtime.withSink((sink) => {
    const dense = x.form.contiguous ? x : copy(sink, op, x);
    const bytes = faults.guard(x.block, backend.read(dense.block.ptr!, dense.byteOffset, dense.form.bytes));
    return runtime.memory.collector.attend(bytes);
  });
}

/** @internal Waits until the host may be lent these blocks. Work queued on them meanwhile is waited for too. */
export async function waitForHost({ launcher: { backend, faults } }: Runtime, blocks: readonly Block[]): Promise<void> {
  do {
    const idle = backend.sync();
    await Promise.all(blocks.map((block) => faults.guard(block, idle)));
  } while (blocks.some((block) => faults.including(null, block) !== null));
}

function readValues(buffer: DeviceBuffer, op: string): Promise<TypedArray> {
  // A pending read that held the buffer would keep it from garbage collection.
  const { dtype } = buffer;
  return readBytes(buffer, op).then((bytes) => decode(bytes, dtype));
}

function readNested(buffer: DeviceBuffer): Promise<unknown> {
  const { shape } = buffer;
  checkNestable('toArray', shape);
  return readValues(buffer, 'toArray').then((values) => nest(values, shape));
}

function readItem(buffer: DeviceBuffer): Promise<unknown> {
  if (buffer.size !== 1) throw new ShapeError(`item: needs exactly one element, not shape ${showShape(buffer.shape)}`);
  const { dtype } = buffer;
  return readBytes(buffer, 'item').then((bytes) => decode(bytes, dtype)[0]);
}

/** @internal Reads a buffer, and gives the function that copies it to `target`, into the lifetime that is current then. */
export function fetchFor(target: Runtime, op: string, buffer: DeviceBuffer): Promise<() => DeviceBuffer> {
  const form = denseForm(target.sink.requireDType(op, buffer.dtype), buffer.shape);
  return readBytes(buffer, op).then(
    (bytes) => () => target.make(op, (sink) => sink.upload(form, new Uint8Array(bytes))),
  );
}

function moveTo(buffer: DeviceBuffer, device: Device): Promise<DeviceBuffer> {
  if (!device?.runtime) throw new CustosError('to: needs an opened device');
  return fetchFor(device.runtime, 'to', buffer).then((arrive) => arrive());
}

async function lend<R>(buffer: DeviceBuffer, use: (array: TypedArray) => R): Promise<Awaited<R>> {
  const op = 'withHostView';
  if (typeof use !== 'function') throw new CustosError(`${op}: needs a function, not ${typeof use}`);
  const { runtime } = buffer;
  const { backend } = runtime;
  const x = runtime.use(op, buffer);
  const { block, form } = x;
  if (!form.contiguous) throw new ShapeError(`${op}: the buffer is not contiguous; view what it was made from`);
  runtime.tape?.refuseOverwrite(op, x);
  block.hold();
  try {
    await waitForHost(runtime, [block]);
    runtime.checkOpen(op);
    if (form.size === 0) return await use(new STORAGE_ARRAY[form.dtype](0));
    if (block.memory.lent) throw new CustosError(`${op}: the buffer's memory is lent to the host already`);
    const loan = backend.lend?.(block.ptr!, x.byteOffset, form.bytes);
    if (!loan)
      throw new CustosError(`${op}: the host cannot reach this memory of ${backend.info.name}; use read and write`);
    block.memory.lent = true;
    try {
      const result = use(new STORAGE_ARRAY[form.dtype](loan.buffer, loan.byteOffset, form.size));
      // A plain function's loan ends before any other task can run.
      return isThenable(result) ? await result : (result as Awaited<R>);
    } finally {
      block.memory.lent = false;
      loan.end();
    }
  } finally {
    block.release();
  }
}

/** @internal */
export const READ_METHODS = {
  read(this: DeviceBuffer): Promise<TypedArray> {
    return reading(this, 'read', () => readValues(this, 'read'));
  },

  toArray(this: DeviceBuffer): Promise<unknown> {
    return reading(this, 'toArray', () => readNested(this));
  },

  item(this: DeviceBuffer): Promise<unknown> {
    return reading(this, 'item', () => readItem(this));
  },

  to(this: DeviceBuffer, device: Device): Promise<DeviceBuffer> {
    return reading(this, 'to', () => moveTo(this, device));
  },

  withHostView(this: DeviceBuffer, use: (array: TypedArray) => unknown): Promise<unknown> {
    return reading(this, 'withHostView', () => lend(this, use));
  },
};
