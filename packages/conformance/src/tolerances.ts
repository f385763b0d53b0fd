/**
 * The greatest error of each float function, in units in the last place of `f32` or `f64`. 0.5 means correctly
 * rounded. `f16` and `bf16` get the `f32` figure, and then one rounding. No figure for a function that a backend takes from
 * OpenCL is above what its specification allows.
 */
export const TOLERANCES = Object.freeze({
  neg: 0,
  positive: 0,
  copySign: 0,
  abs: 0,
  sign: 0,
  floor: 0,
  ceil: 0,
  round: 0,
  trunc: 0,
  relu: 0,
  minimum: 0,
  maximum: 0,
  add: 0.5,
  sub: 0.5,
  mul: 0.5,
  square: 0.5,
  mod: 0.5,
  rsqrt: 2,
  log1p: 2,
  div: 2.5,
  reciprocal: 2.5,
  sqrt: 3,
  exp: 3,
  expm1: 3,
  log: 3,
  floorDiv: 4,
  sin: 4,
  cos: 4,
  asin: 4,
  acos: 4,
  hypot: 4,
  tan: 5,
  atan: 5,
  tanh: 5,
  log2: 5,
  log10: 5,
  atan2: 6,
  sinh: 8,
  cosh: 8,
  asinh: 8,
  acosh: 8,
  atanh: 8,
  /** Counted at the size of the result or of 1, whichever is more, since its terms cancel near zero. */
  logAddExp: 8,
  sigmoid: 8,
  silu: 8,
  softplus: 8,
  erf: 16,
  pow: 16,
  /** Counted at the size of the argument, since `1 + erf` cancels below zero. */
  gelu: 16,
});

/** The greatest error of a complex function, in units in the last place of the result's magnitude. */
export const COMPLEX_TOLERANCE = 16;

/** How many roundings, each of the sum of the terms' magnitudes, a sum of `count` terms may be off by. */
export function sumRoundings(count: number): number {
  return Math.min(count, Math.log2(count + 1) + 32);
}

/** How many roundings, each of the result's root mean square, an element of a Fourier transform may be off by. */
export function fftRoundings(length: number): number {
  return 2 * Math.log2(length) + 8;
}

/** As `sumRoundings`, for one element of a matrix product, which need not be summed pairwise. */
export function dotRoundings(count: number): number {
  return Math.min(count + 1, Math.sqrt(count) + 16);
}

/**
 * For inputs of about 1, an element of attention's result or gradient may be off by this, times a scale: the greatest
 * magnitude in its row, plus a quarter of the greatest in its array or of 1.
 */
export const ATTENTION_TOLERANCES = Object.freeze({ f64: 1e-13, f32: 1e-5, f16: 2 ** -9, bf16: 2 ** -6 });
