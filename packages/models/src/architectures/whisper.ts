/** Whisper: an encoder of sound, and a decoder of text that attends to it. */
import { attention, ShapeError, type AttentionOptions, type DeviceBuffer } from '@custos/core';
import { Conv1d, Dropout, Embedding, LayerNorm, Linear, Module } from '@custos/nn';
import type { Activation, Config } from './config.js';
import { swapHeads } from './language-model.js';
import {
  facts,
  Model,
  type Architecture,
  type Blueprint,
  type Mode,
  type ModelInputs,
  type ModelOutputs,
} from './model.js';

/** Keys and values, each `[batch, heads, length, size]`. */
export type KeysAndValues = readonly [DeviceBuffer, DeviceBuffer];

/** Given those of the tokens at hand, says what a decoder's layer attends to. */
export type Recall = (layer: number, own: KeysAndValues) => readonly [KeysAndValues, AttentionOptions];

type Side = 'encoder' | 'decoder';

const widthOf = (config: Config): number => config.size('d_model', 384);
const norm = ({ init, config }: Blueprint): LayerNorm => new LayerNorm(init, widthOf(config));
const dropout = ({ init, config }: Blueprint, setting: string): Dropout => new Dropout(init, config.number(setting, 0));

class Attention extends Module {
  readonly q_proj: Linear;
  readonly k_proj: Linear;
  readonly v_proj: Linear;
  readonly out_proj: Linear;
  readonly dropout: Dropout;
  readonly about: { readonly heads: number };

  constructor(blueprint: Blueprint, side: Side) {
    super();
    const { init, config } = blueprint;
    const [width, heads] = [widthOf(config), config.size(`${side}_attention_heads`, 6)];
    config.get(`${side}_attention_heads`, 6, `a divisor of d_model, ${width}`, () => width % heads === 0);
    this.k_proj = new Linear(init, width, width, { bias: false });
    this.v_proj = new Linear(init, width, width);
    this.q_proj = new Linear(init, width, width);
    this.out_proj = new Linear(init, width, width);
    this.dropout = dropout(blueprint, 'attention_dropout');
    this.about = facts({ heads });
  }

  keysAndValues(x: DeviceBuffer): KeysAndValues {
    return [this.inHeads(this.k_proj.forward(x)), this.inHeads(this.v_proj.forward(x))];
  }

  forward(x: DeviceBuffer, [k, v]: KeysAndValues, training: boolean, options: AttentionOptions = {}): DeviceBuffer {
    const q = this.inHeads(this.q_proj.forward(x));
    const attended = attention(q, k, v, { ...options, dropout: this.dropout.forAttention({ training }) });
    return this.out_proj.forward(swapHeads(attended).reshape(x.shape));
  }

  private inHeads(x: DeviceBuffer): DeviceBuffer {
    const [[batch, length, width], { heads }] = [x.shape as [number, number, number], this.about];
    return swapHeads(x.reshape([batch, length, heads, width / heads]));
  }
}

class Layer extends Module {
  readonly self_attn: Attention;
  readonly self_attn_layer_norm: LayerNorm;
  readonly encoder_attn: Attention | null;
  readonly encoder_attn_layer_norm: LayerNorm | null;
  readonly fc1: Linear;
  readonly fc2: Linear;
  readonly final_layer_norm: LayerNorm;
  readonly dropout: Dropout;
  readonly activationDropout: Dropout;
  readonly activation: Activation;

  constructor(blueprint: Blueprint, side: Side) {
    super();
    const { init, config } = blueprint;
    const [width, inner] = [widthOf(config), config.size(`${side}_ffn_dim`, 1536)];
    this.self_attn = new Attention(blueprint, side);
    this.self_attn_layer_norm = norm(blueprint);
    this.encoder_attn = side === 'decoder' ? new Attention(blueprint, side) : null;
    this.encoder_attn_layer_norm = side === 'decoder' ? norm(blueprint) : null;
    this.fc1 = new Linear(init, width, inner);
    this.fc2 = new Linear(init, inner, width);
    this.final_layer_norm = norm(blueprint);
    this.dropout = dropout(blueprint, 'dropout');
    this.activationDropout = dropout(blueprint, 'activation_dropout');
    this.activation = config.activation('activation_function', 'gelu');
  }

  forward(
    x: DeviceBuffer,
    training: boolean,
    recall: (own: KeysAndValues) => ReturnType<Recall>,
    heard?: KeysAndValues,
  ): DeviceBuffer {
    const add = (y: DeviceBuffer): DeviceBuffer => (x = this.dropout.forward(y, { training }).add(x));
    const h = this.self_attn_layer_norm.forward(x);
    const [known, options] = recall(this.self_attn.keysAndValues(h));
    add(this.self_attn.forward(h, known, training, options));
    if (heard) add(this.encoder_attn!.forward(this.encoder_attn_layer_norm!.forward(x), heard, training));
    const inner = this.activation(this.fc1.forward(this.final_layer_norm.forward(x)));
    return add(this.fc2.forward(this.activationDropout.forward(inner, { training })));
  }
}

class Stack extends Module {
  readonly embed_positions: Embedding;
  readonly layers: Layer[];
  readonly layer_norm: LayerNorm;
  readonly dropout: Dropout;

