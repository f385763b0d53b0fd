import { CustosError, DeviceBuffer, FormatError, type AnyBuffer } from '@custos/core';
import { replaceFile } from '#files';
import { declaredFormat } from './format.js';
import { checkUnicode, within } from './messages.js';
import { writeNpy } from './npy.js';
import { writeNpz } from './npz.js';
import { fileOptionsOf } from './options.js';
import { writeSafetensors } from './safetensors.js';
import { download } from './transfer.js';
import { flatten } from './tree.js';
import type { FileFormat, OutgoingArray } from './types.js';
import { isPath } from './values.js';

export type BufferTree =
  | AnyBuffer
  | readonly BufferTree[]
  | ReadonlyMap<string | number, BufferTree>
  | { readonly [name: string]: BufferTree };

/** `R` is one of these where it holds nothing but buffers and methods. It admits interfaces and classes. */
export type OnlyBuffers<R> = R extends AnyBuffer | ((...args: never[]) => unknown)
  ? R
  : R extends ReadonlyMap<infer Key, infer Value>
    ? ReadonlyMap<Key, OnlyBuffers<Value>>
    : R extends object
      ? { readonly [K in keyof R]: OnlyBuffers<R[K]> }
      : never;

/** One buffer for `.npy`; buffers in nested objects, arrays and maps for `.npz` and `.safetensors`. */
export type Saveable<R> = BufferTree | (R & OnlyBuffers<R>);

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

function downloadAll(tree: unknown, snapshot: boolean): Map<string, OutgoingArray> {
  const buffers = flatten(tree);
  for (const name of buffers.keys()) checkUnicode(name);
  return new Map([...buffers].map(([name, buffer]) => [name, download(buffer, snapshot)]));
}

function encode(data: unknown, path: string | URL | undefined, options: SaveOptions): AsyncIterable<Uint8Array> {
  const format = declaredFormat(path, options.format);
  const { compress = false, metadata, snapshot = true } = options;
  if (!format)
    throw new FormatError('no format: end the path in .npy, .npz or .safetensors, or pass the option format');
  if (compress && format !== 'npz') throw new FormatError(`only .npz can be compressed, not .${format}`);
  if (metadata && format !== 'safetensors') throw new FormatError(`only .safetensors holds metadata, not .${format}`);
  if (format === 'npz') return writeNpz(downloadAll(data, snapshot), compress);
  if (format === 'safetensors') return writeSafetensors(downloadAll(data, snapshot), metadata ?? undefined);
  if (!(data instanceof DeviceBuffer))
    throw new FormatError(
      '.npy holds one buffer: pass one, as from device.from, or use .npz or .safetensors for several',
    );
  return writeNpy(download(data, snapshot));
}

/** Writes a file, in Node. If that fails, a file that was already there stays as it was. Of several calls, the last wins. */
export function save<R>(path: string | URL, data: Saveable<R>, options: SaveOptions = {}): Promise<void> {
  if (!isPath(path)) return Promise.reject(new CustosError('save: the path comes first, as in save(path, buffer)'));
  return within(`save: ${String(path)}`, () => replaceFile(path, encode(data, path, fileOptionsOf('save', options))));
}

/** The bytes that `save` would write. */
export function toBytes<R>(
  data: Saveable<R>,
  options: SaveOptions & { readonly format: FileFormat },
): Promise<Uint8Array<ArrayBuffer>> {
  return within('toBytes', async () => {
    const chunks: Uint8Array[] = [];
    for await (const chunk of encode(data, undefined, fileOptionsOf('toBytes', options))) chunks.push(chunk);
    const bytes = new Uint8Array(chunks.reduce((total, chunk) => total + chunk.length, 0));
    let filled = 0;
    for (const chunk of chunks) {
      bytes.set(chunk, filled);
      filled += chunk.length;
    }
    return bytes;
  });
}
