/** Every element-wise function, each as one record. Buffers, `map`'s expressions and `Scalar`s take their methods from here. */
import type { NodeBuilder, NodeId } from '../ir/builder.js';
import { isFloat, isSignedInteger, type DType } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import type { BinaryOp, Comparison, UnaryOp } from '../ir/node.js';
import type { HostFunction } from '../steps/host-scalar.js';
import * as real from './real-functions.js';
import { Real } from './real.js';
import type { Symbolic } from './symbolic.js';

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

/** `dtype` is the one that the operation works in, where that is narrower than the nodes' type. */
type Lowering = (b: NodeBuilder, x: NodeId, y: NodeId, z: NodeId, dtype?: DType) => NodeId;

/** @internal An operand's cotangent, from the operands, the result `r` and its cotangent `g`. */
export type Derivative = (at: Readonly<Record<'g' | 'r' | 'x' | 'y' | 'z', Symbolic>>) => Symbolic;

export interface ElementRule<Arity extends number = number, T extends Typing = Typing> {
  readonly arity: Arity;
  readonly typing: T;
  /** @internal */
  readonly lower: Lowering;
  /** @internal On JS numbers, for `Scalar`s. */
  readonly host: HostFunction;
  /** @internal One for each operand; `null`, or none, where it is zero. */
  readonly derivatives: readonly (Derivative | null)[];
}

type Parts<Node> = [lower: Node | Lowering, host: HostFunction, ...derivatives: (Derivative | null)[]];

function unary<T extends Typing>(typing: T, ...[node, host, ...derivatives]: Parts<UnaryOp>): ElementRule<1, T> {
  return { arity: 1, typing, lower: typeof node === 'string' ? (b, x) => b.unary(node, x) : node, host, derivatives };
}

function binary<T extends Typing>(typing: T, ...[node, host, ...derivatives]: Parts<BinaryOp>): ElementRule<2, T> {
  const lower: Lowering = typeof node === 'string' ? (b, x, y) => b.binary(node, x, y) : node;
  return { arity: 2, typing, lower, host, derivatives };
}

function ternary<T extends Typing>(typing: T, ...[lower, host, ...derivatives]: Parts<never>): ElementRule<3, T> {
  return { arity: 3, typing, lower, host, derivatives };
}

function comparison(op: Comparison, holds: (x: number, y: number) => boolean, swapped = false): ElementRule<2, 'test'> {
  const lower: Lowering = (b, x, y) => (swapped ? b.compare(op, y, x) : b.compare(op, x, y));
  return binary('test', lower, (x, y) => Number(holds(x, y)));
}

function rounding(op: UnaryOp, host: HostFunction): ElementRule<1, 'any'> {
  return unary('any', (b, x) => (isFloat(b.typeOf(x)) ? b.unary(op, x) : x), host);
}

function written(write: (x: Real, y: Real, dtype: DType) => Real): Lowering {
  return (b, x, y, _, dtype = b.typeOf(x)) => write(new Real(b, x), new Real(b, y), dtype).id;
}

/** `op`, but zero wherever the first operand is. */
function unlessZero(op: BinaryOp): Lowering {
  return (b, x, y) => b.select(b.compare('eq', x, b.like(x, 0)), b.like(x, 0), b.binary(op, x, y));
}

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