  constructor(blueprint: Blueprint, side: Side, positions: number) {
    super();
    const { init, config } = blueprint;
    this.embed_positions = new Embedding(init, positions, widthOf(config));
    this.layers = Array.from({ length: config.depth(`${side}_layers`, 4) }, () => new Layer(blueprint, side));
    this.layer_norm = norm(blueprint);
    this.dropout = dropout(blueprint, 'dropout');
  }

  get positions(): number {
    return this.embed_positions.weight.shape[0]!;
  }

  protected through(
    embedded: DeviceBuffer,
    places: DeviceBuffer,
    { training, dtype }: Mode,
    recall: Recall,
    heard?: readonly KeysAndValues[],
  ): DeviceBuffer {
    let x = this.dropout.forward(embedded.add(this.embed_positions.forward(places, { dtype })), { training });
    this.layers.forEach((layer, i) => {
      x = x.device.scope(() => layer.forward(x, training, (own) => recall(i, own), heard?.[i]));
    });
    return this.layer_norm.forward(x);
  }
}

class Encoder extends Stack {
  readonly conv1: Conv1d;
  readonly conv2: Conv1d;

  constructor(blueprint: Blueprint) {
    const { init, config } = blueprint;
    super(blueprint, 'encoder', config.size('max_source_positions', 1500));
    this.conv1 = new Conv1d(init, config.size('num_mel_bins', 80), widthOf(config), 3, { padding: 1 });
    this.conv2 = new Conv1d(init, widthOf(config), widthOf(config), 3, { stride: 2, padding: 1 });
    this.embed_positions.freeze();
  }

  /** Of one window's features. */
  get inputShape(): readonly [mels: number, frames: number] {
    return [this.conv1.weight.shape[1]!, 2 * this.positions];
  }

  forward(features: DeviceBuffer, mode: Mode): DeviceBuffer {
    if (String(features.shape.slice(1)) !== String(this.inputShape))
      throw new ShapeError(
        `Whisper: inputFeatures must be [batch, ${this.inputShape.join(', ')}], not [${features.shape.join(', ')}]`,
      );
    const x = this.conv2.forward(this.conv1.forward(features.cast(mode.dtype)).gelu()).gelu();
    return this.through(x.permute([0, 2, 1]), x.device.arange(this.positions), mode, (_, own) => [own, {}]);
  }
}

class Decoder extends Stack {
  readonly embed_tokens: Embedding;

  constructor(blueprint: Blueprint) {
    const { init, config } = blueprint;
    super(blueprint, 'decoder', config.size('max_target_positions', 448));
    const paddingIndex = config.number('pad_token_id', 50256);
    this.embed_tokens = new Embedding(init, config.size('vocab_size', 51865), widthOf(config), { paddingIndex });
  }

  /** What each layer takes from the encoder's output. */
  hear(encoded: DeviceBuffer): KeysAndValues[] {
    return this.layers.map((layer) => layer.encoder_attn!.keysAndValues(encoded));
  }

  forward(
    ids: DeviceBuffer,
    places: DeviceBuffer,
    mode: Mode,
    recall: Recall,
    heard: readonly KeysAndValues[],
  ): DeviceBuffer {
    return this.through(this.embed_tokens.forward(ids, { dtype: mode.dtype }), places, mode, recall, heard);
  }
}

class Whisper extends Model {
  readonly encoder: Encoder;
  readonly decoder: Decoder;

  constructor(blueprint: Blueprint) {
    super(blueprint, ['inputFeatures', 'decoderInputIds']);
    this.encoder = new Encoder(blueprint);
    this.decoder = new Decoder(blueprint);
  }

  compute({ inputFeatures, decoderInputIds: ids }: ModelInputs, mode: Mode): { lastHiddenState: DeviceBuffer } {
    const { encoder, decoder, device } = this;
    if (mode.training)
      this.about.config.expect({ apply_spec_augment: false, encoder_layerdrop: 0, decoder_layerdrop: 0 });
    if (!ids) throw new ShapeError('Whisper: needs decoderInputIds too');
    if (ids.shape[1]! > decoder.positions)
      throw new ShapeError(
        `Whisper: decoderInputIds has ${ids.shape[1]} tokens, and the model ${decoder.positions} positions`,
      );
    const heard = decoder.hear(encoder.forward(inputFeatures!, mode));
    return {
      lastHiddenState: decoder.forward(
        ids,
        device.arange(ids.shape[1]!),
        mode,
        (_, own) => [own, { causal: true }],
        heard,
      ),
    };
  }
}

export class WhisperForText extends Model {
  readonly model: Whisper;
  readonly proj_out: Linear;

  constructor(blueprint: Blueprint) {
    super(blueprint, ['inputFeatures', 'decoderInputIds']);
    this.model = new Whisper(blueprint);
    const { weight } = this.model.decoder.embed_tokens;
    this.proj_out = new Linear(blueprint.init, weight.shape[1]!, weight.shape[0]!, { bias: false });
    if (blueprint.config.flag('tie_word_embeddings', true)) this.proj_out.weight = weight;
  }

  compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    return { logits: this.proj_out.forward(this.model.compute(inputs, mode).lastHiddenState) };
  }
}

export const WHISPER: Architecture = {
  prefix: 'model',
  classes: {
    WhisperModel: (blueprint) => new Whisper(blueprint),
    WhisperForConditionalGeneration: (blueprint) => new WhisperForText(blueprint),
  },
  unquantized: /\bembed_positions\./,
  sensitive: /\b(embed_tokens|proj_out)\./,
};
