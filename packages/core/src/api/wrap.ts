/** `device.wrap`: buffers over memory that someone else owns. */
import { ForeignPtr } from '../backend/ptr.js';
import { BYTES, type DType } from '../ir/dtype.js';
import { CustosError, ShapeError, showValue } from '../ir/errors.js';
import { checkShape, showShape, sizeOf, type Shape } from '../ir/shape.js';
import { Block } from '../memory/block.js';
import { resolveShape } from '../ops/views.js';
import type { DeviceBuffer } from './buffer.js';
import type { Device } from './device.js';
import { backendOf, wrapMemory } from './interop.js';

/** The `memory` of all wrappers in one allocation, so that writes, the compiler and the tape see that they alias. */
class WrappedAllocation extends Block {
  #start = Infinity;
  #end = 0;

  /** Only a write of all that was wrapped clears a failed check. */
  cover(byteOffset: number, bytes: number): void {
    this.#start = Math.min(this.#start, byteOffset);
    this.#end = Math.max(this.#end, byteOffset + bytes);
    this.usedBytes = this.#end - this.#start;
  }
}

const wrapped = new WeakMap<Device, Map<unknown, WrappedAllocation>>();

/** Held once more. */
function allocationOf(device: Device, ptr: ForeignPtr): WrappedAllocation {
  const known = wrapped.get(device) ?? new Map<unknown, WrappedAllocation>();
  const recycle = (): void => void known.delete(ptr.allocation);
  const memory = known.get(ptr.allocation)?.hold() ?? new WrappedAllocation(ptr, 0, undefined, { recycle });
  wrapped.set(device, known.set(ptr.allocation, memory));
  return memory;
}

function checkPtr(device: Device, ptr: unknown): void {
  const backend = backendOf(device);
  const source = backend.convertForeign
    ? "pass what this device's ptrOf gives"
    : `${backend.info.backend} has no ptrOf; copy host data with from or adopt`;
  if (ptr instanceof ForeignPtr) {
    if (ptr.converter !== backend) throw new CustosError(`wrap: the ptr was made by another device: ${source}`);
  } else if (typeof ptr === 'object' && ptr !== null && 'flag' in ptr) {
    throw new CustosError(
      "wrap: this is a buffer's ptr, and a device manages that memory itself: " +
        'use the buffer or a view of it, or copy it with to(device)',
    );
  } else throw new CustosError(`wrap: needs a ptr, not ${showValue(ptr)}: ${source}`);
}

export function wrapForeign<T extends DType>(device: Device, ptr: ForeignPtr<T>, asked?: Shape): DeviceBuffer<T> {
  device.runtime.checkOpen('wrap');
  checkPtr(device, ptr);
  const { len, dtype } = ptr;
  asked ??= [len];
  const shape =
    Array.isArray(asked) && asked.includes(-1) ? resolveShape('wrap', [len], asked) : checkShape('wrap', asked);
  const size = sizeOf(shape);
  if (size > len) {
    throw new ShapeError(
      `wrap: the shape ${showShape(shape)} has ${size} elements, but the ptr has only ${len} of ${dtype}`,
    );
  }
  if (size === 0) return device.empty(shape, { dtype });
  const converted = backendOf(device).convertForeign!(ptr);
  const memory = allocationOf(device, ptr);
  memory.cover(ptr.byteOffset, size * BYTES[dtype]);
  const onRelease = (): void => {
    memory.release();
    converted.end();
  };
  try {
    return wrapMemory(device, converted.ptr, { shape, dtype, byteOffset: converted.byteOffset, memory, onRelease });
  } catch (error) {
    onRelease();
    throw error;
  }
}
