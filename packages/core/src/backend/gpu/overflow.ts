/** How the templates see that an integer sum has wrapped. */
import { WRAP_MARK_FACTORS } from '../../ir/checks.js';
import { isSignedInteger, type ValueType } from '../../ir/dtype.js';
import type { Code } from './code.js';
import { bitsType } from './formulas.js';

export function signTest(code: Code, type: ValueType, value: string): string {
  return isSignedInteger(type) ? `(${value} < ${code.literal(type, 0)})` : code.literal('bool', 0);
}

/** Whether adding `term` to something wrapped, if that gave `sum`. */
export function hasWrapped(code: Code, type: ValueType, sum: string, term: string): string {
  if (!isSignedInteger(type)) return `(${sum} < ${term})`;
  const before = code.constant(type, code.op('sub', type, sum, term));
  return `(((${sum} ^ ${before}) & (${sum} ^ ${term})) < ${code.literal(type, 0)})`;
}

/** The `u32` that goes above a value when it is made wider. */
export function upperWord(code: Code, type: ValueType, value: string): string {
  return code.select(signTest(code, type, value), '0xffffffffu', '0u');
}

/** The `u32` that the addition of `term` carries out of `sum`, with both read as unsigned. */
export function carryOf(code: Code, type: ValueType, sum: string, term: string): string {
  const bits = (value: string): string => code.bitcast(type, bitsType(type), value);
  return code.select(`${bits(sum)} < ${bits(term)}`, '1u', '0u');
}

/** `wrapMark` of a `u32`. */
export function wrapMarkOf(code: Code, element: string): string {
  const spread = code.constant('u32', `(${element} * ${WRAP_MARK_FACTORS[0]}u) << 1u`);
  return code.constant('u32', `((${spread} ^ (${spread} >> 15u)) | 1u) * ${WRAP_MARK_FACTORS[1]}u`);
}
