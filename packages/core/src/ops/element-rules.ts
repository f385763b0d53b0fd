/** Every element-wise operation: how it types its operands, and how it is made of primitives. */
import type { NodeBuilder, NodeId } from '../ir/builder.js';
import { isFloat, isSignedInteger } from '../ir/dtype.js';
import type { BinaryOp, Comparison, UnaryOp } from '../ir/node.js';

/**
 * How the operands' common dtype becomes the one that the operation works in:
 * - `any`: as it is; `bool` works as 0 and 1, and the result is `bool` again.
 * - `signed`: as it is, and `bool` is refused.
 * - `number`: `bool` becomes `i32`.
 * - `float`: integers become floats.
 * - `bitwise`: integers and `bool`.
 * - `shift`: integers; `bool` becomes `i32`.
 * - `test`: as `any`, with a `bool` result.
 * - `choice`: the first operand is a condition, and the rest stay as they are.
 */
export type Typing = 'any' | 'signed' | 'number' | 'float' | 'bitwise' | 'shift' | 'test' | 'choice';

type Lowering = (b: NodeBuilder, x: NodeId, y: NodeId, z: NodeId) => NodeId;

export interface ElementRule {
  readonly arity: 1 | 2 | 3;
  readonly typing: Typing;
  readonly lower: Lowering;
}

const rule = (arity: 1 | 2 | 3, typing: Typing, lower: Lowering): ElementRule => ({ arity, typing, lower });
const unary = (typing: Typing, op: UnaryOp): ElementRule => rule(1, typing, (b, x) => b.unary(op, x));
const binary = (typing: Typing, op: BinaryOp): ElementRule => rule(2, typing, (b, x, y) => b.binary(op, x, y));
const test = (op: Comparison): ElementRule => rule(2, 'test', (b, x, y) => b.compare(op, x, y));
const swappedTest = (op: Comparison): ElementRule => rule(2, 'test', (b, x, y) => b.compare(op, y, x));
const rounding = (op: UnaryOp): ElementRule => rule(1, 'any', (b, x) => (isFloat(b.typeOf(x)) ? b.unary(op, x) : x));

function isNegative(b: NodeBuilder, x: NodeId): NodeId {
  return b.compare('lt', x, b.like(x, 0));
}

/** Whether truncating division went the other way from flooring. */
function needsFlooring(b: NodeBuilder, remainder: NodeId, divisor: NodeId): NodeId {
  const signsDiffer = b.binary('xor', isNegative(b, remainder), isNegative(b, divisor));
  return b.binary('and', b.compare('ne', remainder, b.like(remainder, 0)), signsDiffer);
}

function isUnsigned(b: NodeBuilder, x: NodeId): boolean {
  return !isFloat(b.typeOf(x)) && !isSignedInteger(b.typeOf(x));
}

function mod(b: NodeBuilder, x: NodeId, y: NodeId): NodeId {
  const remainder = b.binary('rem', x, y);
  if (isUnsigned(b, x)) return remainder;
  const floored = b.select(needsFlooring(b, remainder, y), b.binary('add', remainder, y), remainder);
  if (!isFloat(b.typeOf(x))) return floored;
  const signedZero = b.select(isNegative(b, y), b.like(x, -0), b.like(x, 0));
  return b.select(b.compare('eq', remainder, b.like(x, 0)), signedZero, floored);
}

export function floorDiv(b: NodeBuilder, x: NodeId, y: NodeId): NodeId {
  const quotient = b.binary('div', x, y);
  if (isUnsigned(b, x)) return quotient;
  const remainder = b.binary('rem', x, y);
  const correction = b.cast(needsFlooring(b, remainder, y), b.typeOf(x));
  if (!isFloat(b.typeOf(x))) return b.binary('sub', quotient, correction);
  // Going by the exact remainder keeps 1 floorDiv 0.1 at 9, where flooring the rounded quotient gives 10.
  const whole = b.binary('sub', b.unary('round', b.binary('div', b.binary('sub', x, remainder), y)), correction);
  const zero = b.like(x, 0);
  const withSign = b.select(b.compare('eq', whole, zero), b.binary('mul', quotient, zero), whole);
  return b.select(b.compare('eq', y, zero), quotient, withSign);
}

export function sign(b: NodeBuilder, x: NodeId): NodeId {
  const zero = b.like(x, 0);
  const rest = isFloat(b.typeOf(x)) ? b.unary('abs', x) : x;
  const notPositive = isUnsigned(b, x) ? x : b.select(isNegative(b, x), b.like(x, -1), rest);
  return b.select(b.compare('lt', zero, x), b.like(x, 1), notPositive);
}

