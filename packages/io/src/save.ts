import { CustosError, DeviceBuffer, FormatError } from '@custos/core';
import { replaceFile } from '#files';
import { isPath, within } from './bytes.js';
import { declaredFormat } from './format.js';
import { writeNpy } from './npy.js';
import { writeNpz } from './npz.js';
import { writeSafetensors } from './safetensors.js';
import { download } from './transfer.js';
import type { FileFormat, OutgoingArray } from './types.js';

/** One buffer for `.npy`; an object of buffers for `.npz` and `.safetensors`. */
export type Saveable<R> = DeviceBuffer | { readonly [K in keyof R]: DeviceBuffer };

export interface SaveOptions {
  /** By default the path's extension. */
  readonly format?: FileFormat;
  /** Deflates a `.npz` file. */
  readonly compress?: boolean;
  /** Text to store in a `.safetensors` file. */
  readonly metadata?: Readonly<Record<string, string>>;
  /**
   * By default the values are those at the call, which takes a copy of them on the host. With `false` they are read
   * a few megabytes at a time, and the buffers must stay alive and unchanged until the promise settles.
   */
  readonly snapshot?: boolean;
}

/** A promise, a `Map` or a class with private fields shows no entries, and would be saved as an empty file. */
function isRecord(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  if (value instanceof DeviceBuffer || ArrayBuffer.isView(value)) return false;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value) as object) || Object.keys(value).length > 0;
}

function downloadAll(record: unknown, format: FileFormat, snapshot: boolean): Map<string, OutgoingArray> {
  if (!isRecord(record)) {
    throw new FormatError(`.${format} holds named arrays: pass an object of buffers, such as { weights }`);
  }
  const entries = Object.entries(record);
  const stray = entries.find(([, value]) => !(value instanceof DeviceBuffer));
  if (stray) throw new FormatError(`${JSON.stringify(stray[0])} is not a buffer`);
  return new Map(entries.map(([name, buffer]: [string, DeviceBuffer]) => [name, download(buffer, snapshot)]));
}

function encode(data: unknown, format: FileFormat | undefined, options: SaveOptions): AsyncIterable<Uint8Array> {
  const { compress = false, metadata, snapshot = true } = options;
  if (!format)
    throw new FormatError('no format: end the path in .npy, .npz or .safetensors, or pass the option format');
  if (compress && format !== 'npz') throw new FormatError(`only .npz can be compressed, not .${format}`);
  if (metadata && format !== 'safetensors') throw new FormatError(`only .safetensors holds metadata, not .${format}`);
  if (format === 'npz') return writeNpz(downloadAll(data, format, snapshot), compress);
  if (format === 'safetensors') return writeSafetensors(downloadAll(data, format, snapshot), metadata);
  if (!(data instanceof DeviceBuffer))
    throw new FormatError(
      '.npy holds one buffer: pass one, as from device.from, or use .npz or .safetensors for several',
    );
  return writeNpy(download(data, snapshot));
}

/** Writes a file, in Node. If that fails, a file that was already there stays as it was. */
export function save<R>(path: string | URL, data: Saveable<R>, options: SaveOptions = {}): Promise<void> {
  if (!isPath(path)) return Promise.reject(new CustosError('save: the path comes first, as in save(path, buffer)'));
  return within(`save: ${String(path)}`, () =>
    replaceFile(path, encode(data, declaredFormat(path, options.format), options)),
  );
}

/** The bytes that `save` would write. */
export function toBytes<R>(
  data: Saveable<R>,
  options: SaveOptions & { readonly format: FileFormat },
): Promise<Uint8Array<ArrayBuffer>> {
  return within('toBytes', async () => {
    const chunks: Uint8Array[] = [];
    for await (const chunk of encode(data, declaredFormat(undefined, options?.format), options ?? {}))
      chunks.push(chunk);
    const bytes = new Uint8Array(chunks.reduce((total, chunk) => total + chunk.length, 0));
    let filled = 0;
    for (const chunk of chunks) {
      bytes.set(chunk, filled);
      filled += chunk.length;
    }
    return bytes;
  });
}
