import { FormatError, quantize, type Device, type DeviceBuffer, type DType, type Quantized } from '@custos/core';
import { BYTES, sizeOf } from '@custos/core/backend';
import { inspect, load, type ArrayInfo } from '@custos/io';
import { versionOf } from '#host';
import { checkFileName, type LocalFile } from '../hub/files.js';
import type { Source } from './source.js';

export const WEIGHTS = 'model.safetensors';
/** Where it lies beside the weights, Transformers adds an adapter to them. */
export const ADAPTER = 'adapter_config.json';
export const INDEX = 'model.safetensors.index.json';

export interface ReadOptions {
  /** By default the file's. */
  readonly dtype?: DType | undefined;
  /** Gives the transpose of a matrix, row-major. */
  readonly transpose?: boolean | undefined;
}

interface Shard {
  readonly name: string;
  readonly file: LocalFile;
  readonly version: string;
}

/** The 8-bit floats are the dtypes that core lacks. */
const byteLengthOf = ({ dtype, shape }: ArrayInfo): number => sizeOf(shape) * (BYTES[dtype as DType] ?? 1);

/** Each file's name, with the tensors to take from it, or `undefined` for all. */
async function shardsOf(source: Source): Promise<Map<string, string[] | undefined>> {
  if (await source.optionalFile(WEIGHTS)) return new Map([[WEIGHTS, undefined]]);
  const { weight_map: fileOf } =
    (await source.optionalJson(INDEX)) ??
    source.missing(WEIGHTS, `, nor ${INDEX}. Weights in another format must be saved again by Transformers`);
  if (typeof fileOf !== 'object' || fileOf === null)
    throw new FormatError(`${source.name}: ${INDEX} has no weight_map`);
  const shards = new Map<string, string[]>();
  for (const [tensor, file] of Object.entries(fileOf)) {
    checkFileName(file);
    if (!shards.has(file)) shards.set(file, []);
    shards.get(file)!.push(tensor);
  }
  return shards;
}

/** The tensors of a checkpoint, in one file or in shards. Each goes to the device a few megabytes at a time. */
export class Weights {
  private readonly awaited = new Set<string>();
  private total = 0;
  private loaded = 0;

  private constructor(
    private readonly source: Source,
    readonly tensors: ReadonlyMap<string, ArrayInfo>,
    private readonly shardOf: ReadonlyMap<string, Shard>,
  ) {}

  /** Downloads the files if need be, and reads their headers. */
  static async open(source: Source): Promise<Weights> {
    const [tensors, shardOf] = [new Map<string, ArrayInfo>(), new Map<string, Shard>()];
    for (const [name, keys] of await shardsOf(source)) {
      const file = await source.file(name);
      const shard = { name, file, version: await versionOf(file) };
      const { arrays } = await inspect(file, { format: 'safetensors', ...(keys && { keys }) });
      for (const [tensor, info] of Object.entries(arrays)) {
        tensors.set(tensor, info);
        shardOf.set(tensor, shard);
      }
    }
    await source.settle();
    return new Weights(source, tensors, shardOf);
  }

  /** Names the tensors that progress counts. A file may have others, such as a head that is left out. */
  expect(names: readonly string[]): void {
    for (const name of names) {
      this.awaited.add(name);
      this.total += byteLengthOf(this.tensors.get(name)!);
    }
  }

  /** The result is kept: the caller disposes of it. */
  async read(device: Device, name: string, { dtype, transpose }: ReadOptions = {}): Promise<DeviceBuffer> {
    const { source } = this;
    source.options.signal?.throwIfAborted();
    const shard = this.shardOf.get(name);
    if (!shard) throw new FormatError(`${source.name} has no tensor ${name}`);
    const stored = (await load(device, shard.file, { format: 'safetensors', keys: [name], ...(dtype && { dtype }) }))[
      name
    ]!.keep();
    try {
      // Else a save in the middle of a load would give a blend of two models.
      if ((await versionOf(shard.file)) !== shard.version)
        throw new FormatError(`${source.name}: ${shard.name} changed while it was being loaded`);
      if (this.awaited.delete(name)) {
        this.loaded += byteLengthOf(this.tensors.get(name)!);
        source.options.onProgress?.({ stage: 'load', file: shard.name, loaded: this.loaded, total: this.total });
      }
    } catch (error) {
      stored.dispose();
      throw error;
    }
    if (!transpose) return stored;
    using _ = stored;
    return device.scope(() => device.empty(stored.T.shape, { dtype: stored.dtype }).assign(stored.T)).keep();
  }

  /** As `read`, of a matrix that is `[out, in]` after `transpose`. */
  async readQuantized(
    device: Device,
    name: string,
    { bits, transpose }: { readonly bits: 4 | 8; readonly transpose?: boolean | undefined },
  ): Promise<Quantized> {
    const stored = this.tensors.get(name)?.dtype;
    const dtype = (stored === 'f16' || stored === 'bf16') && device.info.dtypes.includes(stored) ? stored : 'f32';
    using whole = await this.read(device, name, { dtype, transpose });
    return quantize(whole, { bits }).keep();
  }
}
