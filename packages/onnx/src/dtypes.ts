import { DTypeError, type Device, type DType } from '@custos/core';
import { TensorProto_DataType } from 'onnx-buf';

const DTYPES: Readonly<Record<number, DType>> = {
  1: 'f32',
  2: 'u8',
  3: 'i8',
  4: 'u16',
  5: 'i16',
  6: 'i32',
  7: 'i64',
  9: 'bool',
  10: 'f16',
  11: 'f64',
  12: 'u32',
  13: 'u64',
  16: 'bf16',
};
const NARROWED: Partial<Record<DType, DType>> = { i64: 'i32', u64: 'u32', f64: 'f32' };

/** `undefined` for an element type of ONNX that custos lacks. */
export function dtypeOfCode(code: number): DType | undefined {
  return DTYPES[code];
}

export function nameOfCode(code: number): string {
  return `the element type ${TensorProto_DataType[code] ?? code}`;
}

/** The dtype in which the device holds the model's `dtype`. */
export function storedAs(device: Device, dtype: DType, narrow: boolean): DType {
  if (device.info.dtypes.includes(dtype)) return dtype;
  const narrowed = NARROWED[dtype];
  if (narrowed && narrow) return narrowed;
  const advice = narrowed ? `. Load it with { narrow: true } to use ${narrowed}` : '';
  throw new DTypeError(`the model needs ${dtype}, which ${device.info.name} lacks${advice}`);
}

/** The dtype in which sums of `dtype` are taken. */
export function widened(dtype: DType): DType {
  return dtype === 'f16' || dtype === 'bf16' ? 'f32' : dtype;
}
