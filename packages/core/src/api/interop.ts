/** What a backend's own methods need in order to work with buffers. */
import type { Peers } from '../backend/peers.js';
import type { CollectiveAction } from '../ir/kinds/collective.js';
import { COLLECTIVE } from '../ops/collective.js';
import type { Backend } from '../backend/contract.js';
import { AllocFlag, type Ptr } from '../backend/ptr.js';
import { BYTES, type DType } from '../ir/dtype.js';
import { denseForm } from '../ir/form.js';
import type { Kernel } from '../ir/kernel.js';
import { checkShape, type Shape } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import type { Suspicion } from '../memory/suspicion.js';
import { restride, View } from '../steps/view.js';
import { refuseFollowed, tapesOf } from '../transforms/tape.js';
import type { DeviceBuffer } from './buffer.js';
import type { Device } from './device.js';

export function backendOf(device: Device): Backend {
  return device.runtime.backend;
}

/** Shows `watcher` each description that the device's backend is about to get. What it throws stops the call. */
export function watchKernels(device: Device, watcher: (kernel: Kernel) => void): void {
  device.runtime.launcher.watcher = watcher;
}

/** Makes the device a rank of a group, and gives the function that applies collectives on it. */
export function joinPeers(
  device: Device,
  peers: Peers,
): (x: DeviceBuffer, name: string, description: string, action: CollectiveAction) => DeviceBuffer {
  const { runtime } = device;
  const { rank, size } = (runtime.launcher.peers = peers);
  return (x, name, description, action) =>
    runtime.apply(COLLECTIVE, [runtime.use(name, x)], { name, description, action, rank, size });
}

/** For a backend's own method: throws unless the device is open, and has the dtype. */
export function checkDeviceDType(device: Device, op: string, dtype: DType): void {
  device.runtime.checkOpen(op);
  device.runtime.sink.requireDType(op, dtype);
}

export interface BufferMemory {
  /** The whole allocation, as untyped bytes. */
  readonly ptr: Ptr;
  /** Where the first element lies. */
  readonly byteOffset: number;
  /** The size of the elements, which is their extent only when they are contiguous. */
  readonly byteLength: number;
  readonly contiguous: boolean;
}

/** Where a live buffer lies. What is done there is beyond the tape and the compiler, so both refuse. */
export function memoryOf(buffer: DeviceBuffer, op: string = 'memoryOf'): BufferMemory {
  const { runtime } = buffer;
  const view = runtime.useMemory(op, buffer);
  refuseFollowed(runtime.context, op, view, 'a value into raw memory');
  runtime.settling((context) => tapesOf(context).forEach((tape) => tape.preserve(view)));
  const { block, byteOffset, form } = view;
  return { ptr: block.ptr!, byteOffset, byteLength: form.bytes, contiguous: form.contiguous };
}

/** Keeps a buffer's memory from being reused or freed until the returned function is called. */
export function holdMemory(buffer: DeviceBuffer): () => void {
  let block: Block | null = buffer.runtime.use('holdMemory', buffer).block.hold();
  return () => {
    block?.release();
    block = null;
  };
}

/** Carries a buffer's `IndexError` or `OverflowError` through memory of a backend's own, which is copied whole. */
export class FaultCarrier {
  #suspicion: Suspicion | null = null;

  copiedFrom(buffer: DeviceBuffer): void {
    this.#suspicion = buffer.view.block.memory.suspicion;
  }

  copiedTo(buffer: DeviceBuffer): void {
    const { runtime, view } = buffer;
    runtime.launcher.faults.written(view.block, view.form.bytes, this.#suspicion);
  }
}

export interface WrapOptions<T extends DType> {
  readonly shape: Shape;
  readonly dtype: T;
  readonly byteOffset?: number;
  /** A buffer, of any device, whose memory this is. The new buffer goes stale when that one does. Offsets count from the same byte in both. */
  readonly owner?: DeviceBuffer;
  /** Stands for the bytes that the buffer may share with other wrappers. By default, the owner's. */
  readonly memory?: Block;
  /** Called once, when nothing needs the memory any more; not after the device was disposed of. */
  readonly onRelease?: () => void;
}

/** A buffer, with an ordinary lifetime, on memory that the device's pool does not own. */
export function wrapMemory<T extends DType>(device: Device, ptr: Ptr, options: WrapOptions<T>): DeviceBuffer<T> {
  const { runtime } = device;
  const { dtype, byteOffset = 0, owner, onRelease } = options;
  runtime.checkOpen('wrap');
  runtime.refuseWhileTracing('wrap', 'wrap the memory first, and close over the buffer');
  const form = denseForm(runtime.sink.requireDType('wrap', dtype), checkShape('wrap', options.shape));
  const releaseOwner = owner && holdMemory(owner);
  const block = runtime.memory.pool.borrow(ptr, byteOffset + form.bytes, released(runtime, onRelease, releaseOwner));
  block.memory = options.memory ?? owner?.view.block.memory ?? block;
  block.usedBytes = form.bytes;
  block.idx = runtime.memory.count++;
  const storage = runtime.memory.begin(block, form, AllocFlag.Wrapper, 0);
  block.release();
  if (owner) runtime.memory.dependOn(storage, owner.storage);
  const view = restride(new View(form, block), form.shape, form.strides, byteOffset / BYTES[dtype]);
  const buffer = runtime.share(view, storage);
  buffer.epoch = storage.epoch;
  return buffer as DeviceBuffer<T>;
}

/** A function apart, so that the block's closure does not keep the buffer from garbage collection. */
function released(runtime: Device['runtime'], onRelease?: () => void, releaseOwner?: () => void): () => void {
  return () => {
    try {
      if (!runtime.closed) onRelease?.();
    } finally {
      releaseOwner?.();
    }
  };
}
