import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from '@custos/io';
import { Linear } from '@custos/nn';
import { expect, test } from 'vitest';
import { loadModel, saveModel } from '../dist/index.js';
import { filesIn } from './hub/server.js';
import { device, home, hub } from './hub/setup.js';
import { adapt, fixture, outputOf } from './saving.js';

const out = (...path: string[]) => join(home, 'out', ...path);
const configIn = (folder: string) => JSON.parse(readFileSync(join(folder, 'config.json'), 'utf8'));
const close = (values: number[]) => values.map((value) => expect.closeTo(value, 4));

test.each([
  ['gpt2', {}],
  ['gpt2', { quantize: 4 }],
  ['llama', { quantize: 8 }],
])('%s with %j and adapters comes back as it computes, and stays as it was', async (name, options) => {
  using model = await loadModel(device, fixture(name), { dtype: 'f32', ...options });
  adapt(model, () => true);
  const [keys, { liveBytes }] = [Object.keys(model.state()), device.stats()];
  await saveModel(out(), model);
  expect(device.stats().liveBytes).toBeLessThanOrEqual(liveBytes);
  expect(Object.keys(model.state())).toEqual(keys);
  using saved = await loadModel(device, out());
  // Against quantised weights, the input is rounded too.
  const tolerance = 'quantize' in options ? 0.05 : 1e-5;
  const [ours, theirs] = [await outputOf(model), await outputOf(saved)];
  expect(Math.hypot(...ours.map((x, i) => x - theirs[i])) / Math.hypot(...ours)).toBeLessThan(tolerance);
  expect(configIn(out())).toMatchObject({ dtype: 'float32', ...(name === 'gpt2' && { tie_word_embeddings: false }) });
});

test('tied weights are stored once, in the dtype of the model, with the values at the call', async () => {
  using model = await loadModel(device, fixture('gpt2'), { dtype: 'bf16' });
  const expected = await outputOf(model);
  const saving = saveModel(out(), model);
  for (const weight of Object.values(model.state())) weight.clear();
  await saving;
  const { arrays, metadata } = await inspect(out('model.safetensors'));
  expect([arrays['lm_head.weight'], arrays['transformer.wte.weight'].dtype, metadata]).toEqual([
    undefined,
    'bf16',
    { format: 'pt' },
  ]);
  using saved = await loadModel(device, out());
  expect(await outputOf(saved)).toEqual(close(expected));
});

test('the files that it came with go along, though their folder is gone', async () => {
  const source = join(home, 'source');
  cpSync(fixture('llama'), source, { recursive: true });
  mkdirSync(join(source, '1_Pooling'));
  const more = {
    'modules.json': '[{"path": ""}, {"path": "1_Pooling"}]',
    '1_Pooling/config.json': '{}',
    'chat_template.jinja': 'é',
  };
  for (const [name, text] of Object.entries(more)) writeFileSync(join(source, name), text);
  const { 'tokenizer.json': tokenizer } = filesIn(source);
  using model = await loadModel(device, source);
  rmSync(source, { recursive: true });
  await saveModel(out(), model);
  for (const [name, text] of Object.entries({ ...more, 'tokenizer.json': tokenizer }))
    expect(readFileSync(out(name), 'utf8')).toBe(String(text));
});

test('from the Hub they come from the same commit, and their failure does not cost the weights', async () => {
  const files = filesIn(fixture('llama'));
  hub.publish('acme/llama', files);
  const controller = new AbortController();
  using model = await loadModel(device, 'acme/llama', { signal: controller.signal });
  controller.abort();
  hub.publish('acme/llama', { ...files, 'tokenizer.json': '{}' });
  hub.fault = (_, response) => response.writeHead(403).end();
  await expect(saveModel(out(), model)).rejects.toThrow(
    /the weights and config.json are in .*but not the tokenizer's.*403/,
  );
  expect(readdirSync(out()).sort()).toEqual(['config.json', 'model.safetensors']);
  hub.fault = undefined;
  await saveModel(out(), model);
  expect(readFileSync(out('tokenizer.json'))).toEqual(files['tokenizer.json']);
});

test('a save that fails leaves the folder as it was, or none', async () => {
  using model = await loadModel(device, fixture('llama'));
  // The last rename fails.
  mkdirSync(out('model.safetensors'), { recursive: true });
  writeFileSync(out('config.json'), 'mine');
  await expect(saveModel(out(), model)).rejects.toThrow(`cannot save to ${out()}`);
  expect(filesIn(out())).toEqual({ 'config.json': Buffer.from('mine') });

  model.dispose();
  await expect(saveModel(out('a', 'b'), model)).rejects.toMatchObject({ name: 'StaleBufferError' });
  expect(existsSync(out('a'))).toBe(false);
});

test("it replaces its own folder, where the last call wins, but does not blend with another model's", async () => {
  cpSync(fixture('llama'), out(), { recursive: true });
  writeFileSync(out('notes.txt'), 'mine', { mode: 0o600 });
  const { mode } = statSync(out('model.safetensors'));
  using model = await loadModel(device, out(), { dtype: 'f32' });
  const first = saveModel(out(), model);
  adapt(model, (key) => key.endsWith('v_proj'));
  await Promise.all([first, saveModel(out(), model)]);
  using saved = await loadModel(device, out());
  const [ours, theirs] = [await outputOf(model), await outputOf(saved)];
  expect(theirs).toEqual(close(ours));
  expect([readFileSync(out('notes.txt'), 'utf8'), statSync(out('model.safetensors')).mode]).toEqual(['mine', mode]);

  writeFileSync(out('chat_template.jinja'), 'for the llama');
  const before = filesIn(out());
  using other = await loadModel(device, fixture('gpt2'));
  await expect(saveModel(out(), other)).rejects.toThrow(/holds another model, whose .*chat_template.jinja/);
  expect(filesIn(out())).toEqual(before);
});

test('what a config cannot say is refused by name', async () => {
  using model = await loadModel(device, fixture('llama'));
  await expect(saveModel(model, out())).rejects.toThrow('the folder comes first');
  await expect(saveModel(out(), new Linear(device.rng(1), 2, 2))).rejects.toThrow('needs what loadModel gives');
  model.extra = new Linear(device.rng(1), 2, 2);
  await expect(saveModel(out(), model)).rejects.toThrow('extra.weight has been added');
  delete model.extra;
  model.lm_head = new Linear(device.rng(1), 32, 5, { bias: false });
  await expect(saveModel(out(), model)).rejects.toThrow(/lm_head.weight is \[5, 32\], and was/);
  expect(existsSync(out())).toBe(false);
});
