/** The operations that are functions, and no methods. */
import type { AnyDType, ComplexDType } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { checkAxis } from '../ir/shape.js';
import { concatenated, stacked } from '../ops/assemble.js';
import { BARRIER, reshaped } from '../ops/views.js';
import { APPLY } from './element-methods.js';
import type { AnyOperand, CommonDType, KeptDTypes, Value } from './signatures.js';
import { DeviceBuffer } from './buffer.js';
import { Expression, type ExpressionOperand } from './map.js';
import { checkNoMore, refuseExtraArguments } from '../runtime/options.js';
import { applyToAny, type Scalar } from './scalar.js';
import type { Alike, AnyBuffer, WithValue } from './types.js';

function joined(op: 'concat' | 'stack', buffers: readonly AnyBuffer[], axis: number | null): AnyBuffer {
  if (!Array.isArray(buffers) || buffers.length === 0)
    throw new ShapeError(`${op}: needs an array of one buffer or more`);
  const first: unknown = buffers[0];
  if (!(first instanceof DeviceBuffer)) throw new DTypeError(`${op}: needs buffers, not ${typeof first}`);
  const { runtime, shape } = first;
  const parts = buffers.map((buffer) => runtime.use(op, buffer));
  return runtime.make(op, (context) => {
    if (op === 'stack') return stacked(context, parts, checkAxis(op, axis, shape, shape.length + 1));
    if (axis !== null) return concatenated(context, op, parts, checkAxis(op, axis, shape));
    const flat = parts.map((x) => reshaped(context, x, [x.form.size]));
    return concatenated(context, op, flat, 0);
  });
}

/** Joins buffers along an axis that they have. With `null`, joins their flattened elements. */
export function concat<T extends AnyDType>(
  buffers: readonly DeviceBuffer<T>[],
  axis: number | null = 0,
  ...extra: []
): DeviceBuffer<T> {
  checkNoMore('concat', 2, extra);
  return joined('concat', buffers, axis) as DeviceBuffer<T>;
}

/** Joins buffers of one shape along a new axis. */
export function stack<T extends AnyDType>(
  buffers: readonly DeviceBuffer<T>[],
  axis: number = 0,
  ...extra: []
): DeviceBuffer<T> {
  checkNoMore('stack', 2, extra);
  return joined('stack', buffers, axis) as DeviceBuffer<T>;
}

export type ChosenDType<A, B> =
  A extends DeviceBuffer<infer T>
    ? CommonDType<T, B>
    : CommonDType<B extends DeviceBuffer<infer U> ? U : WithValue<'bool', B>, A>;

/** `a` where the condition is true or not zero, else `b`. All three are broadcast. It works inside `map` too. */
export function where(condition: Scalar, a: Scalar | number, b: Scalar | number): Scalar;
export function where<T extends KeptDTypes['same'] | ComplexDType>(
  condition: DeviceBuffer | Value,
  a: DeviceBuffer<T>,
  b: DeviceBuffer<NoInfer<T>> | Value,
): DeviceBuffer<T>;
export function where<T extends KeptDTypes['same'] | ComplexDType>(
  condition: DeviceBuffer | Value,
  a: Value,
  b: DeviceBuffer<T>,
): DeviceBuffer<T>;
export function where<A extends AnyOperand, B extends AnyOperand>(
  condition: DeviceBuffer | Value,
  a: A,
  b: B,
): DeviceBuffer<ChosenDType<A, B>>;
export function where(condition: ExpressionOperand, a: ExpressionOperand, b: ExpressionOperand): Expression;
export function where(...operands: unknown[]): unknown {
  if (operands[3] !== undefined) refuseExtraArguments('where', 3);
  const three = [operands[0], operands[1], operands[2]];
  const expression = three.find(
    (operand): operand is Expression => !(operand instanceof DeviceBuffer) && operand instanceof Expression,
  );
  return expression ? expression[APPLY]('where', three) : applyToAny('where', three);
}

/** A view of `x`. Under `compile`, `x` is stored once, and not fused into what uses it. */
export function barrier<B extends AnyBuffer>(x: B, ...extra: []): Alike<B> {
  checkNoMore('barrier', 1, extra);
  if (!(x instanceof DeviceBuffer)) throw new DTypeError(`barrier: needs a buffer, not ${typeof x}`);
  return x.runtime.derive('barrier', BARRIER, x, null);
}
