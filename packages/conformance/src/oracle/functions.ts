/** What each element-wise operation gives for one element, in `f64` or in unbounded integers. */
import { roundToEven, type Value } from './dtypes.js';

export interface Rule {
  /** Absent where floats are refused. */
  readonly float?: (a: number, b: number) => number;
  /** Absent where integers become floats first. The result is wrapped afterwards. */
  readonly integer?: (a: bigint, b: bigint, bits: number) => bigint;
  /** For an operation that gives `bool`. */
  readonly test?: (a: Value, b: Value) => boolean;
}

/** Laplace's continued fraction, good from 1.5 upwards. */
function erfcTail(x: number): number {
  let fraction = x;
  for (let depth = 150; depth > 0; depth--) fraction = x + depth / 2 / fraction;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / fraction;
}

function erf(x: number): number {
  if (!(Math.abs(x) < 1.5)) return Math.sign(x) * (1 - erfcTail(Math.abs(x)));
  let series = 1;
  for (let term = 30; term > 0; term--) series = 1 + (series * 2 * x * x) / (2 * term + 1);
  return (2 / Math.sqrt(Math.PI)) * x * Math.exp(-x * x) * series;
}

function floatMod(a: number, b: number): number {
  const remainder = a % b;
  return remainder !== 0 && remainder < 0 !== b < 0 ? remainder + b : remainder;
}

function floatFloorDiv(a: number, b: number): number {
  if (b === 0) return a / b;
  const remainder = a % b;
  const quotient = Math.round((a - remainder) / b);
  return remainder !== 0 && remainder < 0 !== b < 0 ? quotient - 1 : quotient;
}

const integerMod = (a: bigint, b: bigint): bigint => (b === 0n ? 0n : ((a % b) + b) % b);

function integerPow(base: bigint, exponent: bigint): bigint {
  if (exponent < 0n) return base * base === 1n ? integerPow(base, -exponent) : 0n;
  if (exponent === 0n) return 1n;
  const root = integerPow(base, exponent / 2n);
  return BigInt.asUintN(64, root * root * (exponent % 2n ? base : 1n));
}

const shiftCount = (count: bigint, bits: number): bigint => (count < 0n || count > bits ? BigInt(bits) : count);
const same = (a: bigint): bigint => a;

export const UNARY = {
  neg: { float: (a) => -a, integer: (a) => -a },
  positive: { float: (a) => a, integer: same },
  square: { float: (a) => a * a, integer: (a) => a * a },
  abs: { float: Math.abs, integer: (a) => (a < 0n ? -a : a) },
  sign: { float: Math.sign, integer: (a) => BigInt(Math.sign(Number(a))) },
  relu: { float: (a) => Math.max(a, 0), integer: (a) => (a < 0n ? 0n : a) },
  floor: { float: Math.floor, integer: same },
  ceil: { float: Math.ceil, integer: same },
  round: { float: roundToEven, integer: same },
  trunc: { float: Math.trunc, integer: same },
  not: { integer: (a, _, bits) => (bits === 1 ? 1n - a : ~a) },
  isNaN: { test: (a) => Number.isNaN(a) },
  isFinite: { test: (a) => Number.isFinite(Number(a)) },
  isInf: { test: (a) => Math.abs(Number(a)) === Infinity },
  signBit: { test: (a) => 1 / Number(a) < 0 || a < 0 },
  reciprocal: { float: (a) => 1 / a },
  log2: { float: Math.log2 },
  log10: { float: Math.log10 },
  sinh: { float: Math.sinh },
  cosh: { float: Math.cosh },
  asinh: { float: Math.asinh },
  acosh: { float: Math.acosh },
  atanh: { float: Math.atanh },
  sqrt: { float: Math.sqrt },
  rsqrt: { float: (a) => 1 / Math.sqrt(a) },
  exp: { float: Math.exp },
  expm1: { float: Math.expm1 },
  log: { float: Math.log },
  log1p: { float: Math.log1p },
  sin: { float: Math.sin },
  cos: { float: Math.cos },
  tan: { float: Math.tan },
  asin: { float: Math.asin },
  acos: { float: Math.acos },
  atan: { float: Math.atan },
  tanh: { float: Math.tanh },
  erf: { float: erf },
  sigmoid: { float: (a) => (a < 0 ? Math.exp(a) / (1 + Math.exp(a)) : 1 / (1 + Math.exp(-a))) },
  silu: { float: (a) => (a < -700 ? Math.max(a, -2000) * Math.exp(a / 2) * Math.exp(a / 2) : a / (1 + Math.exp(-a))) },
  softplus: { float: (a) => Math.max(a, 0) + Math.log1p(Math.exp(-Math.abs(a))) },
  gelu: { float: (a) => (a === -Infinity ? 0 : (a / 2) * (1 + erf(a * Math.SQRT1_2))) },
} satisfies Record<string, Rule>;

export const BINARY = {
  add: { float: (a, b) => a + b, integer: (a, b) => a + b },
  sub: { float: (a, b) => a - b, integer: (a, b) => a - b },
  mul: { float: (a, b) => a * b, integer: (a, b) => a * b },
  div: { float: (a, b) => a / b },
  floorDiv: { float: floatFloorDiv, integer: (a, b) => (b === 0n ? 0n : (a - integerMod(a, b)) / b) },
  mod: { float: floatMod, integer: integerMod },
  // JavaScript gives NaN in the two cases where C gives 1.
  pow: { float: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b), integer: integerPow },
  atan2: { float: Math.atan2 },
  hypot: { float: Math.hypot },
  logAddExp: { float: (a, b) => Math.max(a, b) + (a === b ? Math.LN2 : Math.log1p(Math.exp(-Math.abs(a - b)))) },
  copySign: { float: (a, b) => (1 / b < 0 || b < 0 ? -Math.abs(a) : Math.abs(a)) },
  minimum: { float: (a, b) => Math.min(a, b), integer: (a, b) => (a < b ? a : b) },
  maximum: { float: (a, b) => Math.max(a, b), integer: (a, b) => (a > b ? a : b) },
  eq: { test: (a, b) => a <= b && a >= b },
  ne: { test: (a, b) => !(a <= b && a >= b) },
  lt: { test: (a, b) => a < b },
  le: { test: (a, b) => a <= b },
  gt: { test: (a, b) => a > b },
  ge: { test: (a, b) => a >= b },
  and: { integer: (a, b) => a & b },
  or: { integer: (a, b) => a | b },
  xor: { integer: (a, b) => a ^ b },
  shl: { integer: (a, b, bits) => a << shiftCount(b, bits) },
  shr: { integer: (a, b, bits) => a >> shiftCount(b, bits) },
} satisfies Record<string, Rule>;

export type UnaryName = keyof typeof UNARY;
export type BinaryName = keyof typeof BINARY;
export const RULES: Readonly<Record<UnaryName | BinaryName, Rule>> = { ...UNARY, ...BINARY };
export const UNARY_NAMES = Object.keys(UNARY) as UnaryName[];
export const BINARY_NAMES = Object.keys(BINARY) as BinaryName[];
