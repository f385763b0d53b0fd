/** BERT, DistilBERT and the RoBERTa family: one encoder under different keys, bare and with three kinds of head. */
import { FormatError, ShapeError, type AttentionOptions, type DeviceBuffer } from '@custos/core';
import { Dropout, Embedding, LayerNorm, Linear, Module, parameter, type Init } from '@custos/nn';
import type { Activation, Config } from './config.js';
import { facts, Model, type Architecture, type Blueprint } from './model.js';
import type { Mode, ModelInputs, ModelOutputs } from './model.js';
import { selfAttention } from './self-attention.js';

type Family = 'bert' | 'roberta' | 'distilbert';

/** The keys that each query attends to. */
type Padding = Pick<AttentionOptions, 'mask' | 'keyLength'>;

interface Settings {
  readonly family: Family;
  readonly vocabulary: number;
  readonly width: number;
  readonly inner: number;
  readonly heads: number;
  readonly layers: number;
  readonly positions: number;
  /** 0 where tokens have no types. */
  readonly types: number;
  readonly padding: number | undefined;
  readonly eps: number;
  readonly activation: Activation;
  readonly dropout: number;
  readonly attentionDropout: number;
}

function settingsOf(config: Config, family: Family): Settings {
  config.expect({ position_embedding_type: 'absolute', is_decoder: false, add_cross_attention: false });
  const distilled = family === 'distilbert';
  const [width, heads] = distilled ? ['dim', 'n_heads'] : ['hidden_size', 'num_attention_heads'];
  const isUnpadded = config.json.pad_token_id === null && family !== 'roberta';
  const settings = facts({
    family,
    vocabulary: config.size('vocab_size', family === 'roberta' ? 50265 : 30522),
    width: config.size(width, 768),
    inner: config.size(distilled ? 'hidden_dim' : 'intermediate_size', 3072),
    heads: config.size(heads, 12),
    layers: distilled ? config.depth('n_layers', 6) : config.depth('num_hidden_layers', 12),
    positions: config.size('max_position_embeddings', 512),
    types: distilled ? 0 : config.size('type_vocab_size', 2),
    padding: isUnpadded ? undefined : config.number('pad_token_id', family === 'roberta' ? 1 : 0),
    eps: distilled ? 1e-12 : config.number('layer_norm_eps', 1e-12),
    activation: config.activation(distilled ? 'activation' : 'hidden_act', 'gelu'),
    dropout: config.number(distilled ? 'dropout' : 'hidden_dropout_prob', 0.1),
    attentionDropout: config.number(distilled ? 'attention_dropout' : 'attention_probs_dropout_prob', 0.1),
  });
  if (settings.width % settings.heads !== 0) throw new FormatError(`${config.where}: ${heads} must divide ${width}`);
  return settings;
}

const square = (init: Init, { width }: Settings): Linear => new Linear(init, width, width);
const norm = (init: Init, { width, eps }: Settings): LayerNorm => new LayerNorm(init, width, { eps });

class Embeddings extends Module {
  constructor(
    init: Init,
    readonly settings: Settings,
    { vocabulary, positions, types, width, padding, family }: Settings = settings,
    readonly word_embeddings = new Embedding(init, vocabulary, width, { paddingIndex: padding }),
    readonly position_embeddings = new Embedding(init, positions, width, {
      paddingIndex: family === 'roberta' ? padding : undefined,
    }),
    readonly token_type_embeddings = types > 0 ? new Embedding(init, types, width) : null,
    readonly LayerNorm = norm(init, settings),
    readonly dropout = new Dropout(init, settings.dropout),
  ) {
    super();
  }

  forward(ids: DeviceBuffer, types: DeviceBuffer | undefined, { training, dtype }: Mode): DeviceBuffer {
    let x = this.word_embeddings.forward(ids, { dtype });
    if (this.token_type_embeddings)
      x = x.add(this.token_type_embeddings.forward(types ?? ids.device.zeros([1], { dtype: 'i32' }), { dtype }));
    x = x.add(this.position_embeddings.forward(this.positionsOf(ids), { dtype }));
    return this.dropout.forward(this.LayerNorm.forward(x), { training });
  }

  /** RoBERTa counts only the tokens that are no padding, and starts after its padding index. */
  private positionsOf(ids: DeviceBuffer): DeviceBuffer {
    const { family, padding } = this.settings;
    if (family !== 'roberta') return ids.device.arange(ids.shape[1]!);
    const real = ids.ne(padding!).cast('i32');
    return real.cumsum(1, { dtype: 'i32' }).mul(real).add(padding!);
  }
}

interface LayerParts {
  readonly projections: readonly [Linear, Linear, Linear];
  readonly merge: Linear;
  readonly attentionNorm: LayerNorm;
  readonly up: Linear;
  readonly down: Linear;
  readonly outputNorm: LayerNorm;
}

abstract class Layer extends Module {
  constructor(
    init: Init,
    readonly settings: Settings,
    readonly dropout = new Dropout(init, settings.dropout),
    readonly attentionDropout = new Dropout(init, settings.attentionDropout),
  ) {
    super();
  }

