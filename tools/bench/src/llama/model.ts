/** A Llama, written from core's operations as a user would write it. */
import { attention, linear, Quantized, type Device, type DeviceBuffer, type DType, type Scalar } from '@custos/core';

export interface Config {
  readonly layers: number;
  readonly width: number;
  readonly hidden: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly vocabulary: number;
}

export type Matrix = DeviceBuffer | Quantized;

/** Gives the weights, which are asked for in the order of Transformers' parameters. */
export interface WeightSource {
  matrix(rows: number, columns: number): Matrix;
  gains(length: number): DeviceBuffer;
}

interface Layer extends Record<'query' | 'key' | 'value' | 'out' | 'gate' | 'up' | 'down', Matrix> {
  readonly attentionGains: DeviceBuffer;
  readonly mixerGains: DeviceBuffer;
  /** The cache, `[1, keyHeads, capacity, size]`. */
  readonly keys: DeviceBuffer;
  readonly values: DeviceBuffer;
}

const EPSILON = 1e-5;
const ROPE_BASE = 500_000;

function rmsNorm(x: DeviceBuffer, gains: DeviceBuffer): DeviceBuffer {
  const wide = x.cast('f32');
  const meanSquare = wide.mul(wide).sum(-1, { keepDims: true }).div(gains.size);
  return wide.mul(meanSquare.add(EPSILON).rsqrt()).mul(gains).cast(x.dtype);
}

/** For each position, the cosines and then the signed sines that turn the two halves of a head: `[capacity, 2, 2, size / 2]`. */
function turnsOf(device: Device, capacity: number, size: number): DeviceBuffer {
  const half = size / 2;
  const turns = Float32Array.from({ length: capacity * 2 * size }, (_, i) => {
    const angle = Math.floor(i / (2 * size)) * ROPE_BASE ** (-(i % half) / half);
    return [Math.cos(angle), Math.cos(angle), -Math.sin(angle), Math.sin(angle)][Math.floor(i / half) % 4]!;
  });
  return device.from(turns, { shape: [capacity, 2, 2, half] });
}

/** `x` is `[tokens, heads, size]`. */
function rope(x: DeviceBuffer, turns: DeviceBuffer): DeviceBuffer {
  const halves = x.reshape([x.shape[0]!, x.shape[1]!, 2, -1]);
  const [cosines, sines] = turns.split(2, 1);
  return halves.mul(cosines!).add(halves.flip(2).mul(sines!)).cast(x.dtype).reshape(x.shape);
}

const headsFirst = (x: DeviceBuffer): DeviceBuffer => x.permute([1, 0, 2]).reshape([1, x.shape[1]!, x.shape[0]!, -1]);

export class Llama {
  readonly #embedding: Matrix;
  readonly #layers: Layer[];
  readonly #gains: DeviceBuffer;
  readonly #turns: DeviceBuffer;
  readonly #size: number;

  constructor(
    readonly device: Device,
    { layers, width, hidden, heads, keyHeads, vocabulary }: Config,
    readonly dtype: DType,
    capacity: number,
    source: WeightSource,
  ) {
    const size = (this.#size = width / heads);
    this.#embedding = source.matrix(vocabulary, width);
    this.#layers = Array.from({ length: layers }, () => ({
      query: source.matrix(width, width),
      key: source.matrix(keyHeads * size, width),
      value: source.matrix(keyHeads * size, width),
      out: source.matrix(width, width),
      gate: source.matrix(hidden, width),
      up: source.matrix(hidden, width),
      down: source.matrix(width, hidden),
      attentionGains: source.gains(width),
      mixerGains: source.gains(width),
      keys: device.zeros([1, keyHeads, capacity, size], { dtype }),
      values: device.zeros([1, keyHeads, capacity, size], { dtype }),
    }));
    this.#gains = source.gains(width);
    this.#turns = turnsOf(device, capacity, size);
  }

  /** The logits that follow `tokens`, of which the first stands at `position`. It fills the cache. */
  forward(tokens: DeviceBuffer<'i32'>, position: Scalar): DeviceBuffer {
    const positions = this.device.arange(tokens.size).add(position).cast('i32');
    const turns = this.#turns.take(positions, 0);
    const window = { causal: true, queryOffset: position, keyLength: position.add(tokens.size) };
    const embedding = this.#embedding;
    let x: DeviceBuffer = (embedding instanceof Quantized ? embedding.take(tokens) : embedding.take(tokens, 0)).cast(
      this.dtype,
    );
    for (const layer of this.#layers) {
      const normed = rmsNorm(x, layer.attentionGains);
      const project = (w: Matrix): DeviceBuffer => linear(normed, w).reshape([tokens.size, -1, this.#size]);
      const [q, k, v] = [layer.query, layer.key, layer.value].map(project);
      layer.keys.put(positions, headsFirst(rope(k!, turns)), 2);
      layer.values.put(positions, headsFirst(v!), 2);
      const attended = attention(headsFirst(rope(q!, turns)), layer.keys, layer.values, window);
      x = x.add(linear(attended.permute([0, 2, 1, 3]).reshape(x.shape), layer.out));
      const mixed = rmsNorm(x, layer.mixerGains);
      x = x.add(linear(linear(mixed, layer.gate).silu().mul(linear(mixed, layer.up)), layer.down));
    }
    return linear(rmsNorm(x.slice(-1), this.#gains), embedding);
  }
}
