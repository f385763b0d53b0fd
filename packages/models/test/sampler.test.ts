import { tree } from '@custos/core';
import { CPU } from '@custos/cpu';
import { loadModel } from '@custos/models';
import { afterAll, expect, it } from 'vitest';
import { planFor, sample, stateAfter } from '../dist/generation/sampler.js';
import { expected, folderOf, ids } from './decoders.js';

const device = await CPU.open();
afterAll(() => device.dispose());

const [DRAWS, VOCABULARY, PROMPT] = [8000, 320, ids(9, 5)];
const model = await loadModel(device, folderOf('qwen3'), { dtype: 'f32' });
const logits = model.forward({ inputIds: device.from([PROMPT], { dtype: 'i32' }) }).logits!.slice(null, -1);

it.each(expected.chances)("draws by Transformers' chances with $options", async ({ options, chances }) => {
  const { temperature, top_k: topK, top_p: topP = 1, repetition_penalty: repetitionPenalty = 1 } = options;
  const sampling = { temperature, topK, topP, repetitionPenalty, seed: 0n };
  const many = (x) => x.broadcastTo([DRAWS, ...x.shape.slice(1)]).clone();
  const state = tree.map(many, stateAfter(device, PROMPT, sampling, VOCABULARY));
  // Half differ in their seeds, and half in their positions.
  state.seeds.slice([0, DRAWS / 2], 0).assign(device.arange(1, DRAWS / 2 + 1, { dtype: 'u32' }));
  state.positions.slice([DRAWS / 2, null]).assign(device.arange(DRAWS / 2));
  device.compile(sample)(many(logits), state, planFor([sampling], VOCABULARY));

  const counts = Array(VOCABULARY).fill(0);
  for (const token of await state.tokens.read()) counts[Number(token)]++;
  expect(counts.filter((count, token) => count > 0 && chances[token] === 0)).toEqual([]);
  const terms = chances.flatMap((p, token) => (p * DRAWS >= 5 ? [(counts[token] - p * DRAWS) ** 2 / (p * DRAWS)] : []));
  // Pearson's statistic, within four deviations of its mean.
  expect(terms.reduce((a, b) => a + b)).toBeLessThan(terms.length + 4 * Math.sqrt(2 * terms.length));
});
