import { valueAndGrad, type DeviceBuffer } from '@custos/core';
import { CPU } from '@custos/cpu';
import { loadModel, TextGenerator } from '@custos/models';
import { AdamW, crossEntropy } from '@custos/nn';
import { afterAll, describe, expect, it } from 'vitest';
import { changed, expected, folderOf, ids } from './decoders.js';

const device = await CPU.open();
afterAll(() => device.dispose());

const KINDS = ['gpt2', 'llama', 'qwen2', 'qwen3'];
const rows = [0, 1, 2].map((seed) => ids(24, seed));
const isReal = rows.map((row, r) => row.map((_, i) => Number(!(r === 1 && i < 7) && !(r === 2 && i >= 19))));
const integers = (values: number[][]) => device.from(values, { dtype: 'i32' }) as DeviceBuffer;
const inputs = { inputIds: integers(rows), attentionMask: integers(isReal) };
const labels = integers(
  rows.map((row, r) => row.slice(1).map((id, i) => (isReal[r][i] && isReal[r][i + 1] ? id : -100))),
);

const lossOf = (model, options?) => crossEntropy(model.forward(inputs, options).logits.slice(null, [0, -1]), labels);
const some = (flat: ArrayLike<number>, count: number) =>
  Array.from(
    { length: count },
    (_, i) => flat[Math.floor((i * flat.length) / count) + (i % Math.floor(flat.length / count))],
  );
const distance = (a: number[], b: number[]) => Math.max(...a.map((value, i) => Math.abs(value - b[i])));

async function logitsOf(model, options?) {
  const logits = await model.forward(inputs, options).logits.toArray();
  return some(logits.flatMap((row, r) => row.filter((_, i) => isReal[r][i])).flat(), 128);
}

describe('as Transformers', () => {
  it.each(Object.keys(expected.cases))('%s: the logits of a padded batch, and greedy tokens', async (name) => {
    const { kind, changes, logits, greedy, afterLongPrompt } = expected.cases[name];
    using generator = await TextGenerator.load(device, changed(kind, { 'config.json': changes }), { dtype: 'f32' });
    expect(distance(await logitsOf(generator.model), logits)).toBeLessThan(1e-4);
    expect((await generator.generate(ids(9, 5), { maxTokens: 24 })).tokens).toEqual(greedy);
    // Two chunks, and then a cache that has to grow.
    if (afterLongPrompt)
      expect((await generator.generate(ids(505, 6), { maxTokens: 16 })).tokens).toEqual(afterLongPrompt);
  });

  it.each(KINDS)('%s: gradients, in f32 and in mixed precision', async (kind) => {
    using model = await loadModel(device, folderOf(kind), { dtype: 'f32' });
    const { loss, gradients } = expected.cases[kind];
    for (const [dtype, tolerance] of [
      ['f32', 1e-4],
      ['bf16', 0.1],
    ] as const) {
      const { value, grads } = valueAndGrad(() => lossOf(model, { dtype }), model.parameters());
      expect(Math.abs((await value.item()) - loss)).toBeLessThan(tolerance);
      expect(Object.keys(grads).sort()).toEqual(Object.keys(gradients).sort());
      for (const [key, gradient] of Object.entries(grads)) {
        const [found, { norm, some: wanted }] = [(await gradient.read()) as Float32Array, gradients[key]];
        expect(gradient.dtype).toBe('f32');
        expect(Math.abs(Math.hypot(...found) - norm), key).toBeLessThan(tolerance * norm);
        expect(distance(some(found, 8), wanted), key).toBeLessThan(tolerance * norm);
      }
    }
  });

  it.each(KINDS)('%s: logits in 16 and in 8 bits', async (kind) => {
    for (const [options, tolerance] of [
      [{ dtype: 'f16' }, 0.05],
      [{}, 0.3],
      [{ dtype: 'f32', quantize: 8 }, 0.3],
    ] as const) {
      using model = await loadModel(device, folderOf(kind), options);
      expect(distance(await logitsOf(model), expected.cases[kind].logits)).toBeLessThan(tolerance);
    }
  });
});

