/** Llama, Qwen2 and Qwen3, which differ in their biases, in a norm of each head, and in sliding windows. */
import type { DeviceBuffer } from '@custos/core';
import { Dropout, Embedding, Linear, Module, RMSNorm } from '@custos/nn';
import type { Activation, Config } from './config.js';
import { Decoder, LanguageModel, type DecoderSizes, type Pass } from './language-model.js';
import { facts, type Architecture, type Blueprint } from './model.js';
import { Rotary } from './rotary.js';

type Family = 'Llama' | 'Qwen2' | 'Qwen3';
type Turn = ReturnType<Rotary['at']>;

interface Plan extends Blueprint, DecoderSizes {
  readonly family: Family;
  readonly width: number;
  readonly heads: number;
}

const norm = ({ init, config }: Blueprint, size: number): RMSNorm =>
  new RMSNorm(init, size, { eps: config.number('rms_norm_eps', 1e-6) });

/** How far back a layer sees, if not to the start. */
function windowOf({ config, family, layers }: Plan, layer: number): number | undefined {
  if (family === 'Llama') return undefined;
  // Here null is not the same as absent.
  const slides = config.flag('use_sliding_window', false) && config.json.sliding_window !== null;
  const kinds = ['full_attention', ...(slides ? ['sliding_attention'] : [])];
  const first = slides ? config.number('max_window_layers', 28) : layers;
  const types = config.get(
    'layer_types',
    Array.from({ length: layers }, (_, i) => kinds[Number(i >= first)]),
    `${kinds.join(' or ')} for each of ${layers} layers`,
    (value) => Array.isArray(value) && value.length === layers && value.every((type: string) => kinds.includes(type)),
  );
  return types[layer] === 'sliding_attention' ? config.size('sliding_window', 4096) : undefined;
}

class Attention extends Module {
  readonly q_proj: Linear;
  readonly k_proj: Linear;
  readonly v_proj: Linear;
  readonly o_proj: Linear;
  readonly q_norm: RMSNorm | null;
  readonly k_norm: RMSNorm | null;
  readonly dropout: Dropout;
  readonly about: { readonly layer: number; readonly size: number; readonly window: number | undefined };

  constructor(plan: Plan, layer: number) {
    super();
    const { init, config, family, width, heads, keyHeads, headSize: size } = plan;
    const bias = family === 'Qwen2' || config.flag('attention_bias', false);
    this.q_proj = new Linear(init, width, heads * size, { bias });
    this.k_proj = new Linear(init, width, keyHeads * size, { bias });
    this.v_proj = new Linear(init, width, keyHeads * size, { bias });
    this.o_proj = new Linear(init, heads * size, width, { bias: bias && family !== 'Qwen2' });
    this.q_norm = family === 'Qwen3' ? norm(plan, size) : null;
    this.k_norm = family === 'Qwen3' ? norm(plan, size) : null;
    this.dropout = new Dropout(init, config.number('attention_dropout', 0));
    this.about = facts({ layer, size, window: windowOf(plan, layer) });
  }

  forward(x: DeviceBuffer, turn: Turn, pass: Pass): DeviceBuffer {
    const [{ layer, size, window }, [batch, length]] = [this.about, x.shape as [number, number]];
    const [q, k, v] = [this.q_proj, this.k_proj, this.v_proj].map((projection) => {
      const y = projection.forward(x);
      return y.reshape([batch, length, y.shape[2]! / size, size]);
    }) as [DeviceBuffer, DeviceBuffer, DeviceBuffer];
    const [queries, keys] = [this.q_norm?.forward(q) ?? q, this.k_norm?.forward(k) ?? k];
    const dropout = this.dropout.forAttention({ training: pass.training });
    const attended = pass.attend(layer, turn(queries), turn(keys), v, { window, dropout });
    return this.o_proj.forward(attended.reshape([batch, length, q.shape[2]! * size]));
  }
}

class MLP extends Module {
  readonly gate_proj: Linear;
  readonly up_proj: Linear;
  readonly down_proj: Linear;
  readonly activation: Activation;

