import { ShapeError, type DeviceBuffer } from '@custos/core';
import { Dropout, Embedding, LayerNorm, Linear, Module } from '@custos/nn';
import type { Activation } from './config.js';
import { Decoder, LanguageModel, type DecoderSizes, type Pass } from './language-model.js';
import { facts, type Architecture, type Blueprint, type Mode, type ModelInputs, type ModelOutputs } from './model.js';

/** Its checkpoints store a matrix as `[in, out]`. */
const dense = ({ init }: Blueprint, inputs: number, outputs: number): Linear =>
  new Linear(init, inputs, outputs, { transposed: true });
const dropout = ({ init, config }: Blueprint, setting: string): Dropout =>
  new Dropout(init, config.number(setting, 0.1));
const norm = ({ init, config }: Blueprint, width: number): LayerNorm =>
  new LayerNorm(init, width, { eps: config.number('layer_norm_epsilon', 1e-5) });

class Attention extends Module {
  readonly c_attn: Linear;
  readonly c_proj: Linear;
  readonly attn_dropout: Dropout;
  readonly resid_dropout: Dropout;
  readonly about: { readonly layer: number; readonly heads: number; readonly size: number; readonly scale: number };

  constructor(blueprint: Blueprint, { keyHeads: heads, headSize: size }: DecoderSizes, layer: number) {
    super();
    const { config } = blueprint;
    this.c_attn = dense(blueprint, heads * size, 3 * heads * size);
    this.c_proj = dense(blueprint, heads * size, heads * size);
    this.attn_dropout = dropout(blueprint, 'attn_pdrop');
    this.resid_dropout = dropout(blueprint, 'resid_pdrop');
    let scale = config.flag('scale_attn_weights', true) ? size ** -0.5 : 1;
    if (config.flag('scale_attn_by_inverse_layer_idx', false)) scale /= layer + 1;
    this.about = facts({ layer, heads, size, scale });
  }

  forward(x: DeviceBuffer, pass: Pass): DeviceBuffer {
    const [{ layer, heads, size, scale }, { training }] = [this.about, pass];
    const projected = this.c_attn.forward(x).reshape([x.shape[0]!, x.shape[1]!, 3 * heads, size]);
    const [q, k, v] = projected.split(3, 2) as [DeviceBuffer, DeviceBuffer, DeviceBuffer];
    const attended = pass.attend(layer, q, k, v, { scale, dropout: this.attn_dropout.forAttention({ training }) });
    return this.resid_dropout.forward(this.c_proj.forward(attended.reshape(x.shape)), { training });
  }
}

class MLP extends Module {
  readonly c_fc: Linear;
  readonly c_proj: Linear;
  readonly dropout: Dropout;
  readonly activation: Activation;

  constructor(blueprint: Blueprint, width: number) {
    super();
    const inner = blueprint.config.size('n_inner', 4 * width);
    this.c_fc = dense(blueprint, width, inner);
    this.c_proj = dense(blueprint, inner, width);
    this.dropout = dropout(blueprint, 'resid_pdrop');
    this.activation = blueprint.config.activation('activation_function', 'gelu_new');
  }

  forward(x: DeviceBuffer, { training }: Pass): DeviceBuffer {
    return this.dropout.forward(this.c_proj.forward(this.activation(this.c_fc.forward(x))), { training });
  }
}

class Block extends Module {
  readonly ln_1: LayerNorm;
  readonly attn: Attention;
  readonly ln_2: LayerNorm;
  readonly mlp: MLP;

  constructor(blueprint: Blueprint, sizes: DecoderSizes, layer: number) {
    super();
    const width = sizes.keyHeads * sizes.headSize;
    this.ln_1 = norm(blueprint, width);
    this.attn = new Attention(blueprint, sizes, layer);
    this.ln_2 = norm(blueprint, width);
    this.mlp = new MLP(blueprint, width);
  }

  forward(x: DeviceBuffer, pass: Pass): DeviceBuffer {
    return x.device.scope(() => {
      const attended = x.add(this.attn.forward(this.ln_1.forward(x), pass));
      return attended.add(this.mlp.forward(this.ln_2.forward(attended), pass));
    });
  }
}

class GPT2 extends Decoder {
  readonly sizes: DecoderSizes;
  readonly wte: Embedding;
  readonly wpe: Embedding;
  readonly drop: Dropout;
  readonly h: Block[];
  readonly ln_f: LayerNorm;

  constructor(blueprint: Blueprint) {
    super(blueprint);
    const { init, config } = blueprint;
    config.expect({ add_cross_attention: false });
    const [width, heads] = [config.size('n_embd', 768), config.size('n_head', 12)];
    config.get('n_head', 12, `a divisor of n_embd, ${width}`, () => width % heads === 0);
    const sizes = (this.sizes = facts({
      layers: config.depth('n_layer', 12),
      keyHeads: heads,
      headSize: width / heads,
      vocabulary: config.size('vocab_size', 50257),
      maxLength: config.size('n_positions', 1024),
    }));
    this.wte = new Embedding(init, sizes.vocabulary, width);
    this.wpe = new Embedding(init, sizes.maxLength, width);
    this.drop = dropout(blueprint, 'embd_pdrop');
    this.h = Array.from({ length: sizes.layers }, (_, layer) => new Block(blueprint, sizes, layer));
    this.ln_f = norm(blueprint, width);
  }

  get embedding(): Embedding {
    return this.wte;
  }

  override compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    const [length, { maxLength }] = [inputs.inputIds!.shape[1]!, this.sizes];
    if (length > maxLength)
      throw new ShapeError(`GPT-2: inputIds has ${length} tokens, and the model ${maxLength} positions`);
    return super.compute(inputs, mode);
  }

  hiddenStates(inputIds: DeviceBuffer, pass: Pass): DeviceBuffer {
    const { dtype, training, positions } = pass;
    const embedded = this.wte.forward(inputIds, { dtype }).add(this.wpe.forward(positions, { dtype }));
    return this.ln_f.forward(
      this.h.reduce((x, block) => block.forward(x, pass), this.drop.forward(embedded, { training })),
    );
  }
}

export const GPT2_ARCHITECTURE: Architecture = {
  prefix: 'transformer',
  classes: {
    GPT2Model: (blueprint) => new GPT2(blueprint),
    GPT2LMHeadModel: (blueprint) => new LanguageModel(blueprint, 'transformer', new GPT2(blueprint), true),
  },
  unused: /\.attn\.(masked_)?bias$/,
  unquantized: /\bwpe\./,
  sensitive: /\b(wte|lm_head)\./,
};