  /** Looked up at each call, since LoRA replaces fields. */
  protected abstract parts(): LayerParts;

  forward(x: DeviceBuffer, padding: Padding, training: boolean): DeviceBuffer {
    const { projections, merge, attentionNorm, up, down, outputNorm } = this.parts();
    const { heads, activation, family } = this.settings;
    const drop = (y: DeviceBuffer): DeviceBuffer => this.dropout.forward(y, { training });
    const dropout = this.attentionDropout.forAttention({ training });
    const attended = merge.forward(selfAttention(x, projections, heads, { ...padding, dropout }));
    const h = attentionNorm.forward((family === 'distilbert' ? attended : drop(attended)).add(x));
    return outputNorm.forward(drop(down.forward(activation(up.forward(h)))).add(h));
  }
}

class BertLayer extends Layer {
  constructor(
    init: Init,
    s: Settings,
    readonly attention = {
      self: { query: square(init, s), key: square(init, s), value: square(init, s) },
      output: { dense: square(init, s), LayerNorm: norm(init, s) },
    },
    readonly intermediate = { dense: new Linear(init, s.width, s.inner) },
    readonly output = { dense: new Linear(init, s.inner, s.width), LayerNorm: norm(init, s) },
  ) {
    super(init, s);
  }

  protected parts(): LayerParts {
    const { self, output } = this.attention;
    return {
      projections: [self.query, self.key, self.value],
      merge: output.dense,
      attentionNorm: output.LayerNorm,
      up: this.intermediate.dense,
      down: this.output.dense,
      outputNorm: this.output.LayerNorm,
    };
  }
}

class DistilLayer extends Layer {
  constructor(
    init: Init,
    s: Settings,
    readonly attention = {
      q_lin: square(init, s),
      k_lin: square(init, s),
      v_lin: square(init, s),
      out_lin: square(init, s),
    },
    readonly sa_layer_norm = norm(init, s),
    readonly ffn = { lin1: new Linear(init, s.width, s.inner), lin2: new Linear(init, s.inner, s.width) },
    readonly output_layer_norm = norm(init, s),
  ) {
    super(init, s);
  }

  protected parts(): LayerParts {
    const { attention, ffn } = this;
    return {
      projections: [attention.q_lin, attention.k_lin, attention.v_lin],
      merge: attention.out_lin,
      attentionNorm: this.sa_layer_norm,
      up: ffn.lin1,
      down: ffn.lin2,
      outputNorm: this.output_layer_norm,
    };
  }
}

export class TextEncoder extends Model {
  readonly settings: Settings;
  readonly embeddings: Embeddings;
  readonly encoder: { layer: Layer[] } | undefined;
  readonly transformer: { layer: Layer[] } | undefined;
  readonly pooler: { dense: Linear } | null;

  constructor(blueprint: Blueprint, family: Family, hasPooler: boolean) {
    const distilled = family === 'distilbert';
    super(blueprint, ['inputIds', 'attentionMask', 'tokenTypeIds']);
    const { init, config } = blueprint;
    const settings = (this.settings = settingsOf(config, family));
    this.embeddings = new Embeddings(init, settings);
    const layer = Array.from(
      { length: settings.layers },
      () => new (distilled ? DistilLayer : BertLayer)(init, settings),
    );
    this[distilled ? 'transformer' : 'encoder'] = { layer };
    this.pooler = hasPooler ? { dense: square(init, settings) } : null;
  }

  get maxLength(): number {
    const { positions, family, padding } = this.settings;
    return family === 'roberta' ? positions - padding! - 1 : positions;
  }

  encode(ids: DeviceBuffer, types: DeviceBuffer | undefined, padding: Padding, mode: Mode): DeviceBuffer {
    if (ids.shape[1]! > this.maxLength)
      throw new ShapeError(`forward: inputIds has ${ids.shape[1]} tokens, and the model takes ${this.maxLength}`);
    let x = this.device.scope(() => this.embeddings.forward(ids, types, mode));
    for (const layer of (this.encoder ?? this.transformer)!.layer) {
      using input = x;
      x = this.device.scope(() => layer.forward(input, padding, mode.training));
    }
    return x;
  }

  compute({ inputIds, attentionMask, tokenTypeIds }: ModelInputs, mode: Mode): { lastHiddenState: DeviceBuffer } {
    const padding = attentionMask ? { mask: attentionMask.cast('bool').unsqueeze(1).unsqueeze(1) } : {};
    return { lastHiddenState: this.encode(inputIds!, tokenTypeIds, padding, mode) };
  }
}

/** Layers under the checkpoint's keys, and what they make of the hidden states. */
interface Head<Parts> {
  readonly parts: Parts;
  apply(parts: Parts, hidden: DeviceBuffer, options: { training: boolean }, encoder: TextEncoder): DeviceBuffer;
}

class WithHead<Parts extends object> extends Model {
  constructor(
    blueprint: Blueprint,
    encoder: TextEncoder,
    { parts, apply }: Head<Parts>,
    private readonly family = encoder.settings.family,
    private readonly head = apply,
  ) {
    super(blueprint, encoder.inputNames);
    Object.assign(this, { [family]: encoder }, parts);
  }

  compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    const self = this as this & Parts & Record<Family, TextEncoder>;
    const encoder = self[this.family];
    return {
      logits: this.head(self, encoder.compute(inputs, mode).lastHiddenState, { training: mode.training }, encoder),
    };
  }
}

function forMaskedWords(blueprint: Blueprint, family: Family): Model {
  const { init, config, has } = blueprint;
  const encoder = new TextEncoder(blueprint, family, false);
  const s = encoder.settings;
  const [dense, layerNorm, decoder] = [square(init, s), norm(init, s), new Linear(init, s.width, s.vocabulary)];
  const tied = config.flag('tie_word_embeddings', true);
  if (tied) decoder.weight = encoder.embeddings.word_embeddings.weight;
  const activation: Activation = family === 'roberta' ? (x) => x.gelu() : s.activation;
  const predict = (x: DeviceBuffer, first: Linear, middle: LayerNorm, last: Linear): DeviceBuffer =>
    last.forward(middle.forward(activation(first.forward(x))));
  /** A second name for the decoder's bias. Where Transformers 5 does not tie them, it stores both and uses the decoder's. */
  const biasOf = (key: string): DeviceBuffer | null =>
    tied || !has(`${key}.decoder.bias`) ? decoder.bias : has(`${key}.bias`) ? parameter(init, [s.vocabulary], 0) : null;
  if (family === 'distilbert')
    return new WithHead(blueprint, encoder, {
      parts: { vocab_transform: dense, vocab_layer_norm: layerNorm, vocab_projector: decoder },
      apply: (m, x) => predict(x, m.vocab_transform, m.vocab_layer_norm, m.vocab_projector),
    });
  if (family === 'roberta')
    return new WithHead(blueprint, encoder, {
      parts: { lm_head: { bias: biasOf('lm_head'), dense, layer_norm: layerNorm, decoder } },
      apply: ({ lm_head: m }, x) => predict(x, m.dense, m.layer_norm, m.decoder),
    });
  return new WithHead(blueprint, encoder, {
    parts: {
      cls: { predictions: { bias: biasOf('cls.predictions'), transform: { dense, LayerNorm: layerNorm }, decoder } },
    },
    apply: ({ cls: { predictions: m } }, x) => predict(x, m.transform.dense, m.transform.LayerNorm, m.decoder),
  });
}

function forSequences(blueprint: Blueprint, family: Family): Model {
  const { init, config } = blueprint;
  const encoder = new TextEncoder(blueprint, family, family === 'bert');
  const s = encoder.settings;
  const classifier = new Linear(init, s.width, config.labels().length);
  const p =
    family === 'distilbert'
      ? config.number('seq_classif_dropout', 0.2)
      : config.number('classifier_dropout', s.dropout);
  const dropout = new Dropout(init, p);
  if (family === 'distilbert')
    return new WithHead(blueprint, encoder, {
      parts: { pre_classifier: square(init, s), dropout, classifier },
      apply: (m, x, o) => m.classifier.forward(m.dropout.forward(m.pre_classifier.forward(x.slice(null, 0)).relu(), o)),
    });
  if (family === 'roberta')
    return new WithHead(blueprint, encoder, {
      parts: { classifier: { dense: square(init, s), dropout, out_proj: classifier } },
      apply: ({ classifier: m }, x, o) =>
        m.out_proj.forward(m.dropout.forward(m.dense.forward(m.dropout.forward(x.slice(null, 0), o)).tanh(), o)),
    });
  return new WithHead(blueprint, encoder, {
    parts: { dropout, classifier },
    apply: (m, x, o, { pooler }) =>
      m.classifier.forward(m.dropout.forward(pooler!.dense.forward(x.slice(null, 0)).tanh(), o)),
  });
}

function forTokens(blueprint: Blueprint, family: Family): Model {
  const { init, config } = blueprint;
  const encoder = new TextEncoder(blueprint, family, false);
  const { width, dropout } = encoder.settings;
  return new WithHead(blueprint, encoder, {
    parts: {
      dropout: new Dropout(init, config.number('classifier_dropout', dropout)),
      classifier: new Linear(init, width, config.labels().length),
    },
    apply: (m, x, o) => m.classifier.forward(m.dropout.forward(x, o)),
  });
}

/** `name` begins the names of Transformers' classes. */
export function encoderArchitecture(name: string, family: Family): Architecture {
  return {
    prefix: family,
    classes: {
      [`${name}Model`]: (blueprint) =>
        new TextEncoder(blueprint, family, family !== 'distilbert' && blueprint.has('pooler.dense.weight')),
      [`${name}ForMaskedLM`]: (blueprint) => forMaskedWords(blueprint, family),
      [`${name}ForSequenceClassification`]: (blueprint) => forSequences(blueprint, family),
      [`${name}ForTokenClassification`]: (blueprint) => forTokens(blueprint, family),
    },
    unused: /^(embeddings\.(position|token_type)_ids$|pooler\.|cls\.seq_relationship\.)/,
    unquantized: /position_embeddings|token_type_embeddings|classifier\./,
  };
}
