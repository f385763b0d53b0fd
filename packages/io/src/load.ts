import {
  CustosError,
  Device,
  DTypeError,
  FormatError,
  type AnyBuffer,
  type AnyDType,
  type DeviceBuffer,
  type DType,
} from '@custos/core';
import { partOf } from '@custos/core/backend';
import { openBytes } from './bytes.js';
import { isFloat8 } from './float8.js';
import { declaredFormat, formatOf } from './format.js';
import { quote, within } from './messages.js';
import { readNpy } from './npy.js';
import { readNpz } from './npz.js';
import { fileOptionsOf } from './options.js';
import { readSafetensors } from './safetensors.js';
import { readShards } from './shards.js';
import { upload } from './transfer.js';
import type {
  ArrayInfo,
  Bytes,
  Contents,
  FileFormat,
  FileSource,
  LoadableInfo,
  StoredArray,
  StoredDType,
  UnsupportedInfo,
} from './types.js';
import { isPath } from './values.js';

export interface InspectOptions<K extends string = string> {
  /** The arrays to take from a `.npz` or `.safetensors` file. The others are never read. All by default. */
  readonly keys?: readonly K[];
  /** By default the path's extension, or else what the bytes show. */
  readonly format?: FileFormat;
}

export interface LoadOptions<T extends AnyDType = DType, K extends string = string> extends InspectOptions<K> {
  /**
   * Converts the values while loading, so the device need not have the file's dtype. A function chooses for each array,
   * and gives `undefined` for the default: the file's dtype, or `f32` for an 8-bit float.
   */
  readonly dtype?: T | ((name: string, info: LoadableInfo) => StoredDType | undefined);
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

function chooseNames(
  { members }: Contents,
  format: FileFormat,
  keys: readonly string[] | undefined,
): readonly string[] {
  if (keys === undefined) return [...members.keys()];
  if (!Array.isArray(keys)) throw new FormatError('keys must be an array of names');
  if (format === 'npy') throw new FormatError('a .npy file holds one array without a name, so keys does not apply');
  const missing = keys.findIndex((key) => !members.has(key));
  if (missing < 0) return keys as readonly string[];
  const names = [...members.keys()].slice(0, NAMES_IN_MESSAGE).map(quote);
  if (members.size > names.length) names.push(`and ${members.size - names.length} more`);
  throw new FormatError(
    `there is no array ${quote(String(keys[missing]))}. The file has ${names.join(', ') || 'none'}`,
  );
}

/** Adds each file that it opens to `opened`. */
async function readContents(
  source: FileSource,
  declared: FileFormat | undefined,
  opened: Bytes[],
): Promise<[FileFormat, Contents]> {
  const bytes = await openBytes(source);
  opened.push(bytes);
  const format = await formatOf(bytes, declared);
  if (format !== 'index') return [format, await READERS[format](bytes)];
  if (!isPath(source)) throw new FormatError('this is JSON. The index of a sharded checkpoint loads only by its path');
  return ['safetensors', await readShards(source, bytes, opened)];
}

/** Gives what `visit` makes of each chosen array, in the order of `keys`. */
function visitArrays<Result>(
  operation: string,
  source: FileSource,
  options: InspectOptions,
  visit: (name: string, array: StoredArray | UnsupportedInfo) => Promise<Result> | Result,
): Promise<Omit<FileInfo, 'arrays'> & { arrays: Record<string, Result> }> {
  return within(isPath(source) ? `${operation}: ${String(source)}` : operation, async () => {
    const opened: Bytes[] = [];
    try {
      const [format, contents] = await readContents(source, declaredFormat(source, options.format), opened);
      const results = new Map(chooseNames(contents, format, options.keys).map((name) => [name, undefined as Result]));
      for (const [name, member] of contents.members) {
        if (!results.has(name)) continue;
        const lend = (): Promise<void> => member(async (array) => void results.set(name, await visit(name, array)));
        await (format === 'npy' ? lend() : within(quote(name), lend));
      }
      return { format, arrays: Object.fromEntries(results), metadata: contents.metadata };
    } finally {
      await Promise.all(opened.map((bytes) => bytes.close()));
    }
  });
}

function infoOf({ dtype, shape }: LoadableInfo): LoadableInfo {
  return { dtype, shape: [...shape] };
}

function chooseDType(
  { info }: Device,
  option: LoadOptions<AnyDType>['dtype'],
  name: string,
  array: StoredArray,
): DType {
  const asked = typeof option === 'function' ? option(name, infoOf(array)) : option;
  const dtype = asked ?? (isFloat8(array.dtype) ? 'f32' : array.dtype);
  if (info.dtypes.includes(partOf(dtype as AnyDType))) return dtype as DType;
  throw new DTypeError(
    `${info.name} has no ${String(dtype)}; it has ${info.dtypes.join(', ')}. The option dtype converts to one of those, ` +
      "and may choose for each array: dtype: (name, info) => (info.dtype === 'i64' ? 'i32' : undefined)",
  );
}

/** A file's names, dtypes, shapes and metadata, from its headers alone. It lists what `load` would refuse too. */
export async function inspect(source: FileSource, options: InspectOptions = {}): Promise<FileInfo> {
  return visitArrays('inspect', source, fileOptionsOf('inspect', options), (_, array) =>
    array.unsupported === undefined ? infoOf(array) : array,
  );
}

/** Loads a `.npy` file as a buffer, and a `.npz`, a `.safetensors` or an index of shards as a record of buffers. */
export function load<T extends AnyDType = DType>(
  device: Device,
  source: `${string}.npy`,
  options?: LoadOptions<T>,
): Promise<DeviceBuffer<T>>;
export function load<T extends AnyDType = DType, K extends string = string>(
  device: Device,
  source: `${string}.${RecordFormat | 'index.json'}`,
  options?: LoadOptions<T, K>,
): Promise<Record<K, DeviceBuffer<T>>>;
export function load<T extends AnyDType = DType>(
  device: Device,
  source: FileSource,
  options: LoadOptions<T> & { readonly format: 'npy' },
): Promise<DeviceBuffer<T>>;
export function load<T extends AnyDType = DType, K extends string = string>(
  device: Device,
  source: FileSource,
  options: LoadOptions<T, K> & ({ readonly format: RecordFormat } | { readonly keys: readonly K[] }),
): Promise<Record<K, DeviceBuffer<T>>>;
export function load<T extends AnyDType = DType>(
  device: Device,
  source: FileSource,
  options?: LoadOptions<T>,
): Promise<DeviceBuffer<T> | Record<string, DeviceBuffer<T>>>;
export async function load(
  device: Device,
  source: FileSource,
  options: LoadOptions<AnyDType> = {},
): Promise<AnyBuffer | Record<string, AnyBuffer>> {
  if (!(device instanceof Device)) throw new CustosError('load: an open device comes first, as in load(device, path)');
  options = fileOptionsOf('load', options);
  const buffers: DeviceBuffer[] = [];
  try {
    const { format, arrays } = await visitArrays('load', source, options, async (name, array) => {
      if (array.unsupported !== undefined) throw new FormatError(array.unsupported);
      const buffer = device.empty(array.shape, { dtype: chooseDType(device, options.dtype, name, array) });
      // A loop that advances meanwhile must not end it.
      buffers.push(buffer.keep());
      await upload(device, array, buffer);
      return buffer;
    });
    for (const buffer of buffers) buffer.unkeep();
    return format === 'npy' ? arrays['']! : arrays;
  } catch (error) {
    for (const buffer of buffers) buffer.dispose();
    throw error;
  }
}
