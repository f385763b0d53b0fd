/** Brings values to the host. */
import { CustosError, ShapeError } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { isThenable } from '../ir/realm.js';
import { showShape } from '../ir/shape.js';
import { STORAGE_ARRAY, type TypedArray } from '../ir/typed-array.js';
import type { Block } from '../memory/block.js';
import { copy } from '../ops/copy.js';
import { checkNestable, decode, nest } from '../ops/host-data.js';
import { tapesOf } from '../transforms/tape.js';
import type { Handle } from './handle.js';
import { runtimeOf, type Runtime } from './runtime.js';

/** Failures reject the promise. Only a read while tracing or under `vmap` throws, since such a function could not notice otherwise. */
export function reading<R>(buffer: Handle, op: string, read: () => Promise<R>): Promise<R> {
  runtimeOf(buffer).refuseWhileTracing(op, 'it has no values yet. Return the buffer, and read it after the call');
  if (buffer.view.batch !== null) runtimeOf(buffer).useMemory(op, buffer);
  try {
    return read();
  } catch (error) {
    return Promise.reject(error as Error);
  }
}

export function readBytes(buffer: Handle, op: string): Promise<ArrayBuffer> {
  const runtime = runtimeOf(buffer);
  const x = runtime.useMemory(op, buffer);
  const { backend, faults } = runtime.launcher;
  if (x.form.size === 0) return faults.guard(x.block, backend.sync()).then(() => new ArrayBuffer(0));
  return runtime.settling(({ sink }) => {
    const dense = x.form.contiguous ? x : copy(sink, op, x);
    const bytes = faults.guard(x.block, backend.read(dense.block.ptr!, dense.byteOffset, dense.form.bytes));
    return runtime.memory.collector.attend(bytes);
  });
}

/** Waits until the host may be lent these blocks. Work queued on them meanwhile is waited for too. */
export async function waitForHost({ launcher: { backend, faults } }: Runtime, blocks: readonly Block[]): Promise<void> {
  do {
    const idle = backend.sync();
    await Promise.all(blocks.map((block) => faults.guard(block, idle)));
  } while (blocks.some((block) => faults.including(null, block) !== null));
}

export function readValues(buffer: Handle, op: string): Promise<TypedArray> {
  // A pending read that held the buffer would keep it from garbage collection.
  const { dtype } = buffer.view;
  return readBytes(buffer, op).then((bytes) => decode(bytes, dtype));
}

export function readNested(buffer: Handle): Promise<unknown> {
  const { shape, dtype } = buffer.view;
  checkNestable('toArray', shape);
  return readValues(buffer, 'toArray').then((values) => nest(values, shape, dtype));
}

export function readItem(buffer: Handle): Promise<unknown> {
  if (buffer.view.form.size !== 1)
    throw new ShapeError(`item: needs exactly one element, not shape ${showShape(buffer.view.shape)}`);
  const { dtype } = buffer.view;
  return readBytes(buffer, 'item').then((bytes) => nest(decode(bytes, dtype), [], dtype));
}

/** Reads a buffer, and gives the function that copies it to `target`, into the lifetime that is current then. */
export function fetchFor(target: Runtime, op: string, buffer: Handle): Promise<() => Handle> {
  const form = denseForm(target.sink.requireAnyDType(op, buffer.view.dtype), buffer.view.shape);
  return readBytes(buffer, op).then(
    (bytes) => () => target.make(op, ({ sink }) => sink.upload(form, new Uint8Array(bytes))),
  );
}

export async function lend<R>(buffer: Handle, use: (array: TypedArray) => R): Promise<Awaited<R>> {
  const op = 'withHostView';
  if (typeof use !== 'function') throw new CustosError(`${op}: needs a function, not ${typeof use}`);
  const runtime = runtimeOf(buffer);
  const { backend } = runtime;
  const x = runtime.useMemory(op, buffer);
  const { block, form } = x;
  if (!form.contiguous) throw new ShapeError(`${op}: the buffer is not contiguous; view what it was made from`);
  for (const tape of tapesOf(runtime.context)) tape.refuseOverwrite(op, x);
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
      const result = use(
        new STORAGE_ARRAY[form.dtype](loan.buffer, loan.byteOffset, (form.isComplex ? 2 : 1) * form.size),
      );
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
