import { CustosError, DeviceBuffer, DTypeError, ShapeError, type Device } from '@custos/core';
import type { TypeProto_Tensor, ValueInfoProto } from 'onnx-buf';
import { dtypeOfCode, storedAs } from './dtypes.js';
import { quoted, showShape } from './errors.js';
import type { TensorInfo } from './types.js';

export function infoOf(device: Device, { name, type }: ValueInfoProto, narrow: boolean): TensorInfo {
  const { elemType, shape } = type!.value.value as TypeProto_Tensor;
  // Some exporters write -1 for a length that is free.
  const lengths = shape?.dim.map(({ value: { value } }) =>
    typeof value === 'bigint' ? (value < 0 ? null : Number(value)) : value || null,
  );
  return Object.freeze({
    name,
    dtype: storedAs(device, dtypeOfCode(elemType)!, narrow),
    shape: lengths ? Object.freeze(lengths) : null,
  });
}

function formOf({ dtype, shape }: Pick<TensorInfo, 'dtype' | 'shape'>): string {
  return `${dtype} ${shape ? showShape(shape) : 'of any shape'}`;
}

/** The feeds in the order of the inputs. A symbolic length may differ among them: exporters reuse names, and runtimes allow it. */
export function checkFeeds(device: Device, inputs: readonly TensorInfo[], feeds: unknown): DeviceBuffer[] {
  const expected = (): string =>
    inputs.map((input) => `${quoted(input.name)}: ${formOf(input)}`).join(', ') || 'nothing';
  if (typeof feeds !== 'object' || !feeds || feeds instanceof DeviceBuffer || Symbol.iterator in feeds)
    throw new CustosError(`the feeds must be a record of buffers. The model takes ${expected()}`);
  const given = new Map<string, unknown>(Object.entries(feeds));
  const names = new Set(inputs.map(({ name }) => name));
  for (const name of given.keys())
    if (!names.has(name)) throw new CustosError(`there is no input ${quoted(name)}. The model takes ${expected()}`);
  return inputs.map((input) => {
    const feed = given.get(input.name);
    const rule = (): string => `the input ${quoted(input.name)} must be ${formOf(input)}`;
    if (feed === undefined) throw new CustosError(`${rule()}, and is missing`);
    if (!(feed instanceof DeviceBuffer)) throw new CustosError(`${rule()}, as a buffer: make one with device.from`);
    if (feed.device !== device) throw new CustosError(`${rule()} on the model's device, and is on another`);
    if (feed.dtype !== input.dtype) throw new DTypeError(`${rule()}, not ${formOf(feed)}`);
    const { shape } = input;
    if (
      shape &&
      (shape.length !== feed.ndim ||
        shape.some((length, axis) => typeof length === 'number' && length !== feed.shape[axis]))
    )
      throw new ShapeError(`${rule()}, not ${formOf(feed)}`);
    return feed as DeviceBuffer;
  });
}
