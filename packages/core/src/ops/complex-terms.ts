/** Lowers the terms of a formula that are complex, each to two real nodes. */
import type { NodeId } from '../ir/builder.js';
import { complexOf, isComplex, partOf, type DType } from '../ir/dtype.js';
import { refuseComplex } from '../ir/errors.js';
import { promote } from '../ir/promote.js';
import type { StepBuilder } from '../steps/step-builder.js';
import { complexRuleOf } from './complex-elements.js';
import { unless, type Complex } from './complex-functions.js';
import { convert } from './convert.js';
import type { ElementOp } from './elements.js';
import { valueAs, type Lowered } from './operands.js';
import { Real } from './real.js';

export const isComplexTerm = ({ dtype }: Lowered): boolean => dtype !== null && isComplex(dtype);

/** The complex dtype in which these terms meet. */
export function complexDTypeOf(dtypes: readonly (DType | null)[]): DType {
  return complexOf(dtypes.reduce<DType>((common, dtype) => promote(common, dtype ?? 'bool'), 'f32'));
}

/** The real and the imaginary part of any term, in a real dtype. */
export function partsAs(b: StepBuilder, term: Lowered, dtype: DType): [re: NodeId, im: NodeId] {
  if (term.dtype !== null && term.imag !== undefined) {
    const from = partOf(term.dtype);
    return [convert(b, term.value, from, dtype), convert(b, term.imag, from, dtype)];
  }
  const value = valueAs(b, term, dtype);
  return [value, b.like(value, 0)];
}

function complexAs(b: StepBuilder, term: Lowered, dtype: DType): Complex {
  const [re, im] = partsAs(b, term, partOf(dtype));
  return [new Real(b, re), new Real(b, im)];
}

function isNotZero(b: StepBuilder, term: Lowered): Real {
  if (!isComplexTerm(term)) return new Real(b, b.cast(valueAs(b, term, term.dtype ?? 'f32'), 'bool'));
  const [re, im] = complexAs(b, term, term.dtype!);
  return re.ne(0).or(im.ne(0));
}

/** A conversion from or to a complex dtype. None drops an imaginary part. */
export function castComplex(b: StepBuilder, term: Lowered, to: DType): Lowered & { readonly value: NodeId } {
  if (isComplex(to)) {
    const [value, imag] = partsAs(b, term, partOf(to));
    return { dtype: to, value, imag };
  }
  if (to !== 'bool') refuseComplex(b.op, term.dtype!, `would lose the imaginary part in ${to}`);
  return { dtype: to, value: isNotZero(b, term).id };
}

/** For `complex` itself, and for any function with a complex operand. */
export function lowerComplex(b: StepBuilder, op: ElementOp, args: readonly Lowered[]): Lowered {
  const operands = op === 'where' ? args.slice(1) : args;
  const dtype = complexDTypeOf(operands.map((arg) => arg.dtype));
  const [z, w = z] = operands.map((arg) => complexAs(b, arg, dtype)) as [Complex, Complex?];
  let result: Complex | Real;
  if (op === 'complex' && !args.some(isComplexTerm)) result = [z[0], w[0]];
  else if (op === 'where') result = unless(w, isNotZero(b, args[0]!), z);
  else {
    const { lower, byReal } = complexRuleOf(op) ?? refuseComplex(b.op, dtype);
    if (byReal && !isComplexTerm(args[1]!)) result = byReal(z, w[0]);
    else result = byReal && op === 'mul' && !isComplexTerm(args[0]!) ? byReal(w, z[0]) : lower(z, w);
  }
  if (result instanceof Real) return { dtype: b.typeOf(result.id), value: result.id };
  return { dtype, value: result[0].id, imag: result[1].id };
}
