/** The Vision Transformer, bare and as a classifier. */
import { concat, ShapeError, type DeviceBuffer } from '@custos/core';
import { Conv2d, Dropout, LayerNorm, Linear, Module, parameter } from '@custos/nn';
import type { Activation, Config } from './config.js';
import { channelsLast, checkChannels } from './images.js';
import { facts, Model, type Architecture, type Blueprint } from './model.js';
import type { Mode, ModelInputs, ModelOutputs } from './model.js';
import { selfAttention } from './self-attention.js';

const widthOf = (config: Config): number => config.size('hidden_size', 768);

const norm = ({ init, config }: Blueprint): LayerNorm =>
  new LayerNorm(init, widthOf(config), { eps: config.number('layer_norm_eps', 1e-12) });

/** A height and a width, which a config may give as one number. */
function sidesOf(config: Config, name: string, fallback: number): readonly number[] {
  const { json } = config;
  if (Array.isArray(json[name]) && json[name].length === 2) return config.sizes(name);
  return [config.size(name, fallback), config.size(name, fallback)];
}

class Embeddings extends Module {
  readonly cls_token: DeviceBuffer;
  readonly position_embeddings: DeviceBuffer;
  readonly patch_embeddings: { projection: Conv2d };
  readonly dropout: Dropout;
  readonly sizes: { readonly image: string };

  constructor({ init, config }: Blueprint) {
    super();
    const [width, image, patch] = [
      widthOf(config),
      sidesOf(config, 'image_size', 224),
      sidesOf(config, 'patch_size', 16),
    ];
    const patches = Math.floor(image[0]! / patch[0]!) * Math.floor(image[1]! / patch[1]!);
    this.cls_token = parameter(init, [1, 1, width], 0);
    this.position_embeddings = parameter(init, [1, patches + 1, width], 0);
    this.patch_embeddings = {
      projection: new Conv2d(init, config.size('num_channels', 3), width, patch, { stride: patch }),
    };
    this.dropout = new Dropout(init, config.number('hidden_dropout_prob', 0));
    this.sizes = facts({ image: image.join(' × ') });
  }

  forward(pixels: DeviceBuffer, { training, dtype }: Mode): DeviceBuffer {
    const { projection } = this.patch_embeddings;
    checkChannels(pixels, projection);
    const given = pixels.shape.slice(2).join(' × ');
    if (given !== this.sizes.image)
      throw new ShapeError(`forward: pixelValues must be ${this.sizes.image}, not ${given}`);
    const [batch, [, tokens, width]] = [pixels.shape[0]!, this.position_embeddings.shape as [1, number, number]];
    const patches = projection.forward(channelsLast(pixels, dtype)).permute([0, 2, 3, 1]);
    const x = concat(
      [this.cls_token.cast(dtype).broadcastTo([batch, 1, width]), patches.reshape([batch, tokens - 1, width])],
      1,
    );
    return this.dropout.forward(x.add(this.position_embeddings.cast(dtype)), { training });
  }
}

class Layer extends Module {
  readonly attention: { attention: { query: Linear; key: Linear; value: Linear }; output: { dense: Linear } };
  readonly intermediate: { dense: Linear };
  readonly output: { dense: Linear };
  readonly layernorm_before: LayerNorm;
  readonly layernorm_after: LayerNorm;
  readonly dropout: Dropout;
  readonly attentionDropout: Dropout;
  readonly settings: { readonly heads: number; readonly activation: Activation };

  constructor(blueprint: Blueprint) {
    super();
    const { init, config } = blueprint;
    const [width, inner, heads] = [
      widthOf(config),
      config.size('intermediate_size', 3072),
      config.size('num_attention_heads', 12),
    ];
    const joined = heads * config.size('head_dim', Math.floor(width / heads));
    const project = (): Linear => new Linear(init, width, joined, { bias: config.flag('qkv_bias', true) });
    this.attention = {
      attention: { query: project(), key: project(), value: project() },
      output: { dense: new Linear(init, joined, width) },
    };
    this.intermediate = { dense: new Linear(init, width, inner) };
    this.output = { dense: new Linear(init, inner, width) };
    this.layernorm_before = norm(blueprint);
    this.layernorm_after = norm(blueprint);
    this.dropout = new Dropout(init, config.number('hidden_dropout_prob', 0));
    this.attentionDropout = new Dropout(init, config.number('attention_probs_dropout_prob', 0));
    this.settings = facts({ heads, activation: config.activation('hidden_act', 'gelu') });
  }

  forward(x: DeviceBuffer, training: boolean): DeviceBuffer {
    const { query, key, value } = this.attention.attention;
    const { heads, activation } = this.settings;
    const dropout = this.attentionDropout.forAttention({ training });
    const attended = selfAttention(this.layernorm_before.forward(x), [query, key, value], heads, { dropout });
    const h = this.dropout.forward(this.attention.output.dense.forward(attended), { training }).add(x);
    const inner = activation(this.intermediate.dense.forward(this.layernorm_after.forward(h)));
    return this.dropout.forward(this.output.dense.forward(inner), { training }).add(h);
  }
}

class ViT extends Model {
  readonly embeddings: Embeddings;
  readonly encoder: { layer: Layer[] };
  readonly layernorm: LayerNorm;
  /** No output uses it. It is held so that a saved model is whole. */
  readonly pooler: { dense: Linear } | null;

  constructor(blueprint: Blueprint, hasPooler: boolean) {
    super(blueprint, ['pixelValues']);
    const { init, config } = blueprint;
    const width = widthOf(config);
    this.embeddings = new Embeddings(blueprint);
    this.encoder = { layer: Array.from({ length: config.depth('num_hidden_layers', 12) }, () => new Layer(blueprint)) };
    this.layernorm = norm(blueprint);
    this.pooler = hasPooler ? { dense: new Linear(init, width, config.size('pooler_output_size', width)) } : null;
  }

  compute({ pixelValues }: ModelInputs, mode: Mode): { lastHiddenState: DeviceBuffer } {
    let x = this.device.scope(() => this.embeddings.forward(pixelValues!, mode));
    for (const layer of this.encoder.layer) {
      using input = x;
      x = this.device.scope(() => layer.forward(input, mode.training));
    }
    return { lastHiddenState: this.layernorm.forward(x) };
  }
}

class ViTClassifier extends Model {
  readonly vit: ViT;
  readonly classifier: Linear;

  constructor(blueprint: Blueprint) {
    super(blueprint, ['pixelValues']);
    const { init, config } = blueprint;
    this.vit = new ViT(blueprint, false);
    this.classifier = new Linear(init, widthOf(config), config.labels().length);
  }

  compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    return { logits: this.classifier.forward(this.vit.compute(inputs, mode).lastHiddenState.slice(null, 0)) };
  }
}

export const VIT: Architecture = {
  prefix: 'vit',
  classes: {
    ViTModel: (blueprint) => new ViT(blueprint, blueprint.has('pooler.dense.weight')),
    ViTForImageClassification: (blueprint) => new ViTClassifier(blueprint),
  },
  unused: /^pooler\./,
  unquantized: /classifier\./,
};