function floorDiv(b: NodeBuilder, x: NodeId, y: NodeId): NodeId {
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

function sign(b: NodeBuilder, x: NodeId): NodeId {
  const zero = b.like(x, 0);
  const rest = isFloat(b.typeOf(x)) ? b.unary('abs', x) : x;
  const notPositive = isUnsigned(b, x) ? x : b.select(isNegative(b, x), b.like(x, -1), rest);
  return b.select(b.compare('lt', zero, x), b.like(x, 1), notPositive);
}

function sigmoid(b: NodeBuilder, x: NodeId): NodeId {
  return b.binary('div', b.like(x, 1), b.by('add', b.unary('exp', b.unary('neg', x)), 1));
}

export function isFiniteValue(b: NodeBuilder, x: NodeId): NodeId {
  return isFloat(b.typeOf(x)) ? b.compare('lt', b.unary('abs', x), b.like(x, Infinity)) : b.constant('bool', 1);
}

function signBit(b: NodeBuilder, x: NodeId): NodeId {
  if (isUnsigned(b, x)) return b.constant('bool', 0);
  return isNegative(b, isFloat(b.typeOf(x)) ? new Real(b, x).bits().id : x);
}

/** The standard normal distribution function. */
function normalCdf(b: NodeBuilder, x: NodeId): NodeId {
  return b.by('mul', b.by('add', b.unary('erf', b.by('mul', x, Math.SQRT1_2)), 1), 0.5);
}

const GELU_CUBIC = 0.044715;
const GELU_SCALE = Math.sqrt(2 / Math.PI);

/** The tanh form's stand-in for `normalCdf`, as the equal sigmoid. */
function approximateCdf(b: NodeBuilder, x: NodeId): NodeId {
  const inner = b.binary('mul', x, b.by('add', b.by('mul', b.binary('mul', x, x), GELU_CUBIC), 1));
  return sigmoid(b, b.by('mul', inner, 2 * GELU_SCALE));
}

/** Either distribution function is 0 long before -64, where -∞ would make the product NaN. */
function gelu(cdf: (b: NodeBuilder, x: NodeId) => NodeId): Lowering {
  return (b, x) => b.binary('mul', b.by('max', x, -64), cdf(b, x));
}

/** Beyond this, `silu` is 0 or x in every dtype, and at an infinity its terms would come to NaN. */
const SILU_END = 1024;

/** Far to the left it is `x × exp(x)`, in two factors, since `exp` leaves the range before the product does. */
function silu(b: NodeBuilder, x: NodeId): NodeId {
  const isFar = b.compare('lt', x, b.like(x, -64));
  const power = b.unary('exp', b.select(isFar, b.by('add', x, 64), b.unary('neg', x)));
  const tail = b.by('mul', b.binary('mul', b.by('max', x, -SILU_END), power), Math.exp(-64));
  return b.select(isFar, tail, b.binary('div', x, b.by('add', power, 1)));
}

/** By the series whose terms are all positive, so that nothing cancels. */
function hostErf(x: number): number {
  if (Math.abs(x) >= 6) return Math.sign(x);
  let sum = x;
  for (let term = x, n = 3; Math.abs(term) > 1e-17 * Math.abs(sum); n += 2) sum += term *= (2 * x * x) / n;
  return Math.max(-1, Math.min(1, (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum));
}

function hostMod(x: number, y: number): number {
  const remainder = x % y;
  return remainder !== 0 && remainder < 0 !== y < 0 ? remainder + y : remainder;
}

function onIntegers(op: string, compute: (x: bigint, y: bigint) => bigint): HostFunction {
  return (x, y = 0) => {
    if (!Number.isInteger(x) || !Number.isInteger(y))
      throw new DTypeError(`${op}: needs whole numbers, not ${x} and ${y}`);
    return Number(BigInt.asIntN(64, compute(BigInt(x), BigInt(y))));
  };
}

const shiftCount = (count: bigint): bigint => (count < 0n || count > 64n ? 64n : count);
const hostSigmoid = (x: number): number => 1 / (1 + Math.exp(-x));

/** @internal */
export const pass: Derivative = ({ g }) => g;
const arcSlope: Derivative = ({ g, x }) => g.over(x.neg().add(1).mul(x.add(1)).sqrt());

/** The whole cotangent where `own` is the result alone, and half of it at a tie. */
function shareOf(g: Symbolic, own: Symbolic, other: Symbolic, wins: Symbolic): Symbolic {
  return wins.or(own.isNaN()).where(g, own.eq(other).where(g.mul(0.5), 0));
}

/** An infinite exponent makes the power flat where it is 0. */
function powerSlope(x: Symbolic, y: Symbolic): Symbolic {
  const power = x.pow(y.sub(1));
  return y.abs().eq(Infinity).and(power.eq(0)).where(0, y.times(power));
}

/** `v / (u² + v²)`, scaled, since the squares leave the range long before the quotient does. */
function overRadiusSquared(u: Symbolic, v: Symbolic): Symbolic {
  const scale = u.abs().maximum(v.abs());
  const [a, b] = [u.div(scale), v.div(scale)];
  const quotient = b.div(a.mul(a).add(b.mul(b))).div(scale);
  return scale.eq(0).or(scale.eq(Infinity)).where(0, quotient);
}

/** `x / hypot(x, y)`: 0 at the origin, and the sign of an infinity. */
function legSlope(x: Symbolic, r: Symbolic): Symbolic {
  return x.abs().eq(Infinity).where(x.sign(), x.over(r));
}

/** Equal infinities share the cotangent too. */
function logShare(g: Symbolic, own: Symbolic, other: Symbolic): Symbolic {
  return g.times(own.eq(other).and(own.abs().eq(Infinity)).where(0.5, own.sub(other).sigmoid()));
}

/** The slopes are exactly 0 or 1 long before 64, and further out their terms would come to 0 × ∞. */
function geluSlope(given: Symbolic): Symbolic {
  const x = given.clip(-64, 64);
  const square = x.mul(x);
  const density = square
    .mul(-0.5)
    .exp()
    .mul(1 / Math.sqrt(2 * Math.PI));
  // Far to the left, 1 + erf has no digits, and the asymptotic series of Mills's ratio has enough.
  const inverse = x.like(1).div(square);
  const series = [-15, 3, -1, 1].reduce((sum, term) => sum.add(term).mul(inverse), inverse.mul(105));
  const tail = density.mul(x).mul(series).neg();
  const cdf = x.lt(x.dtype === 'f64' ? -6.6 : -4).where(tail, x.mul(Math.SQRT1_2).erf().add(1).mul(0.5));
  return cdf.add(x.mul(density));
}

function geluTanhSlope(given: Symbolic): Symbolic {
  const x = given.clip(-64, 64);
  const cubic = x.mul(x).mul(GELU_CUBIC);
  const scaled = x.mul(2 * GELU_SCALE);
  const cdf = scaled.mul(cubic.add(1)).sigmoid();
  return cdf.add(cdf.mul(cdf.neg().add(1)).mul(scaled.mul(cubic.mul(3).add(1))));
}

const SQUARE = unary(
  'number',
  (b, x) => b.binary('mul', x, x),
  (x) => x * x,
  ({ g, x }) => g.times(x.mul(2)),
);

/** Each is a method. */
export const ELEMENT_FUNCTIONS = {
  add: binary('any', 'add', (x, y) => x + y, pass, pass),
  sub: binary(
    'signed',
    'sub',
    (x, y) => x - y,
    pass,
    ({ g }) => g.neg(),
  ),
  mul: binary(
    'any',
    'mul',
    (x, y) => x * y,
    ({ g, y }) => g.times(y),
    ({ g, x }) => g.times(x),
  ),
  /** True division: integers become floats first. */
  div: binary(
    'float',
    'div',
    (x, y) => x / y,
    ({ g, y }) => g.over(y),
    ({ g, r, y }) => g.times(r.div(y)).neg(),
  ),
  /** Rounds down. An integer over zero gives 0. */
  floorDiv: binary('number', floorDiv, (x, y) =>
    y === 0 ? x / y : Math.round((x - (x % y)) / y) - (hostMod(x, y) === x % y ? 0 : 1),
  ),
  /** Has the divisor's sign. An integer modulo zero gives 0. */
  mod: binary('number', mod, hostMod, pass, ({ g, x, y }) => g.times(x.floorDiv(y)).neg()),
  pow: binary(
    'number',
    'pow',
    (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
    ({ g, x, y }) => g.times(powerSlope(x, y)),
    ({ g, r, x, y }) => g.times(x.eq(0).and(y.eq(y)).where(0, r.times(x.log()))),
  ),
  atan2: binary(
    'float',
    'atan2',
    Math.atan2,
    ({ g, x, y }) => g.times(overRadiusSquared(x, y)),
    ({ g, x, y }) => g.times(overRadiusSquared(y, x)).neg(),
  ),
  /** `sqrt(x² + y²)`, which overflows only where the result does. */
  hypot: binary(
    'float',
    written(real.hypot),
    Math.hypot,
    ({ g, r, x }) => g.times(legSlope(x, r)),
    ({ g, r, y }) => g.times(legSlope(y, r)),
  ),
  /** `log(exp(x) + exp(y))`. */
  logAddExp: binary(
    'float',
    written(real.logAddExp),
    (x, y) => Math.max(x, y) + Math.log1p(x === y ? 1 : Math.exp(-Math.abs(x - y))),
    ({ g, x, y }) => logShare(g, x, y),
    ({ g, x, y }) => logShare(g, y, x),
  ),
  /** The magnitude of `x`, with the sign bit of the operand. */
  copySign: binary(
    'float',
    written((x, y) => x.abs().signedAs(y)),
    (x, y) => (real.hostSignBit(y) ? -Math.abs(x) : Math.abs(x)),
    ({ g, r, x }) => g.times(x.sign().mul(r.sign())),
  ),
  /** The dtype's next value in the direction of the operand. */
  nextAfter: binary('float', written(real.nextAfter), real.hostNextAfter, pass),
  /** NaN propagates. */
  minimum: binary(
    'any',
    'min',
    Math.min,
    ({ g, x, y }) => shareOf(g, x, y, x.lt(y)),
    ({ g, x, y }) => shareOf(g, y, x, y.lt(x)),
  ),
  /** NaN propagates. */
  maximum: binary(
    'any',
    'max',
    Math.max,
    ({ g, x, y }) => shareOf(g, x, y, y.lt(x)),
    ({ g, x, y }) => shareOf(g, y, x, x.lt(y)),
  ),
  clip: ternary(
    'any',
    (b, x, low, high) => b.binary('min', b.binary('max', x, low), high),
    (x, low, high) => Math.min(Math.max(x, low), high),
    ({ g, x, y, z }) => y.le(x).and(x.le(z)).or(x.isNaN()).where(g, 0),
    ({ g, x, y, z }) => x.lt(y).and(y.le(z)).or(y.isNaN()).where(g, 0),
    ({ g, x, y, z }) => z.lt(x.maximum(y)).or(z.isNaN()).where(g, 0),
  ),
  neg: unary(
    'signed',
    'neg',
    (x) => -x,
    ({ g }) => g.neg(),
  ),
  positive: unary(
    'signed',
    (_, x) => x,
    (x) => x,
    pass,
  ),
  /** The complex conjugate. A real number is its own. */
  conj: unary(
    'any',
    (_, x) => x,
    (x) => x,
    pass,
  ),
  /** The phase, from -π to π. */
  angle: unary(
    'float',
    written((x) => x.like(0).atan2(x)),
    (x) => Math.atan2(0, x),
  ),
  abs: unary(
    'any',
    (b, x) => (isUnsigned(b, x) ? x : b.unary('abs', x)),
    Math.abs,
    ({ g, x }) => g.times(x.sign()),
  ),
  sign: unary('any', sign, Math.sign),
  square: SQUARE,
  reciprocal: unary(
    'float',
    written((x) => x.inverse()),
    (x) => 1 / x,
    ({ g, r }) => g.times(r.mul(r)).neg(),
  ),
  sqrt: unary('float', 'sqrt', Math.sqrt, ({ g, r }) => g.over(r.mul(2))),
  rsqrt: unary(
    'float',
    'rsqrt',
    (x) => 1 / Math.sqrt(x),
    ({ g, r, x }) => g.times(r.div(x).mul(-0.5)),
  ),
  exp: unary('float', 'exp', Math.exp, ({ g, r }) => g.times(r)),
  expm1: unary('float', 'expm1', Math.expm1, ({ g, x }) => g.times(x.exp())),
  log: unary('float', 'log', Math.log, ({ g, x }) => g.over(x)),
  log1p: unary('float', 'log1p', Math.log1p, ({ g, x }) => g.over(x.add(1))),
  log2: unary('float', written(real.log2), Math.log2, ({ g, x }) => g.over(x).mul(Math.LOG2E)),
  log10: unary('float', written(real.log10), Math.log10, ({ g, x }) => g.over(x).mul(Math.LOG10E)),
  sin: unary('float', 'sin', Math.sin, ({ g, x }) => g.times(x.cos())),
  cos: unary('float', 'cos', Math.cos, ({ g, x }) => g.times(x.sin()).neg()),
  tan: unary('float', 'tan', Math.tan, ({ g, r }) => g.times(r.mul(r).add(1))),
  asin: unary('float', 'asin', Math.asin, arcSlope),
  acos: unary('float', 'acos', Math.acos, (at) => arcSlope(at).neg()),
  atan: unary('float', 'atan', Math.atan, ({ g, x }) => g.over(x.mul(x).add(1))),
  sinh: unary('float', written(real.sinh), Math.sinh, ({ g, x }) => g.times(x.cosh())),
  cosh: unary('float', written(real.cosh), Math.cosh, ({ g, x }) => g.times(x.sinh())),
  tanh: unary('float', 'tanh', Math.tanh, ({ g, x }) => g.times(x.mul(2).sigmoidSlope().mul(4))),
  asinh: unary('float', written(real.asinh), Math.asinh, ({ g, x }) => g.over(x.hypot(1))),
  acosh: unary('float', written(real.acosh), Math.acosh, ({ g, x }) => g.over(x.sub(1).sqrt().mul(x.add(1).sqrt()))),
  atanh: unary('float', written(real.atanh), Math.atanh, ({ g, x }) => g.over(x.neg().add(1).mul(x.add(1)))),
  erf: unary('float', 'erf', hostErf, ({ g, x }) =>
    g.times(
      x
        .mul(x)
        .neg()
        .exp()
        .mul(2 / Math.sqrt(Math.PI)),
    ),
  ),
  floor: rounding('floor', Math.floor),
  ceil: rounding('ceil', Math.ceil),
  /** Halves go to the even neighbour. */
  round: rounding('round', (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x))),
  trunc: rounding('trunc', Math.trunc),
  eq: comparison('eq', (x, y) => x === y),
  ne: comparison('ne', (x, y) => x !== y),
  lt: comparison('lt', (x, y) => x < y),
  le: comparison('le', (x, y) => x <= y),
  gt: comparison('lt', (x, y) => x > y, true),
  ge: comparison('le', (x, y) => x >= y, true),
  isNaN: unary(
    'test',
    (b, x) => b.compare('ne', x, x),
    (x) => Number(Number.isNaN(x)),
  ),
  isFinite: unary('test', isFiniteValue, (x) => Number(Number.isFinite(x))),
  isInf: unary(
    'test',
    (b, x) => (isFloat(b.typeOf(x)) ? new Real(b, x).isInf().id : b.constant('bool', 0)),
    (x) => Number(Math.abs(x) === Infinity),
  ),
  /** True for negative values and for -0. */
  signBit: unary('test', signBit, (x) => Number(real.hostSignBit(x))),
  /** Bitwise on integers and logical on `bool`, as are `or`, `xor` and `not`. */
  and: binary(
    'bitwise',
    'and',
    onIntegers('and', (x, y) => x & y),
  ),
  or: binary(
    'bitwise',
    'or',
    onIntegers('or', (x, y) => x | y),
  ),
  xor: binary(
    'bitwise',
    'xor',
    onIntegers('xor', (x, y) => x ^ y),
  ),
  not: unary(
    'bitwise',
    'not',
    onIntegers('not', (x) => ~x),
  ),
  /** A count past the width shifts everything out, as in `shr`. */
  shl: binary(
    'shift',
    'shl',
    onIntegers('shl', (x, y) => x << shiftCount(y)),
  ),
  shr: binary(
    'shift',
    'shr',
    onIntegers('shr', (x, y) => x >> shiftCount(y)),
  ),
  relu: unary(
    'any',
    (b, x) => b.by('max', x, 0),
    (x) => Math.max(x, 0),
    ({ g, r }) => r.le(0).where(0, g),
  ),
  sigmoid: unary('float', sigmoid, hostSigmoid, ({ g, x }) => g.times(x.sigmoidSlope())),
  /** `x × sigmoid(x)`. */
  silu: unary(
    'float',
    silu,
    (x) => Math.max(x, -SILU_END) * hostSigmoid(x),
    ({ g, x }) => g.times(x.sigmoid().add(x.clip(-SILU_END, SILU_END).mul(x.sigmoidSlope()))),
  ),
  gelu: unary(
    'float',
    gelu(normalCdf),
    (x) => 0.5 * Math.max(x, -64) * (1 + hostErf(x * Math.SQRT1_2)),
    ({ g, x }) => g.times(geluSlope(x)),
  ),
  softplus: unary(
    'float',
    (b, x) => b.binary('add', b.by('max', x, 0), b.unary('log1p', b.unary('exp', b.unary('neg', b.unary('abs', x))))),
    (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
    ({ g, x }) => g.times(x.sigmoid()),
  ),
};

/** @internal With those that only other functions and gradient rules use. */
export const ELEMENT_RULES = {
  ...ELEMENT_FUNCTIONS,
  powTwo: SQUARE,
  /** Its result is complex, so `lowerComplex` takes it whatever the operands. */
  complex: binary(
    'float',
    (_, x) => x,
    () => NaN,
    ({ g }) => g.realPart(),
    ({ g }) => g.imagPart(),
  ),
  realPart: unary(
    'any',
    (_, x) => x,
    (x) => x,
    pass,
  ),
  imagPart: unary(
    'any',
    (b, x) => b.like(x, 0),
    () => 0,
  ),
  cube: unary(
    'number',
    (b, x) => b.binary('mul', b.binary('mul', x, x), x),
    (x) => x * x * x,
    ({ g, x }) => g.times(x.mul(x).mul(3)),
  ),
  geluTanh: unary(
    'float',
    gelu(approximateCdf),
    (x) => Math.max(x, -64) * hostSigmoid(2 * GELU_SCALE * (x + GELU_CUBIC * x ** 3)),
    ({ g, x }) => g.times(geluTanhSlope(x)),
  ),
  where: ternary(
    'choice',
    (b, condition, x, y) => b.select(condition, x, y),
    (condition, x, y) => (condition === 0 ? y : x),
    null,
    ({ g, x }) => x.where(g, 0),
    ({ g, x }) => x.where(0, g),
  ),
  /** A cotangent of 0 stays 0, whatever the slope. These are functions of their own, so that their slopes at 0 are right. */
  times: binary(
    'float',
    unlessZero('mul'),
    (x, y) => x && x * y,
    ({ g, y }) => g.times(y),
    ({ g, x }) => g.times(x),
  ),
  over: binary(
    'float',
    unlessZero('div'),
    (x, y) => x && x / y,
    ({ g, y }) => g.over(y),
    ({ g, r, y }) => g.times(r.over(y)).neg(),
  ),
  /** From the smaller of the two tails, which keeps its digits. */
  sigmoidSlope: unary(
    'float',
    (b, x) => {
      const tail = b.unary('exp', b.unary('neg', b.unary('abs', x)));
      const sum = b.by('add', tail, 1);
      return b.binary('div', tail, b.binary('mul', sum, sum));
    },
    (x) => hostSigmoid(x) * hostSigmoid(-x),
    ({ g, r, x }) => g.times(r.mul(x.mul(-0.5).tanh())),
  ),
};

/** @internal */
export type ElementOp = keyof typeof ELEMENT_RULES;
/** @internal */
export const ELEMENT_OPS = Object.keys(ELEMENT_RULES) as ElementOp[];
