/** The 8-bit floats that files hold and devices lack. `f32` and `bf16` hold all their values. */

export type Float8 = 'f8e4m3' | 'f8e4m3fnuz' | 'f8e5m2' | 'f8e5m2fnuz' | 'f8e8m0';

function finite(byte: number, fractionBits: number, bias: number): number {
  const exponent = (byte & 0x7f) >> fractionBits;
  const fraction = (byte % 2 ** fractionBits) / 2 ** fractionBits;
  const magnitude = exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias);
  return byte & 0x80 ? -magnitude : magnitude;
}

/** Only `f8e5m2` has infinities. The `fnuz` kinds keep their one NaN where -0 would be. `f8e8m0` is a power of two. */
const VALUE_OF: Readonly<Record<Float8, (byte: number) => number>> = {
  f8e4m3: (byte) => ((byte & 0x7f) === 0x7f ? NaN : finite(byte, 3, 7)),
  f8e4m3fnuz: (byte) => (byte === 0x80 ? NaN : finite(byte, 3, 8)),
  f8e5m2: (byte) => ((byte & 0x7f) > 0x7c ? NaN : finite(byte, 2, 15) * ((byte & 0x7f) === 0x7c ? Infinity : 1)),
  f8e5m2fnuz: (byte) => (byte === 0x80 ? NaN : finite(byte, 2, 16)),
  f8e8m0: (byte) => (byte === 0xff ? NaN : 2 ** (byte - 127)),
};

export function isFloat8(dtype: string): dtype is Float8 {
  return Object.hasOwn(VALUE_OF, dtype);
}

export function widenFloat8(bytes: Uint8Array, dtype: Float8): Float32Array {
  const table = Float32Array.from({ length: 256 }, (_, byte) => VALUE_OF[dtype](byte));
  const values = new Float32Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) values[i] = table[bytes[i]!]!;
  return values;
}
