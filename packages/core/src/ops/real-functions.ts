/** Float functions that no backend has as a node. No step of theirs overflows or cancels where the result would not. */
import type { DType } from '../ir/dtype.js';
import type { Real } from './real.js';

/** Past this, `exp` is near its end, and so is taken of half the argument. */
export const isVast = (size: Real): Real => size.gt(size.isDouble ? 700 : 80);

/** Past this, 1 is nothing beside a value, whose square may overflow. */
const HUGE = 2 ** 60;

export function sinh(x: Real): Real {
  const size = x.abs();
  const t = size.unless(isVast(size), size.mul(0.5)).expm1();
  const moderate = t.add(t.div(t.add(1))).mul(0.5);
  return moderate.unless(isVast(size), t.mul(0.5).mul(t)).abs().signedAs(x);
}

export function cosh(x: Real): Real {
  const size = x.abs();
  const power = size.unless(isVast(size), size.mul(0.5)).exp();
  const half = power.mul(0.5);
  return half.add(x.like(0.5).div(power)).unless(isVast(size), half.mul(power));
}

/** `log1p(rise)`, or `log(2 × size)` where that is the same. */
function logOfRise(size: Real, rise: Real): Real {
  const log = rise.unless(size.gt(HUGE), size).log1p();
  return log.unless(size.gt(HUGE), log.add(Math.LN2));
}

export function asinh(x: Real): Real {
  const [size, square] = [x.abs(), x.mul(x)];
  return logOfRise(size, size.add(square.div(square.add(1).sqrt().add(1)))).signedAs(x);
}

export function acosh(x: Real): Real {
  const t = x.sub(1);
  return logOfRise(x, t.add(t.mul(x.add(1)).sqrt())).unless(x.lt(1), NaN);
}

export function atanh(x: Real): Real {
  const size = x.abs();
  return size.mul(2).div(x.like(1).sub(size)).log1p().mul(0.5).unless(size.gt(1), NaN).abs().signedAs(x);
}

/** A power of two that brings `size` to where squares are safe, and its inverse. */
export function safeScale(size: Real): [scale: Real, inverse: Real] {
  const [end, down, up] = size.isDouble ? [2 ** 400, 2 ** -700, 2 ** 700] : [2 ** 40, 2 ** -84, 2 ** 100];
  const choose = (ifLarge: number, ifSmall: number): Real =>
    size.like(1).unless(size.gt(end), ifLarge).unless(size.lt(1 / end), ifSmall); // prettier-ignore
  return [choose(down, up), choose(1 / down, 1 / up)];
}

export function hypot(x: Real, y: Real): Real {
  const [scale, inverse] = safeScale(x.abs().max(y.abs()));
  const [u, v] = [x.mul(scale), y.mul(scale)];
  return u.mul(u).add(v.mul(v)).sqrt().mul(inverse).unless(x.isInf().or(y.isInf()), Infinity);
}

/** `x` as `2^exponent` times a value near 1, and the natural logarithm of that. So whole results come out whole. */
function splitLog(x: Real): [exponent: Real, log: Real] {
  const [digits, bias] = x.isDouble ? [52, 1023] : [23, 127];
  const isTiny = x.lt(2 ** -100);
  const bits = x.unless(isTiny, x.mul(2 ** 64)).bits();
  const power = bits.sub((bias - 0.5) * 2 ** digits).shr(digits);
  const isOrdinary = x.gt(0).and(x.lt(Infinity));
  const exponent = x.from(power.unless(isTiny, power.sub(64)));
  return [x.like(0).unless(isOrdinary, exponent), x.unless(isOrdinary, x.withBits(bits.sub(power.shl(digits)))).log()];
}

export function log2(x: Real): Real {
  const [exponent, log] = splitLog(x);
  return exponent.add(log.mul(Math.LOG2E));
}

/** `log10(2)` in two parts, of which the first times any exponent is exact. */
const LOG10_2 = [1233 / 4096, 4.605038981195214e-6] as const;

export function log10(x: Real): Real {
  const [exponent, log] = splitLog(x);
  return exponent.mul(LOG10_2[0]).add(exponent.mul(LOG10_2[1]).add(log.mul(Math.LOG10E)));
}

export function logAddExp(x: Real, y: Real): Real {
  return x.max(y).add(x.sub(y).abs().unless(x.eq(y), 0).neg().exp().log1p());
}

const F16_LEAST_NORMAL = 2 ** -14;

/** A 16-bit float is held in an `f32`, where its last place lies further up. */
export function nextAfter(x: Real, toward: Real, dtype: DType): Real {
  const place = dtype === 'f16' ? 2 ** 13 : dtype === 'bf16' ? 2 ** 16 : 1;
  const [size, isZero] = [x.abs(), x.eq(0)];
  const grows = x.lt(toward).xor(x.lt(0)).or(isZero);
  let next = x.withBits(size.bits().add(size.bits().like(-place).unless(grows, place)));
  if (dtype === 'f16') {
    const even = size.add(x.like(-(2 ** -24)).unless(grows, 2 ** -24));
    next = next.unless(size.le(F16_LEAST_NORMAL), even).unless(size.eq(Infinity), 65504);
  }
  return next.signedAs(x.unless(isZero, toward)).unless(x.eq(toward), toward).unless(x.isNaN().or(toward.isNaN()), NaN);
}

export const hostSignBit = (x: number): boolean => x < 0 || Object.is(x, -0);

export function hostNextAfter(x: number, toward: number): number {
  if (!(x < toward || x > toward)) return x === toward ? toward : NaN;
  if (x === 0) return Math.sign(toward) * Number.MIN_VALUE;
  const value = Float64Array.of(x);
  new BigInt64Array(value.buffer)[0]! += x < toward === x > 0 ? 1n : -1n;
  return value[0]!;
}
