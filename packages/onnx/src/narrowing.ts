/** Where 32 bits stand in for 64, integer arithmetic must not wrap unseen. */
import { iinfo, type DeviceBuffer } from '@custos/core';
import { isInteger } from '@custos/core/backend';
import { Call } from './call.js';

/** A result that wrapped is off by 2^32 or more, and an estimate in `f32` by far less than this. */
const TOLERANCE = 2 ** 24;

/** `result`, or an `OverflowError` if any of `overflows` is true. */
function guarded(result: DeviceBuffer, overflows: DeviceBuffer): DeviceBuffer {
  const zero = overflows
    .any()
    .cast('i32')
    .mul(2 ** 30)
    .broadcastTo([2])
    .sum();
  return result.add(zero.cast(result.dtype));
}

/** Computes the result again in floats, and compares. */
export function checkGrowth(call: Call, result: DeviceBuffer): DeviceBuffer {
  if (result.dtype !== 'i32' && result.dtype !== 'u32') return result;
  const { execution, node } = call;
  const floats = call.inputs.map((input, place) =>
    !input || node.operator.reads?.includes(place) ? input : call.x(place).cast('f32'),
  );
  const estimate = node.operator.run(new Call(execution, node, floats)) as DeviceBuffer;
  return guarded(result, estimate.sub(result.cast('f32')).abs().lt(TOLERANCE).not());
}

export function checkCast(x: DeviceBuffer, result: DeviceBuffer): DeviceBuffer {
  if (!isInteger(result.dtype) || x.dtype === 'bool' || x.dtype === result.dtype) return result;
  const { min, max } = iinfo(result.dtype);
  return guarded(result, x.ge(Number(max) + 1).or(x.lt(Number(min))));
}
