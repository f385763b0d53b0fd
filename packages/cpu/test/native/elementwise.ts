/** Inputs and kernels for checking single nodes. */
import { STORAGE_ARRAY, VALUE_TYPE } from '@custos/core/backend';
import { randomSource } from './random-kernels.ts';

/** One node applied to whole arrays. */
export function kernelOf(node, inputs, output, length) {
  const dtypes = [...inputs, output];
  return {
    kind: 'map',
    shape: [length],
    operands: dtypes.map((dtype, i) => ({ dtype, strides: [1], align: 1, written: i === inputs.length })),
    scalars: [],
    nodes: [
      ...inputs.map((dtype, operand) => ({ op: 'load', type: VALUE_TYPE[dtype], args: [], operand })),
      ...(node ? [{ type: VALUE_TYPE[output], args: inputs.map((_, i) => i), ...node }] : []),
    ],
    stores: [{ operand: inputs.length, node: inputs.length - (node ? 0 : 1) }],
  };
}

const SIZES = [
  0, 1e-320, 1e-42, 1e-30, 1e-8, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 31, 32, 63, 64, 87.5, 88.72, 103, 709.7, 745,
];
const LARGE = [65520, 2 ** 23 + 1, 2 ** 31, 2 ** 32, 2 ** 52 + 1, 2 ** 63, 2 ** 64, 3e38, 1.7e308, Infinity, NaN];

export function edgeValues(dtype) {
  const values = [...SIZES, ...LARGE].flatMap((size) => [size, -size]);
  if (dtype[0] === 'f') return STORAGE_ARRAY[dtype].from(values);
  const integers = values.filter(Number.isInteger).flatMap((value) => [BigInt(value), BigInt(value) - 1n]);
  const distinct = [...new Set(integers.map((value) => BigInt.asIntN(64, value)))];
  return STORAGE_ARRAY[dtype].from(distinct, (value) => (dtype.endsWith('64') ? value : Number(value % 2n ** 32n)));
}

/** Every pairing of the edge values. */
export function edgePairs(dtype) {
  const values = edgeValues(dtype);
  const pairs = new STORAGE_ARRAY[dtype](values.length ** 2);
  return [pairs.map((_, i) => values[i % values.length]), pairs.map((_, i) => values[Math.floor(i / values.length)])];
}

/** The edge values, then any bits at all, then values of everyday sizes. */
export function floatSamples(dtype, count, seed) {
  const random = randomSource(seed);
  const samples = new STORAGE_ARRAY[dtype](count);
  const bytes = new Uint8Array(samples.buffer, 0, samples.byteLength / 4);
  for (let i = 0; i < bytes.length; i++) bytes[i] = random.below(256);
  for (let i = count / 4; i < count; i++) {
    samples[i] = (random.below(2 ** 32) / 2 ** 31 - 1) * random.pick([0.01, 0.7, 1, 1.1, 4, 20, 110, 750, 2e6]);
  }
  samples.set(edgeValues(dtype));
  return samples;
}

/** In units of the last place. Zeros, infinities and NaN must be just right. */
export function errorInUlps(dtype, actual, exact) {
  const rounded = dtype === 'f32' ? Math.fround(exact) : exact;
  if (Object.is(actual, rounded)) return 0;
  if (exact === 0 || !Number.isFinite(rounded) || !Number.isFinite(actual)) return Infinity;
  const [fractionBits, leastExponent] = dtype === 'f32' ? [23, -126] : [52, -1022];
  const exponent = Math.max(leastExponent, Math.floor(Math.log2(Math.abs(exact))));
  return Math.abs(actual - exact) / 2 ** exponent / 2 ** -fractionBits;
}

const FRACTION_BITS = 256n;
/** 2 / √π, times 2^128. */
const ERF_SCALE = 0x120dd750429b6d11ae3a914fed7fd8688n;

/** Taylor's series, in integers. */
function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  if (Math.abs(x) < 2 ** -30) return x * (Number(ERF_SCALE) / 2 ** 128);
  const fixed = BigInt(x * 2 ** Number(FRACTION_BITS));
  const square = (fixed * fixed) >> FRACTION_BITS;
  let sum = 0n;
  for (let n = 0n, term = fixed; term !== 0n; term = -((term * square) >> FRACTION_BITS) / ++n)
    sum += term / (2n * n + 1n);
  return Number((sum * ERF_SCALE) >> FRACTION_BITS) / 2 ** 128;
}

function round(x) {
  const up = Math.round(x);
  return up - x === 0.5 && up % 2 !== 0 ? up - 1 : up;
}

/** Each function in f64, and the error allowed. */
export const REFERENCES = {
  sqrt: [Math.sqrt, 0],
  rsqrt: [(x) => 1 / Math.sqrt(x), 2],
  exp: [Math.exp, 2],
  expm1: [Math.expm1, 3],
  log: [Math.log, 2],
  log1p: [Math.log1p, 2],
  sin: [Math.sin, 2],
  cos: [Math.cos, 2],
  tan: [Math.tan, 4],
  asin: [Math.asin, 3],
  acos: [Math.acos, 2],
  atan: [Math.atan, 2],
  tanh: [Math.tanh, 4],
  erf: [erf, 2],
  floor: [Math.floor, 0],
  ceil: [Math.ceil, 0],
  round: [round, 0],
  trunc: [Math.trunc, 0],
  atan2: [Math.atan2, 3],
  pow: [(x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y), 1],
};
