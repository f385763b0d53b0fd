/** What the array library is put together with. It is written in buffers' methods, and so works under every transformation. */
import { isComplex, isFloat, VALUE_TYPE, type AnyDType, type DType } from '../../ir/dtype.js';
import { CustosError, DTypeError, ShapeError, showValue } from '../../ir/errors.js';
import { floatOf, promote } from '../../ir/promote.js';
import { showShape } from '../../ir/shape.js';
import { isTypedArray } from '../../ir/typed-array.js';
import { concatenated } from '../../ops/assemble.js';
import type { HostData } from '../../ops/host-data.js';
import { Handle } from '../../runtime/handle.js';
import { inScope } from '../../runtime/ownership.js';
import { describeValue } from '../../runtime/refusals.js';
import { runtimeOf } from '../../runtime/runtime.js';
import type { DeviceBuffer } from '../buffer.js';
import { APPLY } from '../element-methods.js';
import type { Operand } from '../signatures.js';

/** Refuses anything but live buffers of one device. */
export function checkBuffers(op: string, buffers: readonly unknown[]): void {
  const [first] = buffers;
  if (!(first instanceof Handle)) throw new DTypeError(`${op}: needs a buffer, not ${describeValue(first)}`);
  for (const buffer of buffers) runtimeOf(first).use(op, buffer);
}

/** Checks the buffers, runs `compose`, and frees all that it made but its result, whose type is the caller's word. */
export function composed<R>(op: string, buffers: readonly unknown[], compose: () => unknown): R {
  checkBuffers(op, buffers);
  return inScope(runtimeOf(buffers[0] as Handle), `the end of ${op}`, compose) as R;
}

/** As `where`. `false` is a zero of any dtype. */
export function choose(condition: DeviceBuffer, ifTrue: Operand, ifFalse: Operand): DeviceBuffer {
  return condition[APPLY]('where', [condition, ifTrue, ifFalse]);
}

/** As `concat`. */
export function joinedAlong(op: string, parts: readonly DeviceBuffer[], axis: number): DeviceBuffer {
  const { runtime } = parts[0]!;
  const views = parts.map((part) => runtime.use(op, part));
  return runtime.make(op, (context) => concatenated(context, op, views, axis));
}

/** A view of `[start, stop, step]` of one axis. */
export function partAlong(x: DeviceBuffer, axis: number, ...range: (number | null)[]): DeviceBuffer {
  return x.slice(...new Array<null>(axis).fill(null), range);
}

export function flat<T extends AnyDType>(x: DeviceBuffer<T>): DeviceBuffer<T> {
  return x.reshape([x.size]);
}

/** `x` itself where it already has the dtype. */
export function asDType(x: DeviceBuffer, dtype: DType): DeviceBuffer {
  return x.dtype === dtype ? x : x.cast(dtype);
}

/** Whether each element is not zero. */
export function truthOf(x: DeviceBuffer): DeviceBuffer {
  return x.dtype === 'bool' ? x : x.ne(0);
}

/** `x` itself where it is real. */
export function conjugate(x: DeviceBuffer): DeviceBuffer {
  return isComplex(x.dtype) ? x.conj() : x;
}

/** The float, or the complex dtype, that values of `dtype` are computed in. */
export function workingFloat(dtype: DType): DType {
  return isComplex(dtype) ? dtype : VALUE_TYPE[floatOf(dtype)];
}

export function commonDType(buffers: readonly DeviceBuffer[]): DType {
  return buffers.map(({ dtype }) => dtype).reduce(promote);
}

/** A buffer, or host data beside `x`: a typed array keeps its dtype, and other values take `dtype`. */
export function bufferBeside(op: string, x: DeviceBuffer, given: unknown, dtype: DType = x.dtype): DeviceBuffer {
  if (isTypedArray(given)) return x.device.from(given);
  if (Array.isArray(given)) return x.device.from(given as HostData, { dtype });
  x.runtime.argument(op, given);
  return given instanceof Handle ? (given as DeviceBuffer) : x.device.full([], given as number, { dtype });
}

/** `high - low` in a float, where `high` is no less. Integers are subtracted first, so that large ones keep their digits. */
export function gapBetween(high: DeviceBuffer, low: DeviceBuffer, float: DType): DeviceBuffer {
  const [highIsFloat, lowIsFloat] = [isFloat(high.dtype), isFloat(low.dtype)];
  if (highIsFloat || lowIsFloat)
    return (highIsFloat ? asDType(high, float) : high).sub(lowIsFloat ? asDType(low, float) : low);
  const rounded = high.cast(float).sub(low.cast(float));
  if (promote(high.dtype, low.dtype) === 'bool') return rounded;
  const wrapped = high.sub(low);
  return choose(wrapped.lt(0), rounded, wrapped.cast(float));
}

export function checkCount(op: string, what: string, value: unknown, least: number = 0): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return value as number;
  throw new ShapeError(`${op}: ${what} must be a whole number of ${least} or more, not ${showValue(value)}`);
}

export function checkChoice<C extends string>(op: string, option: string, given: C, choices: readonly C[]): C {
  if (choices.includes(given)) return given;
  throw new CustosError(
    `${op}: ${option} is one of ${choices.map((c) => `'${c}'`).join(', ')}, not ${showValue(given)}`,
  );
}

export function checkVector(op: string, what: string, { shape }: DeviceBuffer): void {
  if (shape.length !== 1) throw new ShapeError(`${op}: ${what} must have one axis, not shape ${showShape(shape)}`);
}
