/** The language models that are timed, and what Transformers decodes with them. python/decoders.py reads the same files. */
import { readFileSync } from 'node:fs';
import type { Check } from '../expected.js';
import { sizeOf, type Decoding, type Shape } from '../protocol.js';

export type Config = Readonly<Record<string, unknown>> & { readonly vocab_size: number };

/** For each step, how far the likeliest tokens' logits lie below the best. The next step is given the best. */
type Reference = { readonly steps: readonly (readonly [token: number, gap: number])[][] };

const read = (name: string): unknown =>
  JSON.parse(readFileSync(new URL(`../../decoding/${name}.json`, import.meta.url), 'utf8'));

export const CHECKED_TOKENS = 12;
const PROMPT_LENGTH = 256;
/** With the prompt, and the head start of the first of 16 streams, they fit the cache that the peer has too. */
export const MOST_TOKENS = 224;
/** How far below the best a chosen token may be. The logits' deviation is about 1. */
const TOLERANCE = { f64: 1e-3, f32: 1e-3, f16: 0.03, bf16: 0.15, quantized: 0.2 };

export const configOf = (shape: string): Config => (read('shapes') as Record<string, Config>)[shape]!;

export const promptOf = ({ vocab_size }: Config): number[] =>
  Array.from({ length: PROMPT_LENGTH }, (_, i) => (i * 7919) % vocab_size);

/** Values are each stream's tokens in turn. After a close second has won, the later tokens cannot be compared. */
export function decodingCheck({ shape, bits }: Decoding, dtype: keyof typeof TOLERANCE): Check {
  const tolerance = TOLERANCE[bits ? 'quantized' : dtype];
  return {
    probes: [],
    problemWith(values) {
      const { steps } = read(shape) as Reference;
      if (values.length === 0) return 'no tokens';
      for (let start = 0; start < values.length; start += CHECKED_TOKENS) {
        for (const [step, token] of values
          .slice(start, start + CHECKED_TOKENS)
          .map(Number)
          .entries()) {
          const [[best]] = steps[step]! as [[number, number]];
          if (!steps[step]!.some(([other, gap]) => other === token && gap <= tolerance))
            return `wrong result: token ${step} is ${token}, expected ${best}`;
          if (token !== best) break;
        }
      }
      return undefined;
    },
  };
}

/** A checkpoint's keys and shapes. */
export function tensorsOf(config: Config): [key: string, shape: Shape][] {
  const size = (name: string): number => config[name] as number;
  const layers = (prefix: string, count: number, parts: [string, Shape][]): [string, Shape][] =>
    Array.from({ length: count }, (_, i) =>
      parts.map(([key, shape]): [string, Shape] => [`${prefix}.${i}.${key}`, shape]),
    ).flat();
  if (config.model_type === 'gpt2') {
    const width = size('n_embd');
    const withBias = (key: string, ...shape: number[]): [string, Shape][] => [
      [`${key}.weight`, shape],
      [`${key}.bias`, shape.slice(-1)],
    ];
    return [
      ['transformer.wte.weight', [config.vocab_size, width]],
      ['transformer.wpe.weight', [size('n_positions'), width]],
      ...layers('transformer.h', size('n_layer'), [
        ...withBias('ln_1', width),
        ...withBias('attn.c_attn', width, 3 * width),
        ...withBias('attn.c_proj', width, width),
        ...withBias('ln_2', width),
        ...withBias('mlp.c_fc', width, 4 * width),
        ...withBias('mlp.c_proj', 4 * width, width),
      ]),
      ...withBias('transformer.ln_f', width),
    ];
  }
  const [width, inner] = [size('hidden_size'), size('intermediate_size')];
  const keyWidth = (width / size('num_attention_heads')) * size('num_key_value_heads');
  const tables = ['model.embed_tokens.weight', ...(config.tie_word_embeddings ? [] : ['lm_head.weight'])];
  return [
    ...tables.map((key): [string, Shape] => [key, [config.vocab_size, width]]),
    ...layers('model.layers', size('num_hidden_layers'), [
      ['input_layernorm.weight', [width]],
      ['self_attn.q_proj.weight', [width, width]],
      ['self_attn.k_proj.weight', [keyWidth, width]],
      ['self_attn.v_proj.weight', [keyWidth, width]],
      ['self_attn.o_proj.weight', [width, width]],
      ['post_attention_layernorm.weight', [width]],
      ['mlp.gate_proj.weight', [inner, width]],
      ['mlp.up_proj.weight', [inner, width]],
      ['mlp.down_proj.weight', [width, inner]],
    ]),
    ['model.norm.weight', [width]],
  ];
}

/** By one token: all weights but the tables of which it takes a row. A quantised one has a bit more, for its scale. */
export function bytesRead({ shape, bits }: Decoding, dtype: string): number {
  const config = configOf(shape);
  const bitsOf = (key: string): number => {
    if (key.includes('wpe') || (key.includes('embed') && !config.tie_word_embeddings)) return 0;
    return bits ? 1 + (/\.\d+\./.test(key) ? bits : 8) : Number(dtype.slice(-2));
  };
  return tensorsOf(config).reduce((sum, [key, own]) => sum + (sizeOf(own) * bitsOf(key)) / 8, 0);
}
