import { attention, concat, ShapeError, stack, where, type DeviceBuffer } from '@custos/core';
import { as, type Call, type Operators } from '../call.js';
import { showShape } from '../errors.js';

/** `[batch, heads, length, size]`, from that or from `[batch, length, heads × size]`. */
function byHeads(c: Call, x: DeviceBuffer, attribute: string): DeviceBuffer {
  if (x.ndim === 4) return x;
  if (x.ndim !== 3) throw new ShapeError(`it needs three or four axes, not ${showShape(x.shape)}`);
  const heads = c.number(attribute);
  return x.reshape([x.shape[0]!, x.shape[1]!, heads, x.shape[2]! / heads]).swapAxes(1, 2);
}

/** In the form of input 0. */
function asGiven(c: Call, y: DeviceBuffer): DeviceBuffer {
  const [batch, heads, length, size] = y.shape as [number, number, number, number];
  return c.tensor(0).ndim === 4 ? y : y.swapAxes(1, 2).reshape([batch, length, heads * size]);
}

/** A mask may be too short, and then rules out the keys that it does not reach. */
function maskOf(c: Call, keys: number): DeviceBuffer | undefined {
  const mask = c.optional(3);
  if (!mask || mask.shape.at(-1)! >= keys) return mask;
  const widths = mask.shape.map((length, axis) => [0, axis === mask.ndim - 1 ? keys - length : 0] as const);
  return mask.pad(widths, { value: mask.dtype === 'bool' ? false : -Infinity });
}

function attend(c: Call): DeviceBuffer[] {
  const q = byHeads(c, c.x(), 'q_num_heads');
  const [k, v] = [1, 2].map((place) => {
    const fresh = byHeads(c, c.x(place), 'kv_num_heads');
    return c.has(place + 3) ? concat([c.x(place + 3), fresh], 2) : fresh;
  }) as [DeviceBuffer, DeviceBuffer];
  const [keys, queryOffset] = [k.shape[2]!, c.has(4) ? c.tensor(4).shape[2]! : 0];
  const [mask, causal, scale, cap] = [
    maskOf(c, keys),
    c.flag('is_causal'),
    c.number('scale', q.shape[3]! ** -0.5),
    c.number('softcap', 0),
  ];
  const keyLength = c.has(6) ? c.indices(6).clip(0, keys).cast('i32') : undefined;
  if (!cap && !c.wants(3) && v.dtype === q.dtype)
    return [asGiven(c, attention(q, k, v, { mask, causal, scale, queryOffset, keyLength })), k, v];

  // The scores themselves are needed.
  const shared = (x: DeviceBuffer): DeviceBuffer => x.repeat(q.shape[1]! / x.shape[1]!, 1);
  const scores = q.mul(scale).matmul(shared(k).mT);
  const places = c.device.arange(keys);
  let masked = !mask ? scores : mask.dtype === 'bool' ? where(mask, scores, -Infinity) : scores.add(mask);
  if (causal) masked = where(places.le(c.device.arange(q.shape[2]!).add(queryOffset).unsqueeze(1)), masked, -Infinity);
  if (keyLength) masked = where(places.lt(keyLength.reshape([-1, 1, 1, 1])), masked, -Infinity);
  const ruledOut = masked.eq(-Infinity);
  const capped = cap ? where(ruledOut, -Infinity, masked.div(cap).tanh().mul(cap)) : masked;
  const empty = ruledOut.all(-1, { keepDims: true });
  const weights = where(empty, 0, where(empty, 0, capped).softmax(-1));
  return [
    asGiven(c, as(weights.matmul(shared(v)), q.dtype)),
    k,
    v,
    [scores, masked, capped, weights][c.number('qk_matmul_output_mode', 0)]!,
  ];
}

function rotate(c: Call): DeviceBuffer {
  const x = byHeads(c, c.x(), 'num_heads');
  const size = c.number('rotary_embedding_dim', 0) || x.shape[3]!;
  const [cos, sin] = [1, 2].map((place) =>
    (c.has(3) ? c.x(place).take(c.indices(3), 0) : c.x(place)).slice('...', [0, size / 2]).unsqueeze(1),
  ) as [DeviceBuffer, DeviceBuffer];
  const interleaved = c.flag('interleaved');
  const [a, b] = [0, 1].map((half) =>
    x.slice('...', interleaved ? [half, size, 2] : [(half * size) / 2, ((half + 1) * size) / 2]),
  ) as [DeviceBuffer, DeviceBuffer];
  const pair = [a.mul(cos).sub(b.mul(sin)), a.mul(sin).add(b.mul(cos))];
  const parts = interleaved ? [stack(pair, -1).reshape(x.shape.with(3, size))] : pair;
  return asGiven(c, concat(size < x.shape[3]! ? [...parts, x.slice('...', [size, null])] : parts, -1));
}

export const ATTENTION: Operators = {
  Attention: { fixed: [3], choices: { qk_matmul_output_mode: [0, 1, 2, 3] }, run: attend },
  RotaryEmbedding: { fixed: [1, 2], run: rotate },
};
