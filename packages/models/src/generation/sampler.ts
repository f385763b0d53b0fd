/** Chooses the next token of each row on the device. Each row has settings and a seed of its own. */
import { where, type Device, type DeviceBuffer } from '@custos/core';

export interface Sampling {
  /** 0 is greedy. */
  readonly temperature: number;
  /** 0 keeps all. */
  readonly topK: number;
  readonly topP: number;
  readonly repetitionPenalty: number;
  readonly seed: bigint;
}

/** What the rows need between them, which selects the sampler's kernels. A row's token does not depend on it. */
export interface SamplerPlan {
  readonly penalizes: boolean;
  readonly draws: boolean;
  /** How many of the best tokens must be put in order to find where `topK` and `topP` cut. */
  readonly ranks: 'none' | 'few' | 'all';
}

/** The first axis of each is the rows. */
export type SamplerState = {
  /** The latest choice. */
  readonly tokens: DeviceBuffer;
  /** Where that stands in its sequence. */
  readonly positions: DeviceBuffer;
  /** 1 for a row that is generating. The others stay where they are. */
  readonly moves: DeviceBuffer;
  /** `[rows, 4]`: temperature, topK, topP and the penalty. */
  readonly settings: DeviceBuffer;
  /** `[rows, 2]`. */
  readonly seeds: DeviceBuffer;
  /** `[rows, vocabulary]`: the tokens that the penalty applies to, but for the latest. */
  readonly seen: DeviceBuffer;
};

/** Chosen for a row whose best logit is not finite. */
export const NO_TOKEN = -1;
const FEW = 64;

export function planFor(rows: readonly Sampling[], vocabulary: number): SamplerPlan {
  const drawing = rows.filter(({ temperature }) => temperature > 0);
  const cutting = drawing.filter(({ topK, topP }) => topP < 1 || (topK > 0 && topK < vocabulary));
  return {
    penalizes: rows.some(({ repetitionPenalty }) => repetitionPenalty !== 1),
    draws: drawing.length > 0,
    ranks: cutting.length === 0 ? 'none' : cutting.every(({ topK }) => topK > 0 && topK <= FEW) ? 'few' : 'all',
  };
}

export function idleState(device: Device, rows: number, vocabulary: number): SamplerState {
  const counts = (): DeviceBuffer => device.zeros([rows], { dtype: 'i32' });
  return {
    tokens: counts(),
    positions: counts(),
    moves: counts(),
    settings: device.ones([rows, 4]),
    seeds: device.zeros([rows, 2], { dtype: 'u32' }),
    seen: device.zeros([rows, vocabulary], { dtype: 'bool' }),
  };
}

/** One row, which stands at the last token of its prompt. */
export function stateAfter(device: Device, prompt: readonly number[], how: Sampling, vocabulary: number): SamplerState {
  const seen = new Uint8Array(vocabulary);
  for (const token of prompt) seen[token] = 1;
  const topK = Math.min(how.topK || vocabulary, vocabulary);
  return {
    tokens: device.from(Int32Array.of(prompt.at(-1)!)),
    positions: device.from(Int32Array.of(prompt.length - 1)),
    moves: device.from(Int32Array.of(1)),
    settings: device.from(Float32Array.of(how.temperature, topK, how.topP, how.repetitionPenalty), { shape: [1, 4] }),
    seeds: device.from(new Uint32Array(BigUint64Array.of(how.seed).buffer), { shape: [1, 2] }),
    seen: device.from(seen, { shape: [1, vocabulary], dtype: 'bool' }),
  };
}

/** A bijection of `u32` in which each bit moves all others: MurmurHash3's last step. */
function mixed(x: DeviceBuffer): DeviceBuffer {
  const once = x.xor(x.shr(16)).mul(0x85ebca6b);
  const twice = once.xor(once.shr(13)).mul(0xc2b2ae35);
  return twice.xor(twice.shr(16));
}

/** Gumbel's noise, from nothing but the seed, the position and the token: so a row draws the same in any company. */
function noiseOf({ seeds, positions }: SamplerState, ids: DeviceBuffer): DeviceBuffer {
  const [low, high] = seeds.split(2, 1) as [DeviceBuffer, DeviceBuffer];
  const first = mixed(mixed(low).add(positions.cast('u32').unsqueeze(1).add(1).mul(0x9e3779b9)));
  const second = mixed(mixed(first.xor(0x68bc21eb).add(low)).add(high));
  const word = mixed(mixed(ids.cast('u32').add(first)).xor(second));
  // The winners come from fractions near 0, where a float has the most digits.
  const fraction = word
    .cast('f32')
    .add(0.5)
    .mul(2 ** -32)
    .minimum(1 - 2 ** -24);
  return fraction.neg().log1p().neg().log().neg();
}

/** The least score that `topK` and then `topP` keep, of each row's `count` best. */
function cutOff(scores: DeviceBuffer, settings: readonly DeviceBuffer[], count: number): DeviceBuffer {
  const [temperature, topK, topP] = settings as [DeviceBuffer, DeviceBuffer, DeviceBuffer];
  const best = scores.topK(count).values.cast('f32');
  const isInTopK = scores.device.arange(count, { dtype: 'f32' }).lt(topK);
  const weights = where(
    isInTopK,
    best
      .sub(best.slice(null, [0, 1]))
      .div(temperature.maximum(1e-30))
      .exp(),
    0,
  );
  const totals = weights.cumsum();
  const isInTopP = totals.sub(weights).le(totals.slice(null, [-1, null]).mul(topP));
  const least = where(isInTopK.and(isInTopP.or(topP.ge(1))), best, Infinity).min(1, { keepDims: true });
  return where(topK.ge(scores.shape[1]!).and(topP.ge(1)), -Infinity, least);
}

/** Writes each row's next token and position into `state`. `logits` is `[rows, vocabulary]`. */
export function sample(logits: DeviceBuffer, state: SamplerState, plan: SamplerPlan): void {
  const { tokens, positions, moves, seen } = state;
  const vocabulary = logits.shape[1]!;
  const ids = logits.device.arange(vocabulary);
  const settings = state.settings.split(4, 1);
  const [temperature, , , penalty] = settings as [DeviceBuffer, DeviceBuffer, DeviceBuffer, DeviceBuffer];

  let scores = logits;
  if (plan.penalizes) {
    seen.assign(seen.or(ids.eq(tokens.unsqueeze(1))));
    scores = where(seen, where(logits.lt(0), logits.mul(penalty), logits.div(penalty)), logits);
  }
  if (plan.ranks !== 'none') {
    const least = cutOff(scores, settings, plan.ranks === 'few' ? Math.min(FEW, vocabulary) : vocabulary);
    scores = where(scores.lt(least), -Infinity, scores);
  }
  // The greatest of score / temperature + noise is a draw from the softmax. In this form, 0 is greedy.
  if (plan.draws) scores = scores.add(noiseOf(state, ids).mul(temperature));

  const chosen = scores.argmax(1);
  const isSound = logits.takeAlongAxis(chosen.unsqueeze(1), 1).isFinite().squeeze(1);
  tokens.assign(where(isSound, chosen, NO_TOKEN));
  positions.assign(positions.add(moves));
}
