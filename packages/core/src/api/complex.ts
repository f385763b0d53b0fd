/** Makes complex buffers, and takes complex values from the host as operands. */
import { partOf } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import type { ComplexValue } from '../ir/host-value.js';
import { complexDTypeOf } from '../ops/complex-terms.js';
import type { ElementOp } from '../ops/elements.js';
import { internFormula, type Term } from '../ops/formula.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import type { Handle } from '../runtime/handle.js';
import { checkNoMore } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import type { View } from '../steps/view.js';
import type { DeviceBuffer } from './buffer.js';
import type { Expression, ExpressionOperand } from './map.js';
import { applyToAny, Scalar } from './scalar.js';
import type { CommonDType, CommonShape, Operand, Value } from './signatures.js';
import type { ComplexOf, ShapeOf } from './types.js';

/** `real + i × imag`, broadcast: `c128` where they meet in `f64`, and else `c64`. It works inside `map` too. */
export function complex<B extends DeviceBuffer, O extends Operand>(
  real: B,
  imag: O,
): DeviceBuffer<ComplexOf<CommonDType<B['dtype'], O>>, CommonShape<ShapeOf<B>, O>>;
export function complex<B extends DeviceBuffer>(real: Value, imag: B): DeviceBuffer<ComplexOf<B['dtype']>, ShapeOf<B>>;
export function complex(real: ExpressionOperand, imag: ExpressionOperand): Expression;
export function complex(real: unknown, imag: unknown, ...extra: []): unknown {
  checkNoMore('complex', 2, extra);
  if ([real, imag].every((part) => typeof part !== 'object' || part instanceof Scalar))
    throw new DTypeError('complex: needs a buffer. Write one number as { re, im }, for an operand or for device.from');
  return applyToAny('complex', [real, imag]);
}

/** @internal `x op value`, where the value takes the width of `x`. */
export function withComplexValue(runtime: Runtime, op: ElementOp, x: View, { re, im }: ComplexValue): Handle {
  const dtype = partOf(complexDTypeOf([x.dtype]));
  const terms: Term[] = [
    ...[0, 1, 2].map((argument): Term => ({ op: 'argument', argument, args: [] })),
    { op: 'cast', dtype, args: [1] },
    { op: 'complex', args: [3, 2] },
    { op, args: [0, 4] },
  ];
  const args = [x, runtime.number(op, re), runtime.number(op, im)];
  return runtime.apply(ELEMENTWISE, args, internFormula(runtime.sink, op, terms));
}
