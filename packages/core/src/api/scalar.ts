import { CustosError, DTypeError } from '../ir/errors.js';
import { ELEMENT_RULES, type ElementOp } from '../ops/elements.js';
import { ScalarHandle } from '../runtime/handle.js';
import { deriveScalar, HostScalar } from '../steps/host-scalar.js';
import type { DeviceBuffer } from './buffer.js';
import { APPLY, elementMethods, installMethods, passingTo, type UntypedMethods } from './element-methods.js';
import type { Expression } from './map.js';
import type { AnyBuffer, ShapeOf, WithValue } from './types.js';

interface Applier {
  [APPLY](op: ElementOp, operands: readonly unknown[]): unknown;
}

function isApplier(value: unknown): value is Applier {
  return typeof value === 'object' && value !== null && APPLY in value;
}

export interface ScalarOperation {
  (other: Scalar | number | boolean): Scalar;
  (other: Expression): Expression;
  <B extends AnyBuffer>(other: B): DeviceBuffer<WithValue<B['dtype'], number>, ShapeOf<B>>;
}

export interface Scalar extends UntypedMethods<Scalar, ScalarOperation> {
  clip(low: Scalar | number | null, high?: Scalar | number | null): Scalar;
}

/**
 * A number argument inside a compiled function. It is read anew on every call, and serves as an operand, a slice
 * index or a kernel's scalar. Its element-wise methods are computed on the host, in `f64`.
 */
export class Scalar extends ScalarHandle {
  /** Throws: the value differs from call to call, and JS would freeze the first. */
  override valueOf(): never {
    throw new CustosError(
      'a Scalar has no value while its function is traced. Compute with its methods, as in rate.mul(2), or pass a ' +
        'boolean or a string to choose between branches',
    );
  }

  toJSON(): never {
    return this.valueOf();
  }

  [Symbol.toPrimitive](): never {
    return this.valueOf();
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return 'Scalar';
  }
}

function toHostScalar(op: string, operand: unknown): HostScalar {
  if (operand instanceof Scalar) return operand.host;
  if (typeof operand === 'number') return new HostScalar(operand);
  if (typeof operand === 'boolean') return new HostScalar(Number(operand), true);
  throw new DTypeError(`${op}: a Scalar combines with Scalars, numbers and buffers, not with ${typeof operand}`);
}

/** @internal Applies an operation to operands of any kind. */
export function applyToAny(op: ElementOp, operands: readonly unknown[]): unknown {
  const applier = operands.find(isApplier);
  if (applier) return applier[APPLY](op, operands);
  const scalars = operands.map((operand) => toHostScalar(op, operand));
  const { typing, host } = ELEMENT_RULES[op];
  const logical = typing === 'bitwise' && scalars.every((scalar) => scalar.isBool);
  if (logical && op === 'not') return new Scalar(deriveScalar('eq', ELEMENT_RULES.eq.host, [scalars[0]!, 0], true));
  return new Scalar(deriveScalar(op, host, scalars, logical || typing === 'test'));
}

installMethods(Scalar.prototype, elementMethods(passingTo(applyToAny)));
