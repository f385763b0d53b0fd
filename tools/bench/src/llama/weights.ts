/** Random weights from a formula, which python/llama_reference.py has too. They are exact in 16 bits, and in 4. */
import { quantize, type Device, type DeviceBuffer, type DType } from '@custos/core';
import type { WeightSource } from './model.js';

/** From 0 to 15. Every run of 32 has both ends, so quantising finds the very same levels. */
function levels(device: Device, size: number, seed: DeviceBuffer): DeviceBuffer {
  const place = device.arange(size, { dtype: 'u32' });
  let hash: DeviceBuffer = place.add(seed).mul(0x9e3779b1);
  hash = hash.xor(hash.shr(15)).mul(0x85ebca6b);
  hash = hash.xor(hash.shr(13)).mul(0xc2b2ae35);
  const turn = place.xor(place.shr(5).add(seed).mul(0x9e3779b1).shr(27)).and(31);
  return hash.shr(28).mul(turn.gt(1)).add(turn.eq(1).cast('u32').mul(15)).cast('f32');
}

export function randomWeights(device: Device, dtype: DType, bits: 4 | 8 | undefined): WeightSource {
  let count = 0;
  const seed = (): DeviceBuffer => device.from(Uint32Array.of(Math.imul(++count, 0x3c6ef373)));
  const matrix = device.compile((own: DeviceBuffer, shape: readonly [number, number]) => {
    // The power of two that best keeps a product's variance.
    const step = 2 ** -Math.round(Math.log2(9.5 * Math.sqrt(shape[1])));
    return levels(device, shape[0] * shape[1], own)
      .mul(2)
      .sub(15)
      .mul(step)
      .cast(dtype)
      .reshape(shape);
  });
  return {
    matrix: (rows, columns) =>
      device.scope(() => {
        const w = matrix(seed(), [rows, columns]);
        return bits ? quantize(w, { bits }) : w;
      }),
    gains: (length) => device.scope(() => levels(device, length, seed()).div(16).add(0.5).cast(dtype)),
  };
}
