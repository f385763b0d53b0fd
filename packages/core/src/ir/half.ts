/** Conversions between JS numbers and the bits of the two 16-bit floats. All round to nearest, ties to even. */

const doubleView = new Float64Array(1);
const doubleBits = new Uint32Array(doubleView.buffer);
const singleView = new Float32Array(1);
const singleBits = new Uint32Array(singleView.buffer);

/** Adding and subtracting this leaves the nearest integer, ties to even. */
const ROUNDER = 2 ** 52;
const POWERS_OF_TWO = Float64Array.from({ length: 512 }, (_, i) => 2 ** (i - 256));

function toHalfBits(value: number, fractionBits: number, bias: number): number {
  const infinity = (2 * bias + 1) << fractionBits;
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  doubleView[0] = value;
  const high = doubleBits[1]!;
  const sign = (high >>> 16) & 0x8000;
  const exponent = Math.max(((high >>> 20) & 0x7ff) - 1023, 1 - bias);
  if (exponent > bias) return sign | infinity;
  const significand = Math.abs(value) * POWERS_OF_TWO[256 + fractionBits - exponent]! + ROUNDER - ROUNDER;
  // The significand's leading one adds the last unit of the exponent, and a rounding carry adds another.
  return sign | (((exponent + bias - 1) << fractionBits) + significand);
}

export function toF16Bits(value: number): number {
  return toHalfBits(value, 10, 15);
}

export function toBF16Bits(value: number): number {
  return toHalfBits(value, 7, 127);
}

export function fromF16Bits(bits: number): number {
  const exponent = (bits >> 10) & 0x1f;
  const fraction = bits & 0x3ff;
  let magnitude: number;
  if (exponent === 0x1f) magnitude = fraction ? NaN : Infinity;
  else if (exponent === 0) magnitude = fraction * POWERS_OF_TWO[256 - 24]!;
  else magnitude = (fraction + 0x400) * POWERS_OF_TWO[256 + exponent - 25]!;
  return bits & 0x8000 ? -magnitude : magnitude;
}

export function fromBF16Bits(bits: number): number {
  singleBits[0] = bits << 16;
  return singleView[0]!;
}

export function widenHalves(halves: Uint16Array, dtype: 'f16' | 'bf16'): Float32Array {
  const values = new Float32Array(halves.length);
  // Asking a small array for its buffer costs more than this.
  if (halves.length === 1) return values.fill((dtype === 'f16' ? fromF16Bits : fromBF16Bits)(halves[0]!));
  const words = new Int32Array(values.buffer);
  if (dtype === 'bf16') for (let i = 0; i < halves.length; i++) words[i] = halves[i]! << 16;
  else {
    for (let i = 0; i < halves.length; i++) {
      const bits = halves[i]!;
      const exponent = bits & 0x7c00;
      if (exponent === 0 || exponent === 0x7c00) values[i] = fromF16Bits(bits);
      else words[i] = ((bits & 0x8000) << 16) | (((bits & 0x7fff) + ((127 - 15) << 10)) << 13);
    }
  }
  return values;
}
