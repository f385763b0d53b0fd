import { FormatError, type DType } from '@custos/core';
import { BYTES } from '@custos/core/backend';
import { openFile } from '#files';
import type { Bytes, FileSource, Take } from './types.js';

export function isPath(source: unknown): source is string | URL {
  return typeof source === 'string' || source instanceof URL;
}

export async function openBytes(source: FileSource): Promise<Bytes> {
  if (isPath(source)) return openFile(source);
  const close = (): Promise<void> => Promise.resolve();
  if (source instanceof Blob) {
    const read: Bytes['read'] = async (offset, length) =>
      new Uint8Array(await source.slice(offset, offset + length).arrayBuffer());
    return { size: source.size, read, close };
  }
  if (!ArrayBuffer.isView(source) && !(source instanceof ArrayBuffer)) {
    throw new FormatError('the source must be a path, a file: URL, a Uint8Array, an ArrayBuffer or a Blob');
  }
  const all = ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
  return { size: all.length, read: async (offset, length) => all.slice(offset, offset + length), close };
}

export function truncated(needed: number | bigint, present: number): FormatError {
  return new FormatError(`the file is truncated: it needs ${needed} bytes where there are ${present}`);
}

/** Reads onwards from `offset`. */
export function takeFrom(bytes: Bytes, offset: number): Take {
  return async (length) => {
    if (offset + length > bytes.size) throw truncated(offset + length, bytes.size);
    offset += length;
    return bytes.read(offset - length, length);
  };
}

export function takeFromStream(reader: ReadableStreamDefaultReader<Uint8Array>): Take {
  let rest: Uint8Array = new Uint8Array(0);
  return async (length) => {
    const taken = new Uint8Array(length);
    for (let filled = 0; filled < length;) {
      if (rest.length === 0) {
        const { done, value } = await reader.read();
        if (done) throw truncated(length, filled);
        rest = value;
      }
      const part = rest.subarray(0, length - filled);
      taken.set(part, filled);
      filled += part.length;
      rest = rest.subarray(part.length);
    }
    return taken;
  };
}

export function startsWith(bytes: Uint8Array, prefix: readonly number[]): boolean {
  return prefix.every((byte, index) => bytes[index] === byte);
}

/** As a buffer's. It also bounds the work that a header can ask for. */
const MAX_RANK = 32;

/** The size that a header claims, as a bigint, so that no product wraps or rounds. */
export function claimedBytes(dtype: DType, shape: readonly number[]): bigint {
  if (shape.length > MAX_RANK)
    throw new FormatError(`the shape has ${shape.length} axes, and the limit is ${MAX_RANK}`);
  if (!shape.every((length) => Number.isSafeInteger(length) && length >= 0)) {
    throw new FormatError(`the shape ${JSON.stringify(shape)} is not a list of lengths`);
  }
  return shape.reduce((product, length) => product * BigInt(length), BigInt(BYTES[dtype]));
}

/** Runs `work`, and says where a `FormatError` from it arose. */
export async function within<T>(place: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof FormatError) throw new FormatError(`${place}: ${error.message}`, { cause: error });
    throw error;
  }
}
