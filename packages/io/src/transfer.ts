/** Moves arrays between files and a device, a slab at a time. */
import type { Device, DeviceBuffer, TypedArray } from '@custos/core';
import { BYTES, bytesOf, fromBF16Bits, fromF16Bits, STORAGE_ARRAY } from '@custos/core/backend';
import { isFloat8, widenFloat8 } from './float8.js';
import { widthOf } from './sizes.js';
import type { OutgoingArray, StoredArray, StoredDType } from './types.js';

const SLAB_BYTES = 2 ** 23;

interface Slab {
  readonly specs: readonly (number | [number, number])[];
  readonly size: number;
}

function sizeOf(shape: readonly number[]): number {
  return shape.reduce((product, length) => product * length, 1);
}

/** Slices of at most `most` elements that cover `shape` in row-major order. */
function* slabsOf(shape: readonly number[], most: number, indices: readonly number[] = []): Generator<Slab> {
  const size = sizeOf(shape);
  if (size <= most) {
    if (size > 0) yield { specs: indices, size };
    return;
  }
  const [length = 1, ...inner] = shape;
  const innerSize = size / length;
  const step = Math.floor(most / innerSize);
  for (let start = 0; start < length; start += step || 1) {
    const stop = Math.min(start + step, length);
    if (step === 0) yield* slabsOf(inner, most, [...indices, start]);
    else yield { specs: [...indices, [start, stop]], size: (stop - start) * innerSize };
  }
}

/** A view whose typed arrays have the layout of its memory. */
function asStored(buffer: DeviceBuffer): DeviceBuffer {
  return buffer.dtype === 'f16' || buffer.dtype === 'bf16' ? buffer.bitcast('u16') : buffer;
}

function reverseEach(bytes: Uint8Array, width: number): void {
  for (let start = 0; start < bytes.length; start += width) {
    for (let low = start, high = start + width - 1; low < high; low++, high--) {
      const byte = bytes[low]!;
      bytes[low] = bytes[high]!;
      bytes[high] = byte;
    }
  }
}

async function takeElements({ dtype, bigEndian, take }: StoredArray, count: number): Promise<TypedArray> {
  const bytes = await take(count * widthOf(dtype));
  if (isFloat8(dtype)) return widenFloat8(bytes, dtype);
  if (bigEndian) reverseEach(bytes, BYTES[dtype]);
  return new STORAGE_ARRAY[dtype](bytes.buffer);
}

function valuesOf(elements: TypedArray, dtype: StoredDType): TypedArray {
  // NumPy takes any byte but 0 as true.
  if (dtype === 'bool') return (elements as Uint8Array).map(Math.sign);
  if (dtype !== 'f16' && dtype !== 'bf16') return elements;
  return new Float32Array(elements as Uint16Array).map(dtype === 'f16' ? fromF16Bits : fromBF16Bits);
}

/** Fills `target`. Another dtype is converted on the host, so the device need not have the file's. */
export async function upload(device: Device, array: StoredArray, target: DeviceBuffer): Promise<void> {
  const { dtype, shape, columnMajor } = array;
  let first = true;
  for (const { specs, size } of slabsOf(columnMajor ? shape.toReversed() : shape, SLAB_BYTES / widthOf(dtype))) {
    const elements = await takeElements(array, size);
    // Else a device slower than the disk would queue the whole file.
    if (!first) await device.sync();
    first = false;
    device.scope(() => {
      const slab = (columnMajor ? target.T : target).slice(...specs);
      if (dtype === target.dtype) asStored(slab).write(elements);
      else slab.write(valuesOf(elements, dtype));
    });
  }
}

function* readSlabs(buffer: DeviceBuffer): Generator<Promise<Uint8Array>> {
  for (const { specs } of slabsOf(buffer.shape, SLAB_BYTES / BYTES[buffer.dtype])) {
    const read = buffer.device.scope(() => asStored(buffer.slice(...specs)).read()).then(bytesOf);
    // A save that has already failed never awaits the rest.
    read.catch(() => undefined);
    yield read;
  }
}

/** With `snapshot`, every read is begun now; otherwise each when its turn comes. */
export function download(buffer: DeviceBuffer, snapshot: boolean): OutgoingArray {
  const { dtype, shape, size } = buffer;
  const chunks = readSlabs(buffer);
  return { dtype, shape, byteLength: size * BYTES[dtype], chunks: snapshot ? [...chunks] : chunks };
}