  constructor({ init, config, family, width }: Plan) {
    super();
    const inner = config.size('intermediate_size', family === 'Llama' ? 11008 : 22016);
    const bias = family === 'Llama' && config.flag('mlp_bias', false);
    this.gate_proj = new Linear(init, width, inner, { bias });
    this.up_proj = new Linear(init, width, inner, { bias });
    this.down_proj = new Linear(init, inner, width, { bias });
    this.activation = config.activation('hidden_act', 'silu');
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    return this.down_proj.forward(this.activation(this.gate_proj.forward(x)).mul(this.up_proj.forward(x)));
  }
}

class Block extends Module {
  readonly self_attn: Attention;
  readonly mlp: MLP;
  readonly input_layernorm: RMSNorm;
  readonly post_attention_layernorm: RMSNorm;

  constructor(plan: Plan, layer: number) {
    super();
    this.self_attn = new Attention(plan, layer);
    this.mlp = new MLP(plan);
    this.input_layernorm = norm(plan, plan.width);
    this.post_attention_layernorm = norm(plan, plan.width);
  }

  forward(x: DeviceBuffer, turn: Turn, pass: Pass): DeviceBuffer {
    return x.device.scope(() => {
      const attended = x.add(this.self_attn.forward(this.input_layernorm.forward(x), turn, pass));
      return attended.add(this.mlp.forward(this.post_attention_layernorm.forward(attended)));
    });
  }
}

const divides = (whole: number) => (part: unknown) =>
  Number.isInteger(part) && (part as number) > 0 && whole % (part as number) === 0;

/** The row that gets no gradient. A negative id counts from the end. */
function paddingIndexOf(config: Config, vocabulary: number): number | undefined {
  if (!config.has('pad_token_id')) return undefined;
  const isRow = (id: unknown): boolean =>
    Number.isInteger(id) && (id as number) >= -vocabulary && (id as number) < vocabulary;
  return (
    (config.get<number>('pad_token_id', undefined, `a token below ${vocabulary}`, isRow) + vocabulary) % vocabulary
  );
}

class Llama extends Decoder {
  readonly sizes: DecoderSizes;
  readonly embed_tokens: Embedding;
  readonly layers: Block[];
  readonly norm: RMSNorm;
  readonly rotary_emb: Rotary;

  constructor(blueprint: Blueprint, family: Family) {
    super(blueprint);
    const { init, config } = blueprint;
    const [width, heads] = [config.size('hidden_size', 4096), config.size('num_attention_heads', 32)];
    const isEven = (size: unknown): boolean =>
      Number.isInteger(size) && (size as number) > 0 && (size as number) % 2 === 0;
    const headSize = config.get(
      'head_dim',
      family === 'Qwen3' ? 128 : Math.floor(width / heads),
      'an even number',
      isEven,
    );
    const positions = config.size('max_position_embeddings', family === 'Llama' ? 2048 : 32768);
    this.rotary_emb = new Rotary(blueprint, headSize, positions);
    const sizes = (this.sizes = facts({
      layers: config.depth('num_hidden_layers', 32),
      keyHeads: config.get('num_key_value_heads', heads, `a divisor of num_attention_heads, ${heads}`, divides(heads)),
      headSize,
      vocabulary: config.size('vocab_size', family === 'Llama' ? 32000 : 151936),
      maxLength: this.rotary_emb.about.maxLength,
    }));
    const plan = { ...blueprint, ...sizes, family, width, heads };
    this.embed_tokens = new Embedding(init, sizes.vocabulary, width, {
      paddingIndex: paddingIndexOf(config, sizes.vocabulary),
    });
    this.layers = Array.from({ length: sizes.layers }, (_, layer) => new Block(plan, layer));
    this.norm = norm(plan, width);
  }

  get embedding(): Embedding {
    return this.embed_tokens;
  }

  hiddenStates(inputIds: DeviceBuffer, pass: Pass): DeviceBuffer {
    const turn = this.rotary_emb.at(pass.positions);
    const embedded = this.embed_tokens.forward(inputIds, { dtype: pass.dtype });
    return this.norm.forward(this.layers.reduce((x, block) => block.forward(x, turn, pass), embedded));
  }
}

export function llamaArchitecture(family: Family): Architecture {
  return {
    prefix: 'model',
    classes: {
      [`${family}Model`]: (blueprint) => new Llama(blueprint, family),
      [`${family}ForCausalLM`]: (blueprint) =>
        new LanguageModel(blueprint, 'model', new Llama(blueprint, family), false),
    },
    unused: /\brotary_emb\.inv_freq$/,
    sensitive: /\b(embed_tokens|lm_head)\./,
  };
}
