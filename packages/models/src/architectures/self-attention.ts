import { attention, type AttentionOptions, type DeviceBuffer } from '@custos/core';
import type { Linear } from '@custos/nn';

/** Projects `x`, which is `[batch, length, width]`, to queries, keys and values, attends, and joins the heads. */
export function selfAttention(
  x: DeviceBuffer,
  projections: readonly [query: Linear, key: Linear, value: Linear],
  heads: number,
  options: AttentionOptions,
): DeviceBuffer {
  const [batch, length] = x.shape as [number, number];
  const [q, k, v] = projections.map((projection) => {
    const y = projection.forward(x);
    return y.reshape([batch, length, heads, y.shape[2]! / heads]).permute([0, 2, 1, 3]);
  }) as [DeviceBuffer, DeviceBuffer, DeviceBuffer];
  return attention(q, k, v, options)
    .permute([0, 2, 1, 3])
    .reshape([batch, length, heads * v.shape[3]!]);
}
