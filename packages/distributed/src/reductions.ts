/** Every reduction of every dtype, from the sums and the integer maxima that MPI and NCCL agree on. */
import { customGrad, DTypeError, where, type DeviceBuffer } from '@custos/core';
import { BYTES, isComplex, isFloat } from '@custos/core/backend';

export type ReduceOp = 'sum' | 'mean' | 'max' | 'min';
type Combine = (x: DeviceBuffer, action: 'sum' | 'max') => DeviceBuffer;

export const summable = (x: DeviceBuffer): DeviceBuffer => (x.dtype === 'bool' ? x.cast('i32') : x);

function mean(x: DeviceBuffer, size: number, combine: Combine): DeviceBuffer {
  const result = combine(x.cast(BYTES[x.dtype] === 8 ? 'f64' : 'f32'), 'sum').div(size);
  return isFloat(x.dtype) ? result.cast(x.dtype) : result;
}

/** The libraries' own extremes of floats may drop NaN, so each value goes as a signed integer of the same order. */
function extreme(x: DeviceBuffer, op: 'max' | 'min', combine: Combine): DeviceBuffer {
  const isWide = BYTES[x.dtype] === 8;
  const [integer, greatest] = isWide ? (['i64', 2n ** 63n - 1n] as const) : (['i32', 2n ** 31n - 1n] as const);
  const directed = (key: DeviceBuffer): DeviceBuffer => (op === 'min' ? key.xor(-1) : key);
  if (!isFloat(x.dtype)) {
    const ordered = (key: DeviceBuffer): DeviceBuffer =>
      directed(x.dtype === 'u32' || x.dtype === 'u64' ? key.xor(-greatest - 1n) : key);
    return ordered(combine(ordered(x.cast(integer)), 'max')).cast(x.dtype);
  }
  const float = isWide ? 'f64' : 'f32';
  const ordered = (bits: DeviceBuffer): DeviceBuffer => where(bits.lt(0), bits.xor(greatest), bits);
  const keys = where(x.isNaN(), greatest, directed(ordered(x.cast(float).bitcast(integer))));
  return ordered(directed(combine(keys, 'max')))
    .bitcast(float)
    .cast(x.dtype);
}

export function reduce(x: DeviceBuffer, op: ReduceOp, size: number, combine: Combine): DeviceBuffer {
  return op === 'sum' ? combine(summable(x), 'sum') : x.device.scope(() => derived(x, op, size, combine));
}

function derived(x: DeviceBuffer, op: Exclude<ReduceOp, 'sum'>, size: number, combine: Combine): DeviceBuffer {
  if (isComplex(x.dtype)) {
    if (op === 'mean') return combine(x, 'sum').div(size);
    throw new DTypeError(`allReduce: complex numbers have no order, so ${x.dtype} has no ${op}`);
  }
  if (op === 'mean') return mean(x, size, combine);
  return customGrad(
    (own: DeviceBuffer) => {
      const value = extreme(own, op, combine);
      return { value, saved: { own, value } };
    },
    (cotangent, { own, value }) => {
      const holds = own.eq(value);
      return [where(holds, combine(cotangent, 'sum').div(combine(holds.cast(own.dtype), 'sum').maximum(1)), 0)];
    },
  )(x);
}
