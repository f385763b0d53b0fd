/** What GPT-2 and Llama share. A decoder leaves attention to its `Pass`, so one forward serves training and generation. */
import { attention, type AttentionOptions, type DeviceBuffer } from '@custos/core';
import { Linear, type Embedding } from '@custos/nn';
import { Model, type Blueprint, type Mode, type ModelInputs, type ModelOutputs } from './model.js';

export interface DecoderSizes {
  readonly layers: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly vocabulary: number;
  /** The most tokens of a sequence. */
  readonly maxLength: number;
}

export interface Pass extends Mode {
  /** Of each token: `[batch, length]`, or `[1, length]` for all. */
  readonly positions: DeviceBuffer;
  /** Causal attention. `q`, `k`, `v` and the result are `[batch, length, heads, size]`. */
  attend(
    layer: number,
    q: DeviceBuffer,
    k: DeviceBuffer,
    v: DeviceBuffer,
    options: Pick<AttentionOptions, 'scale' | 'window' | 'dropout'>,
  ): DeviceBuffer;
}

/** Swaps the axes of the length and the heads, in either direction. */
export const swapHeads = (x: DeviceBuffer): DeviceBuffer => x.permute([0, 2, 1, 3]);

/** A pass over whole sequences. Padding takes no position, so it may stand on either side. */
function wholePass({ inputIds, attentionMask }: ModelInputs, mode: Mode): Pass {
  const isReal = attentionMask?.ne(0);
  const mask = isReal?.unsqueeze([1, 2]);
  return {
    ...mode,
    positions: isReal?.cumsum().sub(1).maximum(0) ?? inputIds!.device.arange(inputIds!.shape[1]!).unsqueeze(0),
    attend: (_, q, k, v, options) =>
      swapHeads(attention(swapHeads(q), swapHeads(k), swapHeads(v), { ...options, causal: true, mask })),
  };
}

/** A language model without its head. */
export abstract class Decoder extends Model {
  abstract readonly sizes: DecoderSizes;

  constructor(blueprint: Blueprint) {
    super(blueprint, ['inputIds', 'attentionMask']);
  }

  abstract get embedding(): Embedding;

  /** `[batch, length, width]`. */
  abstract hiddenStates(inputIds: DeviceBuffer, pass: Pass): DeviceBuffer;

  compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    return { lastHiddenState: this.hiddenStates(inputs.inputIds!, wholePass(inputs, mode)) };
  }
}

/** Gives the logits of each next token. Checkpoints hold the decoder under one of two keys. */
export class LanguageModel extends Model {
  readonly transformer: Decoder | null = null;
  readonly model: Decoder | null = null;
  readonly lm_head: Linear;

  constructor(blueprint: Blueprint, key: 'transformer' | 'model', decoder: Decoder, tiesByDefault: boolean) {
    super(blueprint, decoder.inputNames);
    this[key] = decoder;
    const { weight } = decoder.embedding;
    this.lm_head = new Linear(blueprint.init, weight.shape[1]!, weight.shape[0]!, { bias: false });
    if (blueprint.config.flag('tie_word_embeddings', tiesByDefault)) this.lm_head.weight = weight;
  }

  get decoder(): Decoder {
    return (this.transformer ?? this.model)!;
  }

  get sizes(): DecoderSizes {
    return this.decoder.sizes;
  }

  compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    return { logits: this.lm_head.forward(this.decoder.compute(inputs, mode).lastHiddenState!) };
  }
}
