/** The element-wise operations on JS numbers, for `Scalar`s. */
import { DTypeError } from '../ir/errors.js';
import { GELU_CUBIC, GELU_SCALE, type ElementOp } from './element-rules.js';
import type { HostFunction } from '../steps/host-scalar.js';

/** By the series whose terms are all positive, so that nothing cancels. */
function erf(x: number): number {
  if (Math.abs(x) >= 6) return Math.sign(x);
  let sum = x;
  for (let term = x, n = 3; Math.abs(term) > 1e-17 * Math.abs(sum); n += 2) sum += term *= (2 * x * x) / n;
  return Math.max(-1, Math.min(1, (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum));
}

function mod(x: number, y: number): number {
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
const sigmoid = (x: number): number => 1 / (1 + Math.exp(-x));
const { abs, acos, asin, atan, atan2, ceil, cos, exp, expm1, floor, log, log1p, sign, sin, sqrt, tan, tanh, trunc } =
  Math;

export const HOST_FUNCTIONS: Readonly<Record<ElementOp, HostFunction>> = {
  abs,
  acos,
  asin,
  atan,
  atan2,
  ceil,
  cos,
  erf,
  exp,
  expm1,
  floor,
  log,
  log1p,
  mod,
  sigmoid,
  sign,
  sin,
  sqrt,
  tan,
  tanh,
  trunc,
  add: (x, y) => x + y,
  sub: (x, y) => x - y,
  mul: (x, y) => x * y,
  div: (x, y) => x / y,
  floorDiv: (x, y) => (y === 0 ? x / y : Math.round((x - (x % y)) / y) - (mod(x, y) === x % y ? 0 : 1)),
  pow: (x, y) => (x === 1 || (x === -1 && abs(y) === Infinity) ? 1 : x ** y),
  square: (x) => x * x,
  cube: (x) => x * x * x,
  minimum: Math.min,
  maximum: Math.max,
  clip: (x, low, high) => Math.min(Math.max(x, low), high),
  neg: (x) => -x,
  rsqrt: (x) => 1 / sqrt(x),
  round: (x) => (abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)),
  eq: (x, y) => Number(x === y),
  ne: (x, y) => Number(x !== y),
  lt: (x, y) => Number(x < y),
  le: (x, y) => Number(x <= y),
  gt: (x, y) => Number(x > y),
  ge: (x, y) => Number(x >= y),
  isNaN: (x) => Number(Number.isNaN(x)),
  isFinite: (x) => Number(Number.isFinite(x)),
  and: onIntegers('and', (x, y) => x & y),
  or: onIntegers('or', (x, y) => x | y),
  xor: onIntegers('xor', (x, y) => x ^ y),
  not: onIntegers('not', (x) => ~x),
  shl: onIntegers('shl', (x, y) => x << shiftCount(y)),
  shr: onIntegers('shr', (x, y) => x >> shiftCount(y)),
  relu: (x) => Math.max(x, 0),
  gelu: (x) => 0.5 * Math.max(x, -64) * (1 + erf(x * Math.SQRT1_2)),
  geluTanh: (x) => Math.max(x, -64) * sigmoid(2 * GELU_SCALE * (x + GELU_CUBIC * x ** 3)),
  softplus: (x) => Math.max(x, 0) + log1p(exp(-abs(x))),
  where: (condition, x, y) => (condition === 0 ? y : x),
};
