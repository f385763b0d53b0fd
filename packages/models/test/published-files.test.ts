import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CPU } from '@custos/cpu';
import { loadModel, TextGenerator, Tokenizer } from '@custos/models';
import { afterAll, expect, it } from 'vitest';
import { readTokenizer } from '../dist/checkpoint/tokenizer-files.js';
import { Source } from '../dist/checkpoint/source.js';
import { ChatTemplate } from '../dist/generation/chat.js';
import { changed as changedEncoder } from './changed.js';
import { changed, folderOf } from './decoders.js';

const device = await CPU.open({ threads: 1 });
afterAll(() => device.dispose());

const CHAT = [{ role: 'user', content: 'a' }];
const VOCABULARY = '[UNK]\n[CLS]\n[SEP]\nrome\nRome\n';

async function chatIds(files) {
  using generator = await TextGenerator.load(device, changed('llama', files));
  return generator.encode(CHAT);
}

it.each(['\r\n', '\r'])('reads a chat template whose lines end in %j', async (end) => {
  const lines = ['{% for m in messages %}', '{{ m.content }}', '{% endfor %}', '[assistant]', ''];
  expect(await chatIds({ 'chat_template.jinja': lines.join(end) })).toEqual(
    await chatIds({ 'chat_template.jinja': lines.join('\n') }),
  );
});

it('takes special tokens from special_tokens_map.json, unless the config is of the newer kind', async () => {
  const map = { 'special_tokens_map.json': '{ "bos_token": { "content": "</s>" } }' };
  expect((await chatIds(map))[0]).toBe(2);
  expect((await chatIds({ ...map, 'tokenizer_config.json': { added_tokens_decoder: {} } }))[0]).toBe(1);
});

it('adds the tokens that only the config lists', async () => {
  const added_tokens_decoder = { 5: { content: '<think>', special: false, normalized: false } };
  const files = { 'vocab.txt': VOCABULARY, 'tokenizer_config.json': { added_tokens_decoder } };
  expect((await Tokenizer.load(await changedEncoder('bert', { files }))).encode('<think>')).toEqual([1, 5, 2]);
});

it.each([
  ['BertTokenizer', 4],
  ['PreTrainedTokenizerFast', 3],
])('settles a disagreement over lower case as %s does', async (tokenizer_class, id) => {
  const folder = await changedEncoder('bert', { files: { 'vocab.txt': VOCABULARY, 'tokenizer_config.json': {} } });
  const { json } = await readTokenizer(await Source.open('test', folder));
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(json));
  writeFileSync(join(folder, 'tokenizer_config.json'), JSON.stringify({ tokenizer_class, do_lower_case: false }));
  expect((await Tokenizer.load(folder)).encode('Rome')).toEqual([1, id, 2]);
});

it("adds the space that the config asks for, whatever tokenizer.json's says", async () => {
  const { pre_tokenizer } = JSON.parse(readFileSync(join(folderOf('gpt2'), 'tokenizer.json'), 'utf8'));
  expect(pre_tokenizer).toMatchObject({ type: 'ByteLevel', add_prefix_space: false });
  const config = { tokenizer_class: 'GPT2Tokenizer', add_prefix_space: true };
  const spacing = await Tokenizer.load(changed('gpt2', { 'tokenizer_config.json': config }));
  expect(spacing.encode('the')).toEqual((await Tokenizer.load(folderOf('gpt2'))).encode(' the'));
});

it('reads the Infinity and NaN that Python writes, and leaves those words in texts', async () => {
  const config = String.raw`{ "model_max_length": Infinity, "least": -Infinity, "loss": NaN, "note": "\"NaN\" Infinity" }`;
  const tokenizer = await Tokenizer.load(changed('llama', { 'tokenizer_config.json': config }));
  expect(tokenizer.config.json).toEqual({
    model_max_length: Infinity,
    least: -Infinity,
    loss: null,
    note: '"NaN" Infinity',
  });
});

it('sets a rare ideograph apart, so that it does not make the next word unknown', async () => {
  const files = { 'vocab.txt': VOCABULARY, 'tokenizer_config.json': {} };
  expect((await Tokenizer.load(await changedEncoder('bert', { files }))).encode('𠮷rome')).toEqual([1, 0, 3, 2]);
});

it('refuses a vocab.txt without its special tokens', async () => {
  const folder = await changedEncoder('bert', { files: { 'vocab.txt': '[UNK] \n[CLS]\n' } });
  await expect(Tokenizer.load(folder)).rejects.toThrow('vocab.txt has no line that is [UNK] or [SEP]');
});

it('decodes past ids that have no token, and refuses what holds no ids', async () => {
  const tokenizer = await Tokenizer.load(folderOf('llama'));
  const ids = tokenizer.encode('the rain');
  expect(tokenizer.decode([-100, ...ids, 1e6])).toBe('the rain');
  expect(tokenizer.decode(BigInt64Array.from(ids, BigInt))).toBe('the rain');
  for (const wrong of [Promise.resolve(ids), [ids], 'the', 5, undefined])
    expect(() => tokenizer.decode(wrong)).toThrow('needs a flat array of ids');
});

it.each([
  [{ 'config.json': { is_causal: false } }, /is_causal is false, which is not implemented/],
  [{ 'adapter_config.json': '{}' }, /has adapter_config.json/],
])('refuses %j, with which Transformers gives other numbers', async (files, message) => {
  await expect(loadModel(device, changed('llama', files))).rejects.toThrow(message);
});

// The expected texts are Python's.
it.each([
  ["text.strip('\\n')", ' a \n b '],
  ["text.lstrip('\\n')", ' a \n b \n'],
  ["text.rstrip('\\n b')", '\n\n a'],
  ["text.split('a')[0].rstrip(' ').lstrip('\\n')", ''],
  ["{ 'key': text.strip('') }.key", '\n\n a \n b \n'],
  ["'😀a😁'.strip('😀')", 'a😁'],
  ['text.strip(none)', 'a \n b'],
  ['text.strip()', 'a \n b'],
])('a chat template strips as Python does: %s', (expression, expected) => {
  const template = new ChatTemplate('test', `[{{ ${expression} }}]`, {});
  expect(template.render('test', CHAT, { text: '\n\n a \n b \n' })).toBe(`[${expected}]`);
});

it('refuses a word that is too long for the tokenizer, and stays usable', async () => {
  const model = { type: 'Unigram', unk_id: 0, vocab: [['<unk>', 0], ['a', -1]] }; // prettier-ignore
  const json = { added_tokens: [], normalizer: null, pre_tokenizer: null, post_processor: null, decoder: null, model };
  const folder = await changedEncoder('bert', { files: { 'tokenizer_config.json': {} } });
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(json));
  const tokenizer = await Tokenizer.load(folder);
  expect(() => tokenizer.encode('a'.repeat(320_000))).toThrow(/^Tokenizer.encode: a text of 320000 .* too long/);
  expect(tokenizer.encode('aa')).toEqual([1, 1]);
});
