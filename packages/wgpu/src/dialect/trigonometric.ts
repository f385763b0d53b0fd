/**
 * WGSL bounds only the absolute error of `sin` and `cos`, to 2^-11 and within ±π, and allows `atan` 4096 units in the
 * last place. The coefficients are minimax fits on the ranges in the code.
 */
import { polynomial } from './polynomial.js';

const HALF_PI = '1.5707963705062866f';
const HALF_PI_LOW = '-4.371138828673793e-8f';

/** Parts of π/2. The first three have 15 bits, so their products with a count under 512 are exact. */
const HALF_PI_PARTS = [1.57080078125, -4.454515874385834e-6, 6.077272018956137e-11, -1.7151245100058819e-15];

/** The binary digits of 2/π, after one word of zeros. */
const TWO_OVER_PI = [0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab];

const SIN = [-0.166666672, 0.00833332911, -0.00019839163, 2.71671229e-6];
const COS = [1, -0.5, 0.0416666195, -0.00138866017, 2.43751456e-5];
const ASIN = [0.166666597, 0.0750050396, 0.0445169583, 0.0318076909, 0.0144386971, 0.0375163294];
const ATAN = [
  -0.333332986, 0.199985489, -0.142642424, 0.109521851, -0.0840344876, 0.0579575561, -0.0311778039, 0.0109145818,
  -0.0017936161,
];

export const TRIGONOMETRIC = `
fn wg_upper_product(a: u32, b: u32) -> u32 {
  let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let crossed = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (crossed >> 16u);
}

// 32 digits of 2/π, from the one at place - 31 after the point.
fn wg_pi_digits(place: u32) -> u32 {
  var digits = array(${TWO_OVER_PI.map((word) => `${word}u`).join(', ')});
  let shift = place % 32u;
  return (digits[place / 32u] << shift) | ((digits[place / 32u + 1u] >> 1u) >> (31u - shift));
}

// Payne and Hanek's reduction: the significand times just those digits of 2/π that give x 2/π modulo 4.
fn wg_reduce_large(magnitude: u32) -> vec2f {
  let significand = (magnitude & 0x7fffffu) | 0x800000u;
  let place = (magnitude >> 23u) - 120u;
  let second = wg_pi_digits(place + 32u);
  let carried = wg_upper_product(significand, wg_pi_digits(place + 64u));
  var low = significand * second + carried;
  var high = significand * wg_pi_digits(place) + wg_upper_product(significand, second) + u32(low < carried);
  let quadrant = (high + 0x20000000u) >> 30u;
  high = (high << 2u) | (low >> 30u);
  low <<= 2u;
  let is_negative = high >= 0x80000000u;
  if (is_negative) {
    high = ~high;
    low = ~low;
  }
  let shift = countLeadingZeros(high | 1u);
  let leading = (high << shift) | ((low >> 1u) >> (31u - shift));
  let times_quarter_pi = wg_upper_product(leading, 0xc90fdaa2u);
  let r = f32(i32(times_quarter_pi >> 1u)) * bitcast<f32>((97u - shift) << 23u);
  return vec2f(select(r, -r, is_negative), f32(quadrant));
}

// The r and k with |x| = r + k π/2 and |r| up to π/4. r is NaN unless x is finite.
fn wg_reduce_angle(x: f32) -> vec2f {
  if (!wg_is_finite(x)) { return vec2f(wg_nan(), 0.0f); }
  if (wg_magnitude(x) >= 0x44400000u) { return wg_reduce_large(wg_magnitude(x)); }
  let k = round(wg_abs(x) * ${2 / Math.PI}f);
  return vec2f(${HALF_PI_PARTS.reduce((rest, part) => `wg_step(k, ${-part}f, ${rest})`, 'wg_abs(x)')}, k);
}

// sin(r + k π/2).
fn wg_sin_reduced(r: f32, k: u32) -> f32 {
  let z = r * r;
  let value = select(fma(r * z, ${polynomial('z', SIN)}, r), ${polynomial('z', COS)}, (k & 1u) == 1u);
  return bitcast<f32>(bitcast<u32>(value) ^ ((k & 2u) << 30u));
}

fn wg_sin(x: f32) -> f32 {
  let angle = wg_reduce_angle(x);
  return wg_times_sign(wg_sin_reduced(angle.x, u32(angle.y)), x);
}

fn wg_cos(x: f32) -> f32 {
  let angle = wg_reduce_angle(x);
  return wg_sin_reduced(angle.x, u32(angle.y) + 1u);
}

fn wg_tan(x: f32) -> f32 {
  let angle = wg_reduce_angle(x);
  let k = u32(angle.y);
  return wg_times_sign(wg_div(wg_sin_reduced(angle.x, k), wg_sin_reduced(angle.x, k + 1u)), x);
}

// For |x| up to 1/2, with z its square.
fn wg_asin_small(x: f32, z: f32) -> f32 { return fma(x * z, ${polynomial('z', ASIN)}, x); }

// For |x| from 1/2 on.
fn wg_acos_large(x: f32) -> f32 {
  let z = 0.5f * (1.0f - wg_abs(x));
  return 2.0f * wg_asin_small(wg_sqrt(z), z);
}

fn wg_asin(x: f32) -> f32 {
  if (wg_magnitude(x) > 0x3f800000u) { return wg_nan(); }
  if (wg_magnitude(x) <= 0x3f000000u) { return wg_times_sign(wg_asin_small(wg_abs(x), x * x), x); }
  return wg_times_sign((${HALF_PI} - wg_acos_large(x)) + ${HALF_PI_LOW}, x);
}

fn wg_acos(x: f32) -> f32 {
  if (wg_magnitude(x) > 0x3f800000u) { return wg_nan(); }
  if (wg_magnitude(x) <= 0x3f000000u) { return ${HALF_PI} - (wg_asin_small(x, x * x) - ${HALF_PI_LOW}); }
  let angle = wg_acos_large(x);
  return select(angle, 2.0f * ${HALF_PI} - (angle - 2.0f * ${HALF_PI_LOW}), wg_is_negative(x));
}

fn wg_atan(x: f32) -> f32 { return wg_atan2(x, 1.0f); }

fn wg_atan2(y: f32, x: f32) -> f32 {
  if (!wg_ordered(x, y)) { return wg_nan(); }
  let smaller = min(wg_magnitude(x), wg_magnitude(y));
  let larger = max(wg_magnitude(x), wg_magnitude(y));
  var ratio = wg_div(bitcast<f32>(smaller), bitcast<f32>(larger));
  if (larger < 0x800000u) { ratio = f32(smaller) / f32(max(larger, 1u)); }
  if (larger == 0x7f800000u) { ratio = f32(smaller == larger); }
  let z = ratio * ratio;
  var angle = fma(ratio * z, ${polynomial('z', ATAN)}, ratio);
  if (wg_magnitude(y) > wg_magnitude(x)) {
    angle = ${HALF_PI} - (wg_times_sign(angle, x) - ${HALF_PI_LOW});
  } else if (wg_is_negative(x)) {
    angle = 2.0f * ${HALF_PI} - (angle - 2.0f * ${HALF_PI_LOW});
  }
  return wg_times_sign(wg_abs(angle), y);
}
`;
