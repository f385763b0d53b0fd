import { FormatError, quantize, type Device, type DeviceBuffer, type DType, type Quantized } from '@custos/core';
import { inspect, load, type ArrayInfo } from '@custos/io';
import type { LocalFile } from '../hub/files.js';
import type { Source } from './source.js';

const SINGLE = 'model.safetensors';
const INDEX = 'model.safetensors.index.json';

export interface ReadOptions {
  /** By default the file's. */
  readonly dtype?: DType | undefined;
  /** Gives the transpose of a matrix, row-major. */
  readonly transpose?: boolean | undefined;
}

/** The tensors of a checkpoint, in one file or in shards. Each goes to the device a few megabytes at a time. */
export class Weights {
  private constructor(
    private readonly source: Source,
    readonly tensors: ReadonlyMap<string, ArrayInfo>,
    private readonly places: ReadonlyMap<string, LocalFile>,
  ) {}

  /** Downloads the files if need be, and reads their headers. */
  static async open(source: Source): Promise<Weights> {
    const [tensors, places] = [new Map<string, ArrayInfo>(), new Map<string, LocalFile>()];
    const add = async (file: LocalFile, keys?: string[]): Promise<void> => {
      const { arrays } = await inspect(file, { format: 'safetensors', ...(keys && { keys }) });
      for (const [name, info] of Object.entries(arrays)) {
        tensors.set(name, info);
        places.set(name, file);
      }
    };
    const single = await source.optionalFile(SINGLE);
    if (single) await add(single);
    else {
      const index = await source.optionalJson<{ weight_map: Record<string, string> }>(INDEX);
      if (!index) throw new FormatError(`${source.name} has no ${SINGLE} or ${INDEX}`);
      const entries = Object.entries(index.weight_map);
      for (const shard of new Set(Object.values(index.weight_map)))
        await add(
          await source.file(shard),
          entries.filter(([, file]) => file === shard).map(([name]) => name),
        );
    }
    return new Weights(source, tensors, places);
  }

  /** The result is kept: the caller disposes of it. */
  async read(device: Device, name: string, { dtype, transpose }: ReadOptions = {}): Promise<DeviceBuffer> {
    this.source.options.signal?.throwIfAborted();
    const file = this.places.get(name);
    if (!file) throw new FormatError(`${this.source.name} has no tensor ${name}`);
    const stored = (await load(device, file, { format: 'safetensors', keys: [name], ...(dtype && { dtype }) }))[name]!;
    if (!transpose) return stored.keep();
    using _ = stored;
    return device.scope(() => device.empty(stored.T.shape, { dtype: stored.dtype }).assign(stored.T)).keep();
  }

  /** As `read`, of a matrix that is `[out, in]` after `transpose`. */
  async readQuantized(
    device: Device,
    name: string,
    { bits, transpose }: { readonly bits: 4 | 8; readonly transpose?: boolean | undefined },
  ): Promise<Quantized> {
    using whole = await this.read(device, name, { dtype: 'f32', transpose });
    return quantize(whole, { bits }).keep();
  }
}
