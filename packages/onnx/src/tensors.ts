/** The values of a TensorProto. */
import { DTypeError, FormatError, type Device, type DeviceBuffer, type DType, type TypedArray } from '@custos/core';
import { sizeOf, widenHalves } from '@custos/core/backend';
import { TensorProto_DataLocation, type TensorProto } from 'onnx-buf';
import { dtypeOfCode, storedAs } from './dtypes.js';
import { quoted, showShape } from './errors.js';
import type { Element } from './known.js';
import type { Bytes, OpenExternal } from './source.js';

const MAX_RANK = 64;

const ARRAYS = {
  bool: Uint8Array,
  u8: Uint8Array,
  i8: Int8Array,
  u16: Uint16Array,
  i16: Int16Array,
  u32: Uint32Array,
  i32: Int32Array,
  u64: BigUint64Array,
  i64: BigInt64Array,
  f16: Uint16Array,
  bf16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
} satisfies Record<DType, unknown>;

/** A tensor whose size has been checked against its data. 16-bit floats are read as `f32`. */
export interface StoredTensor {
  readonly dtype: DType;
  readonly shape: readonly number[];
  read(): Promise<TypedArray>;
}

function fieldOf(tensor: TensorProto, dtype: DType): readonly Element[] {
  if (dtype === 'f32') return tensor.floatData;
  if (dtype === 'f64') return tensor.doubleData;
  if (dtype === 'i64') return tensor.int64Data;
  return dtype === 'u32' || dtype === 'u64' ? tensor.uint64Data : tensor.int32Data;
}

async function externalPart(tensor: TensorProto, needed: number, open: OpenExternal): Promise<Bytes> {
  const entries = new Map(tensor.externalData.map(({ key, value }) => [key, value]));
  const location = entries.get('location');
  if (!location) throw new FormatError('its external data has no location');
  const file = await open(location);
  const [start, size] = [Number(entries.get('offset') ?? 0), Number(entries.get('length') ?? needed)];
  if (!Number.isInteger(start) || start < 0 || !(start + size <= file.size))
    throw new FormatError(`${size} bytes at ${start} do not lie within the ${file.size} of ${quoted(location)}`);
  return { size, read: (offset, length) => file.read(start + offset, length) };
}

/** Its element type is one that custos has. */
export async function locateTensor(tensor: TensorProto, open: OpenExternal): Promise<StoredTensor> {
  const [dtype, shape] = [dtypeOfCode(tensor.dataType)!, tensor.dims.map(Number)];
  if (shape.length > MAX_RANK) throw new FormatError(`it has ${shape.length} axes, and the limit is ${MAX_RANK}`);
  if (shape.some((length) => length < 0 || !Number.isSafeInteger(length)))
    throw new FormatError(`${showShape(shape)} is no shape`);
  const [Values, size] = [ARRAYS[dtype], sizeOf(shape)];
  const checkLength = (found: number, needed: number, unit: string): void => {
    if (found !== needed)
      throw new FormatError(`${dtype} ${showShape(shape)} needs ${needed} ${unit}, but it has ${found}`);
  };
  const decoded = (values: TypedArray): TypedArray => {
    if (dtype === 'f16' || dtype === 'bf16') return widenHalves(values as Uint16Array, dtype);
    return values;
  };
  const isExternal = tensor.dataLocation === TensorProto_DataLocation.EXTERNAL;
  if (!isExternal && tensor.rawData.length === 0) {
    const field = fieldOf(tensor, dtype);
    checkLength(field.length, size, 'values');
    return {
      dtype,
      shape,
      read: async () => decoded(new Values((dtype === 'u32' ? field.map(Number) : field) as never)),
    };
  }
  const needed = size * Values.BYTES_PER_ELEMENT;
  const bytes = isExternal
    ? await externalPart(tensor, needed, open)
    : { size: tensor.rawData.length, read: async () => tensor.rawData };
  checkLength(bytes.size, needed, 'bytes');
  // The copy is aligned, and is ours to give to the device.
  return { dtype, shape, read: async () => decoded(new Values(new Uint8Array(await bytes.read(0, needed)).buffer)) };
}

/** Takes a typed array over. */
export function upload(
  device: Device,
  { dtype, shape, values }: { dtype: DType; shape: readonly number[]; values: TypedArray | readonly Element[] },
  narrow: boolean,
): DeviceBuffer {
  const stored = storedAs(device, dtype, narrow);
  if (dtype === 'f64' && stored === 'f32') {
    const tooLarge = (values as number[]).find(
      (value) => Number.isFinite(value) && !Number.isFinite(Math.fround(value)),
    );
    if (tooLarge !== undefined) throw new DTypeError(`${tooLarge} does not fit f32`);
  }
  if (values instanceof Float32Array && stored === 'f32') return device.adopt(values, { shape });
  if (values.length === 0) return device.zeros(shape, { dtype: stored });
  // A fill fuses into what reads it.
  if (values.length === 1 && !ArrayBuffer.isView(values)) return device.full(shape, values[0]!, { dtype: stored });
  return device.from(values as TypedArray, { dtype: stored, shape });
}
