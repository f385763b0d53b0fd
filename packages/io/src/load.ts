import { CustosError, Device, FormatError, type DeviceBuffer, type DType } from '@custos/core';
import { isPath, openBytes, within } from './bytes.js';
import { declaredFormat, formatOf } from './format.js';
import { readNpy } from './npy.js';
import { readNpz } from './npz.js';
import { readSafetensors } from './safetensors.js';
import { upload } from './transfer.js';
import type { ArrayInfo, Contents, FileFormat, FileSource, StoredArray } from './types.js';

export interface InspectOptions<K extends string = string> {
  /** The arrays to take from a `.npz` or `.safetensors` file. The others are never read. All by default. */
  readonly keys?: readonly K[];
  /** By default the path's extension, or else what the bytes show. */
  readonly format?: FileFormat;
}

export interface LoadOptions<T extends DType = DType, K extends string = string> extends InspectOptions<K> {
  /** Converts the values while loading, so the device need not have the file's dtype. */
  readonly dtype?: T;
}

export interface FileInfo {
  readonly format: FileFormat;
  /** The one array of a `.npy` file has the empty name. */
  readonly arrays: Record<string, ArrayInfo>;
  /** Only `.safetensors` has any. */
  readonly metadata: Record<string, string>;
}

type RecordFormat = Exclude<FileFormat, 'npy'>;

const READERS = { npy: readNpy, npz: readNpz, safetensors: readSafetensors };
const NAMES_IN_MESSAGE = 20;

function chooseNames({ members }: Contents, format: FileFormat, keys: readonly string[] | undefined): Set<string> {
  if (keys === undefined) return new Set(members.keys());
  if (!Array.isArray(keys)) throw new FormatError('keys must be an array of names');
  if (format === 'npy') throw new FormatError('a .npy file holds one array without a name, so keys does not apply');
  const missing = keys.find((key) => !members.has(key));
  if (missing === undefined) return new Set(keys);
  const names = [...members.keys()].slice(0, NAMES_IN_MESSAGE).map((name) => JSON.stringify(name));
  if (members.size > names.length) names.push(`and ${members.size - names.length} more`);
  throw new FormatError(`there is no array ${JSON.stringify(missing)}. The file has ${names.join(', ') || 'none'}`);
}

function visitArrays(
  operation: string,
  source: FileSource,
  options: InspectOptions,
  visit: (name: string, array: StoredArray) => Promise<void> | void,
): Promise<Omit<FileInfo, 'arrays'>> {
  return within(isPath(source) ? `${operation}: ${String(source)}` : operation, async () => {
    const bytes = await openBytes(source);
    try {
      const format = await formatOf(bytes, declaredFormat(source, options.format));
      const contents = await READERS[format](bytes);
      for (const name of chooseNames(contents, format, options.keys)) {
        const lend = (): Promise<void> => contents.members.get(name)!((array) => visit(name, array));
        await (format === 'npy' ? lend() : within(JSON.stringify(name), lend));
      }
      return { format, metadata: contents.metadata };
    } finally {
      await bytes.close();
    }
  });
}

/** A file's names, dtypes, shapes and metadata, from its headers alone. */
export async function inspect(source: FileSource, options: InspectOptions = {}): Promise<FileInfo> {
  const arrays = new Map<string, ArrayInfo>();
  const found = await visitArrays('inspect', source, options, (name, { dtype, shape }) => {
    arrays.set(name, { dtype, shape });
  });
  return { ...found, arrays: Object.fromEntries(arrays) };
}

/** Loads a `.npy` file as a buffer, or a `.npz` or `.safetensors` file as a record of buffers. */
export function load<T extends DType = DType>(
  device: Device,
  source: `${string}.npy`,
  options?: LoadOptions<T>,
): Promise<DeviceBuffer<T>>;
export function load<T extends DType = DType, K extends string = string>(
  device: Device,
  source: `${string}.${RecordFormat}`,
  options?: LoadOptions<T, K>,
): Promise<Record<K, DeviceBuffer<T>>>;
export function load<T extends DType = DType>(
  device: Device,
  source: FileSource,
  options: LoadOptions<T> & { readonly format: 'npy' },
): Promise<DeviceBuffer<T>>;
export function load<T extends DType = DType, K extends string = string>(
  device: Device,
  source: FileSource,
  options: LoadOptions<T, K> & ({ readonly format: RecordFormat } | { readonly keys: readonly K[] }),
): Promise<Record<K, DeviceBuffer<T>>>;
export function load<T extends DType = DType>(
  device: Device,
  source: FileSource,
  options?: LoadOptions<T>,
): Promise<DeviceBuffer<T> | Record<string, DeviceBuffer<T>>>;
export async function load(
  device: Device,
  source: FileSource,
  options: LoadOptions = {},
): Promise<DeviceBuffer | Record<string, DeviceBuffer>> {
  if (!(device instanceof Device)) throw new CustosError('load: an open device comes first, as in load(device, path)');
  const buffers = new Map<string, DeviceBuffer>();
  try {
    const { format } = await visitArrays('load', source, options, (name, array) => {
      const buffer = device.empty(array.shape, { dtype: options.dtype ?? array.dtype });
      buffers.set(name, buffer);
      return upload(device, array, buffer);
    });
    return format === 'npy' ? buffers.get('')! : Object.fromEntries(buffers);
  } catch (error) {
    for (const buffer of buffers.values()) buffer.dispose();
    throw error;
  }
}
