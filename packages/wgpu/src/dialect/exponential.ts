/**
 * Exponentials, logarithms and what is built on them. WGSL bounds only the absolute error of `log` near 1, and lets
 * that of `exp` grow with the argument. The coefficients are Taylor's, or minimax fits on the ranges in the code.
 */
import { polynomial } from './polynomial.js';

/** ln 2, split so that the first part times an exponent is exact. */
const LN2_HIGH = '0.693145751953125f';
const LN2_LOW = '1.428606765330187e-6f';

/** 2 / ln 2, split so that the first part has 12 bits. */
const TWO_LOG2E_HIGH = '2.8857421875f';
const TWO_LOG2E_LOW = '-0.0003521057078614831f';

const EXP = [1, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040];
const ATANH = [1 / 3, 1 / 5, 1 / 7, 1 / 9, 1 / 11];
const EXPM1 = [
  0.5, 0.166666672, 0.0416666679, 0.0083333496, 0.00138888182, 0.000198361959, 2.48090528e-5, 2.81675716e-6,
  2.75335339e-7,
];
const TANH = [-0.333332807, 0.133314416, -0.0537397154, 0.0206390899, -0.00570499059];
const ERF = [1.12837917, -0.37612626, 0.112836003, -0.026854448, 0.00518954126, -0.000802088936, 7.88926773e-5];
const LOG2_ERFC = [
  -1.62836576, -0.916051209, -0.153717861, 0.034661483, -0.00543125672, 0.000508307887, -2.03908185e-5,
];

