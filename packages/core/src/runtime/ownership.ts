/** Which handles own a storage, and which lifetime. */
import { AllocFlag } from '../backend/ptr.js';
import type { Strand } from '../memory/lifetimes.js';
import type { Memory } from '../memory/memory.js';
import type { Lifetime, Storage } from '../memory/storage.js';
import type { Handle } from './handle.js';
import { runtimeOf, type Runtime } from './runtime.js';
import { forEachBuffer } from './trees.js';

/** Makes a handle one of those whose `dispose` frees its memory. */
export function claim(buffer: Handle): void {
  const { storage } = buffer;
  if (buffer.epoch === storage.epoch) return;
  buffer.epoch = storage.epoch;
  storage.owners++;
}

/** The handles that take memory out of its lifetime become its owners, since the first may be out of reach. */
function move(memory: Memory, storage: Storage, lifetime: Lifetime | null, leavesCache: boolean): void {
  storage.epoch++;
  storage.owners = 0;
  memory.move(storage, lifetime, leavesCache);
}

/** Gives the enclosing lifetime whatever `result` holds of a scope's memory. */
function handOver(memory: Memory, result: unknown, ending: Lifetime): void {
  let moved: Set<Storage> | undefined;
  forEachBuffer(result, (buffer) => {
    const { storage } = buffer;
    if (buffer.ended !== null) return;
    if (storage.lifetime === ending) {
      move(memory, storage, memory.lifetime, false);
      (moved ??= new Set()).add(storage);
    }
    if (moved?.has(storage)) claim(buffer);
  });
}

export function inScope<R>({ memory }: Runtime, reason: string, fn: () => R): R {
  const frame = memory.lifetimes.enterScope();
  let result: R | undefined;
  try {
    return (result = fn());
  } finally {
    memory.lifetimes.leaveScope(frame, reason, () => handOver(memory, result, frame.current));
  }
}

export async function inTask<R>({ memory }: Runtime, task: Strand, fn: () => R): Promise<Awaited<R>> {
  const { lifetimes } = memory;
  let result: Awaited<R> | undefined;
  try {
    return (result = await lifetimes.runInTask(task, fn));
  } finally {
    lifetimes.leaveTask(task, 'the end of the device.task that made it', () => handOver(memory, result, task.base!));
  }
}

export function keep<B extends Handle>(buffer: B): B {
  const runtime = runtimeOf(buffer);
  if (runtime.tracing) runtime.refuseWhileTracing('keep', 'return the buffer instead');
  runtime.use('keep', buffer);
  const { storage } = buffer;
  if (storage.lifetime !== null) move(runtime.memory, storage, null, true);
  else if (storage.flag === AllocFlag.Wrapper && storage.lease !== null) runtime.memory.move(storage, null, true);
  claim(buffer);
  return buffer;
}

export function unkeep<B extends Handle>(buffer: B): B {
  const runtime = runtimeOf(buffer);
  if (runtime.tracing) runtime.refuseWhileTracing('unkeep', 'it owns only what it makes');
  runtime.use('unkeep', buffer);
  const { storage } = buffer;
  if (storage.lifetime === null && buffer.epoch === storage.epoch)
    runtime.memory.move(storage, runtime.memory.lifetime, false);
  return buffer;
}

export function dispose(buffer: Handle): void {
  const runtime = runtimeOf(buffer);
  const { storage } = buffer;
  if (buffer.ended !== null || storage.ended !== null) return;
  if (runtime.isRehearsing && storage.block.ptr !== null) return;
  const { tracing } = runtime;
  if (tracing && (!tracing.made.has(buffer) || tracing.parameters.has(buffer)))
    runtime.refuseWhileTracing('dispose', 'the buffer was made outside it');
  buffer.ended = 'dispose()';
  if (buffer.epoch === storage.epoch && --storage.owners === 0) runtime.memory.end(storage, 'dispose() of its owner');
}