it.each(KINDS)('%s generates from 4-bit weights what its forward gives', async (kind) => {
  using generator = await TextGenerator.load(device, folderOf(kind), { dtype: 'f32', quantize: 4 });
  const formats = Object.entries(generator.model.state()).filter(([key]) => key.endsWith('.format'));
  expect(formats.length).toBeGreaterThan(8);
  for (const [key, { shape }] of formats) expect(shape[1], key).toBe(/wte|embed_tokens|lm_head/.test(key) ? 8 : 4);
  const { tokens } = await generator.generate(ids(9, 5), { maxTokens: 12 });
  const { logits } = generator.model.forward({ inputIds: integers([[...ids(9, 5), ...tokens]]) });
  const scores = (await logits!.slice(0, [8, -1]).toArray()) as number[][];
  // Activations are rounded to 8 bits, so a close second may win.
  tokens.forEach((token, i) => expect(Math.max(...scores[i]) - scores[i][token]).toBeLessThan(0.1));
});

it.each(['gpt2', 'qwen3'])('%s learns in a compiled step, with dropout and in mixed precision', async (kind) => {
  using model = await loadModel(device, changed(kind, { 'config.json': { attention_dropout: 0.1 } }), { dtype: 'f32' });
  const [first, second] = [lossOf(model, { training: true }), lossOf(model, { training: true })];
  expect(await first.item()).not.toBe(await second.item());
  using optimizer = new AdamW(model.parameters(), { lr: 0.02 });
  const step = device.compile(() =>
    optimizer.step(valueAndGrad(() => lossOf(model, { training: true, dtype: 'bf16' }), model.parameters()).grads),
  );
  for (const _ of device.range(20)) step();
  expect(await lossOf(model).item()).toBeLessThan(expected.cases[kind].loss / 2);
});

it("computes Qwen2's scores where they overflow f16", async () => {
  const found = [];
  for (const dtype of ['f32', 'f16'] as const) {
    using model = await loadModel(device, folderOf('qwen2'), { dtype });
    // Each token's score with itself is 8 × 300², and far above the others.
    for (const [key, weight] of Object.entries(model.state())) if (/[qk]_proj\.bias/.test(key)) weight.fill(300);
    found.push(await logitsOf(model));
  }
  expect(distance(found[0], found[1])).toBeLessThan(0.05);
});

it('gives the hidden states without the head', async () => {
  for (const kind of ['gpt2', 'llama']) {
    using model = await loadModel(device, folderOf(kind), { head: false });
    expect(model.forward(inputs).lastHiddenState!.shape).toEqual([3, 24, 32]);
  }
});

it('refuses more tokens than GPT-2 has positions', async () => {
  using model = await loadModel(device, folderOf('gpt2'));
  expect(() => model.forward({ inputIds: integers([ids(41, 0)]) })).toThrow('41 tokens, and the model 40 positions');
});

it.each([
  ['llama', { rope_scaling: { rope_type: 'dynamic', factor: 2 } }, /rope_type is "dynamic"/],
  ['llama', { rope_scaling: { type: 'longrope' } }, /type is "longrope"/],
  ['llama', { rope_scaling: { rope_type: 'llama3', factor: 8 } }, /low_freq_factor is missing/],
  ['llama', { partial_rotary_factor: 0.5 }, /partial_rotary_factor/],
  ['llama', { num_key_value_heads: 3 }, /num_key_value_heads/],
  ['llama', { head_dim: null }, /q_proj.weight is \[64, 32\]/],
  ['qwen3', { layer_types: ['full_attention', 'linear_attention'] }, /layer_types/],
  ['gpt2', { add_cross_attention: true }, /add_cross_attention/],
  ['gpt2', { activation_function: 'mish' }, /activation_function/],
])('%s refuses %j', async (kind, changes, message) => {
  await expect(loadModel(device, changed(kind, { 'config.json': changes }))).rejects.toThrow(message);
});