export const EXPONENTIAL = `
// e^r 2^k, for |r| up to about ln 2 / 2.
fn wg_exp_reduced(r: f32, k: f32) -> f32 {
  let first = i32(k) >> 1u;
  // The first factor goes straight into the exponent, so no compiler can merge the two into one that overflows.
  let scaled = bitcast<f32>(bitcast<i32>(${polynomial('r', EXP)}) + (first << 23u));
  return scaled * bitcast<f32>((i32(k) - first + 127) << 23u);
}

fn wg_exp(x: f32) -> f32 {
  let bounded = clamp(x, -105.0f, 90.0f);
  let k = round(bounded * ${Math.LOG2E}f);
  let r = fma(k, -${LN2_LOW}, wg_step(k, -${LN2_HIGH}, bounded));
  return select(wg_exp_reduced(r, k), x, wg_is_nan(x));
}

fn wg_expm1(x: f32) -> f32 {
  if (wg_magnitude(x) < 0x33000000u) { return x; }
  if (wg_magnitude(x) <= 0x3f800000u) { return fma(x * x, ${polynomial('x', EXPM1)}, x); }
  return wg_exp(x) - 1.0f;
}

// The f and k with |x| = (1 + f) 2^k and 1 + f between the square roots of 1/2 and 2.
fn wg_split_exponent(x: f32) -> vec2f {
  let is_subnormal = wg_magnitude(x) < 0x800000u;
  let bits = bitcast<i32>(select(wg_magnitude(x), bitcast<u32>(f32(wg_magnitude(x))), is_subnormal));
  let k = (bits - 0x3f3504f3) >> 23u;
  return vec2f(bitcast<f32>(bits - (k << 23u)) - 1.0f, f32(k - select(0, 149, is_subnormal)));
}

// log(1 + f) + k ln 2 + small, from log(1 + f) = 2 atanh(s) = f - s (f - 2 s² (1/3 + …)) with s = f / (2 + f).
fn wg_log_reduced(f: f32, k: f32, small: f32) -> f32 {
  let s = f / (2.0f + f);
  let z = s * s;
  let half_square = 0.5f * f * f;
  let tail = fma(s, fma(2.0f * z, ${polynomial('z', ATANH)}, half_square), fma(k, ${LN2_LOW}, small));
  return fma(k, ${LN2_HIGH}, wg_sub(f, half_square - tail));
}

fn wg_log(x: f32) -> f32 {
  let parts = wg_split_exponent(x);
  if (bitcast<u32>(x) - 1u < 0x7f7fffffu) { return wg_log_reduced(parts.x, parts.y, 0.0f); }
  if (wg_magnitude(x) == 0u) { return wg_float(0xff800000u); }
  return select(x, wg_nan(), wg_is_negative(x));
}

fn wg_log1p(x: f32) -> f32 {
  if (wg_magnitude(x) < 0x33000000u) { return x; }
  if (wg_magnitude(x) < 0x3e940000u) { return wg_log_reduced(x, 0.0f, 0.0f); }
  let sum = 1.0f + x;
  if (bitcast<u32>(sum) - 1u >= 0x4b000000u) { return wg_log(sum); }
  let parts = wg_split_exponent(sum);
  // Passing through its bits keeps a compiler from cancelling the sum's rounding error to zero.
  return wg_log_reduced(parts.x, parts.y, (x - (wg_abs(sum) - 1.0f)) / sum);
}

fn wg_tanh(x: f32) -> f32 {
  let size = wg_abs(x);
  let z = x * x;
  let near_zero = fma(size * z, ${polynomial('z', TANH)}, size);
  let further = 1.0f - 2.0f / (exp2(min(size, 20.0f) * ${2 * Math.LOG2E}f) + 1.0f);
  let is_far = wg_magnitude(x) - 0x3f200000u <= 0x7f800000u - 0x3f200000u;
  return wg_times_sign(select(near_zero, further, is_far), x);
}

fn wg_erf(x: f32) -> f32 {
  let size = min(wg_abs(x), 4.0f);
  let z = size * size;
  let near_zero = size * ${polynomial('z', ERF)};
  let further = 1.0f - exp2(size * ${polynomial('size', LOG2_ERFC)});
  return select(wg_times_sign(select(near_zero, further, size > 1.0f), x), x, wg_is_nan(x));
}

// |x|^y for finite arguments other than 0. The logarithm is carried in parts, since y magnifies its error.
fn wg_pow_finite(x: f32, y: f32) -> f32 {
  let parts = wg_split_exponent(x);
  let f = parts.x;
  let s = f / (2.0f + f);
  let s_high = wg_upper(s);
  let f_high = wg_upper(f);
  let s_low = fma(-s_high, f - f_high, wg_step(-s_high, f_high, wg_step(-2.0f, s_high, f))) / (2.0f + f);
  let z = s * s;
  let tail = fma(s * z, ${polynomial('z', ATANH)}, s_low);
  let head = s_high * ${TWO_LOG2E_HIGH};
  let log_high = wg_upper(head);
  let log_low = fma(tail, ${2 * Math.LOG2E}f, fma(s_high, ${TWO_LOG2E_LOW}, wg_sub(head, log_high)));
  let log_all = parts.y + (log_high + log_low);
  let estimate = y * log_all;
  if (estimate > 129.0f) { return wg_infinity(); }
  if (estimate < -151.0f) { return 0.0f; }
  if (y > 0.0f && y == trunc(y) && (y <= 4.0f || (x == trunc(x) && estimate < 24.5f && y < 25.0f))) {
    // Products are exact wherever the result can be.
    var product = wg_abs(x);
    for (var factors = 1.0f; factors < y; factors += 1.0f) { product *= wg_abs(x); }
    return product;
  }
  let k = round(estimate);
  let y_high = wg_upper(y);
  let r_high = wg_step(y_high, log_high, wg_step(y_high, parts.y, -k));
  let r = fma(y, log_low, wg_step(y - y_high, parts.y + log_high, r_high));
  return wg_exp_reduced(r * ${Math.LN2}f, k);
}

fn wg_pow(x: f32, y: f32) -> f32 {
  if (wg_magnitude(y) == 0u || bitcast<u32>(x) == 0x3f800000u) { return 1.0f; }
  if (!wg_ordered(x, y)) { return wg_nan(); }
  let is_whole = wg_trunc(y) == y;
  let is_odd = is_whole && wg_magnitude(y) < 0x4b800000u && (i32(y) & 1) == 1;
  var size = 1.0f;
  if (wg_magnitude(x) == 0u || !wg_is_finite(x) || !wg_is_finite(y)) {
    let grows = (wg_magnitude(x) > 0x3f800000u) != wg_is_negative(y);
    if (wg_magnitude(x) != 0x3f800000u) { size = select(0.0f, wg_infinity(), grows); }
  } else if (wg_is_negative(x) && !is_whole) {
    return wg_nan();
  } else if (wg_magnitude(x) != 0x3f800000u) {
    size = wg_pow_finite(x, y);
  }
  return select(size, wg_times_sign(size, x), is_odd);
}
`;
