/** The rotary embedding, with the ways in which checkpoints stretch it over longer texts. */
import { barrier, map, type DeviceBuffer } from '@custos/core';
import { Module, rngOf, type Role } from '@custos/nn';
import type { Config } from './config.js';
import { facts, type Blueprint } from './model.js';

interface Stretch {
  /** What each pair's frequency is divided by where it is stretched in full. */
  readonly factor: number;
  /** How far a pair is stretched, from 0 to 1. */
  share(pair: number, frequency: number): number;
  /** Multiplies queries and keys. */
  readonly gain?: number;
  /** The positions that it reaches, where a config may give fewer. */
  readonly reach?: number;
}

const clamped = (x: number): number => Math.min(Math.max(x, 0), 1);
const positive = (rope: Config, name: string, fallback?: number): number =>
  rope.get(name, fallback, 'a number above 0', (value) => typeof value === 'number' && value > 0);

/** Stretches the pairs that turned only a few times within the original length. */
function llama3(rope: Config, original: number): Stretch {
  const [low, high] = [positive(rope, 'low_freq_factor'), positive(rope, 'high_freq_factor')];
  return {
    factor: positive(rope, 'factor'),
    share: (_, frequency) => clamped((high - (original * frequency) / (2 * Math.PI)) / (high - low)),
  };
}

function yarn(rope: Config, original: number, maxLength: number, base: number, size: number): Stretch {
  const factor = positive(rope, 'factor', maxLength / original);
  const pairThatTurns = (times: number): number =>
    (size * Math.log(original / (2 * Math.PI * times))) / (2 * Math.log(base));
  let [first, last] = [
    pairThatTurns(rope.number('beta_fast', 0) || 32),
    pairThatTurns(rope.number('beta_slow', 0) || 1),
  ];
  if (rope.flag('truncate', true)) [first, last] = [Math.floor(first), Math.ceil(last)];
  [first, last] = [Math.max(first, 0), Math.min(last, size - 1)];
  const gainOf = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(factor, 1));
  const [over, under] = [rope.number('mscale', 0), rope.number('mscale_all_dim', 0)];
  return {
    factor,
    share: (pair) => clamped((pair - first) / (last - first || 0.001)),
    gain: rope.number('attention_factor', over && under ? gainOf(over) / gainOf(under) : gainOf(1)),
    reach: Math.floor(original * factor),
  };
}

export class Rotary extends Module {
  readonly frequencies: DeviceBuffer;
  /** Of the cosines and of the sines, for each half of a head. */
  readonly gains: DeviceBuffer;
  readonly about: { readonly maxLength: number };

  constructor({ init, config }: Blueprint, size: number, maxLength: number) {
    super();
    // Transformers 5 writes rope_parameters. Before, rope_theta stood beside rope_scaling.
    const rope = config.section(config.has('rope_scaling') ? 'rope_scaling' : 'rope_parameters');
    for (const settings of [config, rope]) settings.expect({ partial_rotary_factor: 1, rope_interleaved: false });
    rope.expect({ full_attention: null, sliding_attention: null });
    const base = positive(rope, 'rope_theta', positive(config, 'rope_theta', 10000));
    const original = config.size(
      'original_max_position_embeddings',
      rope.size('original_max_position_embeddings', maxLength),
    );
    const stretches = {
      default: (): Stretch => ({ factor: 1, share: () => 0 }),
      linear: (): Stretch => ({ factor: positive(rope, 'factor'), share: () => 1 }),
      llama3: () => llama3(rope, original),
      yarn: () => yarn(rope, original, maxLength, base, size),
    };
    const types = Object.keys(stretches) as (keyof typeof stretches)[];
    const stretch = stretches[rope.choice(rope.has('rope_type') ? 'rope_type' : 'type', types, 'default')]();
    const frequencies = Float32Array.from({ length: size / 2 }, (_, pair) => {
      // Rounded where Transformers rounds: at far positions, the last digit shows.
      const frequency = 1 / Math.fround(base ** Math.fround((2 * pair) / size));
      const share = stretch.share(pair, frequency);
      return frequency * (1 - share + share / stretch.factor);
    });
    const [{ device }, { gain = 1 }] = [rngOf(init).state, stretch];
    this.frequencies = device.from(frequencies);
    this.gains = device.from(Float32Array.of(gain, gain, -gain, gain), { shape: [2, 2, 1] });
    this.about = facts({ maxLength: Math.max(maxLength, stretch.reach ?? 0) });
  }

  override roleOf(): Role {
    return 'constant';
  }

  /** A function that turns `[batch, length, heads, size]`. The angles are in `f32`, and found once for all layers. */
  at(positions: DeviceBuffer): (x: DeviceBuffer) => DeviceBuffer {
    const angles = positions.cast('f32').unsqueeze([2, 3, 4]).mul(this.frequencies);
    const cosines = barrier(map([angles, this.gains.slice(0)], (angle, gain) => angle.cos().mul(gain)));
    const sines = barrier(map([angles, this.gains.slice(1)], (angle, gain) => angle.sin().mul(gain)));
    return (x) => {
      const halves = x.reshape([...x.shape.slice(0, 3), 2, this.frequencies.size]);
      const turned = map([halves, halves.flip(3), cosines, sines], (own, partner, cosine, sine) =>
        own.mul(cosine).add(partner.mul(sine)).cast(x.dtype),
      );
      return turned.reshape(x.shape);
    };
  }
}
