import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { save, toBytes } from '@custos/io';
import { beforeEach, expect, test, vi } from 'vitest';
import { Weights } from '../../dist/checkpoint/weights.js';
import { loadModel, TextGenerator, Tokenizer } from '../../dist/index.js';
import { fixture } from '../saving.js';
import { filesIn } from './server.js';
import { device, FILES, home, hub, loadScale, open, REPO, weightsOf } from './setup.js';

beforeEach(() => {
  const before = process.cwd();
  process.chdir(home);
  return () => process.chdir(before);
});

function writeFolder(folder: string, files: Record<string, string | Uint8Array>) {
  mkdirSync(folder, { recursive: true });
  for (const [name, data] of Object.entries(files)) writeFileSync(join(folder, name), data);
  return folder;
}

test('a folder wins over a name, and a slip in its path never reaches the Hub', async () => {
  writeFolder('acme/mine', { 'model.safetensors': await weightsOf(3) });
  for (const source of ['acme/mine', './acme/mine/', pathToFileURL('acme/mine')])
    expect(await loadScale({}, source)).toBe(3);
  await expect(open({}, REPO)).rejects.toThrow(
    'the folder acme has no folder tiny. For the model on the Hub, write hf://acme/tiny',
  );
  for (const source of [
    './tiny',
    'tiny/',
    'a/b/c',
    '~/tiny',
    join(home, 'tiny'),
    'acme/mine/model.safetensors',
    'a--b',
    'a\\b',
  ])
    await expect(open({}, source)).rejects.toThrow('there is no folder');
  await expect(open({ revision: 'v1' }, 'acme/mine')).rejects.toThrow('only a model on the Hub has a revision');
  await expect(open({}, `${hub.url}/${REPO}`)).rejects.toThrow('is an address');
  expect(hub.seen).toEqual([]);
  expect(await loadScale({}, `hf://${REPO}`)).toBe(1);
});

test('bad arguments are named', async () => {
  await expect(open({}, 5)).rejects.toThrow('needs a name on the Hub or a folder');
  await expect(open({ quantise: 4 })).rejects.toThrow('quantise');
  for (const [name, value] of Object.entries({
    quantize: 3,
    dtype: 'i8',
    signal: {},
    onProgress: 1,
    revision: 2,
    fetch: 'x',
  }))
    await expect(open({ [name]: value })).rejects.toThrow(`${name} must be`);
});

test.each(['../outside', '/outside', 'a/../../outside', 'a\\..\\outside', 'C:outside', '.. /outside', '..', '', 'a\0'])(
  'the name %j leads nowhere, as a model, revision, shard, etag or commit',
  async (name) => {
    await expect(open({}, `hf://${name}`)).rejects.toThrow('no name on the Hub');
    await expect(open({ revision: name })).rejects.toThrow('no branch, tag or commit');
    const good = { ETag: 'abc', 'X-Repo-Commit': '0'.repeat(40), 'Content-Length': '2' };
    for (const header of ['ETag', 'X-Repo-Commit']) {
      const fetch = async () => new Response('{}', { headers: { ...good, [header]: name.replace('\0', '/') } });
      await expect(open({ fetch })).rejects.toThrow(/no valid (etag|commit)/);
    }
    expect(readdirSync(home)).toEqual([]);
    hub.publish(REPO, {
      'config.json': '{}',
      'model.safetensors.index.json': JSON.stringify({ weight_map: { w: name } }),
    });
    await expect(loadScale()).rejects.toThrow("no name of a file in the model's folder");
  },
);

test('shards load a tensor at a time, converted or transposed', async () => {
  const format = 'safetensors';
  hub.publish(REPO, {
    'config.json': '{}',
    'model.safetensors.index.json': JSON.stringify({ weight_map: { a: 'one.safetensors', b: 'two.safetensors' } }),
    'one.safetensors': await toBytes(
      { a: device.arange(0, 6).reshape([2, 3]).cast('bf16'), b: device.zeros([1]) },
      { format },
    ),
    'two.safetensors': await toBytes({ b: device.from([7, 8]) }, { format }),
  });
  const weights = await Weights.open(await open());
  expect(Object.fromEntries(weights.tensors)).toEqual({
    a: { dtype: 'bf16', shape: [2, 3] },
    b: { dtype: 'f32', shape: [2] },
  });
  using a = await weights.read(device, 'a', { dtype: 'f32', transpose: true });
  using b = await weights.read(device, 'b');
  expect([a.dtype, [...(await a.read())], await b.toArray()]).toEqual(['f32', [0, 3, 1, 4, 2, 5], [7, 8]]);
});

test('weights that are replaced during a load are refused', async () => {
  const weights = await Weights.open(
    await open({}, writeFolder('mine', { 'model.safetensors': FILES['model.safetensors'] })),
  );
  await save('mine/model.safetensors', { w: device.zeros([50_000]) });
  await expect(weights.read(device, 'w')).rejects.toThrow('changed while it was being loaded');
});

test('files are read as editors save them, and damaged ones are named', async () => {
  const files = {
    'bom.json': '\ufeff{"a": 1}\r\n',
    'cut.json': '{"a"',
    'null.json': 'null',
    'lfs.json': 'version https://git-lfs.github.com/spec/v1\n',
  };
  const source = await open({}, writeFolder('mine', files));
  symlinkSync('gone', 'mine/link.json');
  expect(await source.json('bom.json')).toEqual({ a: 1 });
  for (const name of ['cut.json', 'null.json'])
    await expect(source.optionalJson(name)).rejects.toThrow(`${name} is not valid JSON`);
  await expect(source.json('lfs.json')).rejects.toThrow('git lfs pull');
  await expect(source.optionalJson('link.json')).rejects.toThrow(/cannot read .*link.json/);
  await expect(Weights.open(source)).rejects.toThrow('mine has no model.safetensors, nor model.safetensors.index.json');
});

test('a load reports each tensor up to its total, and one that is aborted there leaves nothing on the device', async () => {
  const events = [];
  (
    await loadModel(device, fixture('bert-masked'), { head: false, onProgress: (event) => events.push(event) })
  ).dispose();
  expect(events.map(({ loaded, total }) => loaded === total).indexOf(true)).toBe(events.length - 1);

  const controller = new AbortController();
  const onProgress = ({ loaded, total }) => loaded > total / 2 && controller.abort();
  const { liveBytes } = device.stats();
  await expect(
    loadModel(device, fixture('gpt2'), { quantize: 4, onProgress, signal: controller.signal }),
  ).rejects.toMatchObject({ name: 'AbortError' });
  expect(device.stats().liveBytes).toBeLessThanOrEqual(liveBytes);
});

test('a tokenizer and a model that were loaded apart give the same generator offline', async () => {
  const more = { 'generation_config.json': '{"max_new_tokens": 2}', 'chat_template.jinja': 'the cat' };
  hub.publish(REPO, { ...filesIn(fixture('llama')), ...more });
  await Tokenizer.load(REPO);
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  const ids = (await Tokenizer.load(REPO)).encode('the cat');
  vi.stubEnv('HF_HUB_OFFLINE', '0');
  (await loadModel(device, REPO)).dispose();
  hub.close();
  using generator = await TextGenerator.load(device, REPO);
  expect(generator.encode([{ role: 'user', content: 'x' }])).toEqual(ids.slice(1));
  expect((await generator.generate(ids)).tokens).toHaveLength(2);
});