export function sigmoid(b: NodeBuilder, x: NodeId): NodeId {
  return b.binary('div', b.like(x, 1), b.by('add', b.unary('exp', b.unary('neg', x)), 1));
}

export function isFiniteValue(b: NodeBuilder, x: NodeId): NodeId {
  return isFloat(b.typeOf(x)) ? b.compare('lt', b.unary('abs', x), b.like(x, Infinity)) : b.constant('bool', 1);
}

/** The standard normal distribution function. */
export function normalCdf(b: NodeBuilder, x: NodeId): NodeId {
  return b.by('mul', b.by('add', b.unary('erf', b.by('mul', x, Math.SQRT1_2)), 1), 0.5);
}

export const GELU_CUBIC = 0.044715;
export const GELU_SCALE = Math.sqrt(2 / Math.PI);

/** The tanh form's stand-in for `normalCdf`, as the equal sigmoid. */
export function approximateCdf(b: NodeBuilder, x: NodeId): NodeId {
  const inner = b.binary('mul', x, b.by('add', b.by('mul', b.binary('mul', x, x), GELU_CUBIC), 1));
  return sigmoid(b, b.by('mul', inner, 2 * GELU_SCALE));
}

/** Either distribution function is 0 long before -64, where -∞ would make the product NaN. */
function gelu(cdf: (b: NodeBuilder, x: NodeId) => NodeId): Lowering {
  return (b, x) => b.binary('mul', b.by('max', x, -64), cdf(b, x));
}

export const ELEMENT_RULES = {
  add: binary('any', 'add'),
  sub: binary('signed', 'sub'),
  mul: binary('any', 'mul'),
  div: binary('float', 'div'),
  floorDiv: rule(2, 'number', floorDiv),
  mod: rule(2, 'number', mod),
  pow: binary('number', 'pow'),
  square: rule(1, 'number', (b, x) => b.binary('mul', x, x)),
  cube: rule(1, 'number', (b, x) => b.binary('mul', b.binary('mul', x, x), x)),
  atan2: binary('float', 'atan2'),
  minimum: binary('any', 'min'),
  maximum: binary('any', 'max'),
  clip: rule(3, 'any', (b, x, low, high) => b.binary('min', b.binary('max', x, low), high)),
  neg: unary('signed', 'neg'),
  abs: rule(1, 'any', (b, x) => (isUnsigned(b, x) ? x : b.unary('abs', x))),
  sign: rule(1, 'any', sign),
  sqrt: unary('float', 'sqrt'),
  rsqrt: unary('float', 'rsqrt'),
  exp: unary('float', 'exp'),
  expm1: unary('float', 'expm1'),
  log: unary('float', 'log'),
  log1p: unary('float', 'log1p'),
  sin: unary('float', 'sin'),
  cos: unary('float', 'cos'),
  tan: unary('float', 'tan'),
  asin: unary('float', 'asin'),
  acos: unary('float', 'acos'),
  atan: unary('float', 'atan'),
  tanh: unary('float', 'tanh'),
  erf: unary('float', 'erf'),
  floor: rounding('floor'),
  ceil: rounding('ceil'),
  round: rounding('round'),
  trunc: rounding('trunc'),
  eq: test('eq'),
  ne: test('ne'),
  lt: test('lt'),
  le: test('le'),
  gt: swappedTest('lt'),
  ge: swappedTest('le'),
  isNaN: rule(1, 'test', (b, x) => b.compare('ne', x, x)),
  isFinite: rule(1, 'test', isFiniteValue),
  and: binary('bitwise', 'and'),
  or: binary('bitwise', 'or'),
  xor: binary('bitwise', 'xor'),
  not: unary('bitwise', 'not'),
  shl: binary('shift', 'shl'),
  shr: binary('shift', 'shr'),
  relu: rule(1, 'any', (b, x) => b.by('max', x, 0)),
  sigmoid: rule(1, 'float', sigmoid),
  gelu: rule(1, 'float', gelu(normalCdf)),
  geluTanh: rule(1, 'float', gelu(approximateCdf)),
  softplus: rule(1, 'float', (b, x) =>
    b.binary('add', b.by('max', x, 0), b.unary('log1p', b.unary('exp', b.unary('neg', b.unary('abs', x))))),
  ),
  where: rule(3, 'choice', (b, condition, x, y) => b.select(condition, x, y)),
} satisfies Record<string, ElementRule>;

export type ElementOp = keyof typeof ELEMENT_RULES;
export const ELEMENT_OPS = Object.keys(ELEMENT_RULES) as ElementOp[];
