/** The programs that load a model, run as a user runs them, on tiny checkpoints. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { Embedder, TextGenerator } from '@custos/models';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { Conversation } from '../dist/chat/conversation.js';
import { passagesOf } from '../dist/search/passages.js';

const checkpoint = (path: string) => fileURLToPath(new URL(`../../../packages/models/test/${path}`, import.meta.url));
const [LLAMA, BERT] = [checkpoint('decoders/llama'), checkpoint('fixtures/bert')];
const folder = mkdtempSync(join(tmpdir(), 'custos-examples-'));
const device = await CPU.open();
afterAll(() => {
  device.dispose();
  rmSync(folder, { recursive: true });
});

function start(name: string, args: string[]) {
  const program = fileURLToPath(new URL(`../dist/${name}/main.js`, import.meta.url));
  const child = spawn(process.execPath, [program, ...args], {
    cwd: folder,
    env: { ...process.env, CUSTOS_DEVICE: 'cpu' },
  });
  onTestFinished(() => void child.kill());
  return child;
}

async function run(name: string, args: string[], input = '') {
  const child = start(name, args);
  child.stdin.end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { stdout, stderr, code };
}

const user = (content: string) => ({ role: 'user', content });

test('the chat remembers what was said, until /new', async () => {
  using generator = await TextGenerator.load(device, LLAMA);
  const answer = async (...messages) => (await generator.generate(messages, { temperature: 0, maxTokens: 8 })).text;
  const first = await answer(user('one'));
  const answers = [
    first,
    await answer(user('one'), { role: 'assistant', content: first }, user('two')),
    await answer(user('two')),
  ];
  expect(answers[1]).not.toBe(answers[2]);
  const result = await run(
    'chat',
    ['--model', LLAMA, '--temperature', '0', '--max-tokens', '8'],
    'one\n\ntwo\n/new\ntwo',
  );
  const stdout = answers.map((each) => `${each.replace(/[^\P{Cc}\n\t]/gu, '')}\n\n`).join('');
  expect(result).toEqual({ code: 0, stdout, stderr: expect.stringContaining('100%') });
});

test('a long chat drops its oldest turns, and keeps its system message', async () => {
  using generator = await TextGenerator.load(device, LLAMA);
  vi.spyOn(generator, 'maxLength', 'get').mockReturnValue(150);
  const stream = vi.spyOn(generator, 'stream');
  const conversation = new Conversation(generator, 'be brief');
  for (let turn = 0; turn < 8; turn++) await text(conversation.ask(`question ${turn}`, { maxTokens: 4 }));
  const [messages] = stream.mock.lastCall;
  expect(messages.length).toBeGreaterThan(2);
  expect(messages.length).toBeLessThan(16);
  expect([messages[0].content, messages[1].role, messages.at(-1)]).toEqual(['be brief', 'user', user('question 7')]);
});

test('fine-tuning lowers the loss on unseen text, and saves a model that has learnt it', async () => {
  const sentence = 'the cat sat on the mat. ';
  writeFileSync(join(folder, 'cats.txt'), `\ufeff${sentence.repeat(60)}`, 'utf16le');
  const args = ['cats.txt', '--model', LLAMA, '--out', 'tuned', '--steps', '80', '--length', '32', '--lr', '0.02'];
  const { stdout, stderr, code } = await run('lora', args);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/step 80\/80 .* loss \d/)]);
  const [before, after] = /([\d.]+) before, ([\d.]+) after/.exec(stdout).slice(1).map(Number);
  expect(after).toBeLessThan(before / 2);
  using tuned = await TextGenerator.load(device, join(folder, 'tuned'));
  expect((await tuned.generate(`${sentence}the cat`, { temperature: 0, maxTokens: 12 })).text).toMatch(
    /^ sat on the mat/,
  );

  expect(await run('lora', args)).toMatchObject({
    code: 1,
    stderr: 'tuned is not empty: name another folder with --out\n',
  });
  expect(readdirSync(join(folder, 'tuned'))).toContain('tokenizer.json');

  const unwritable = await run('lora', [...args, '--out', 'tuned/config.json/more']);
  expect([unwritable.code, unwritable.stdout]).toEqual([1, expect.not.stringContaining('training')]);
});

test('passages lose no word, keep their bound, and know their lines', () => {
  const document = `# Title\n\nshort\n\n# Next\n${'word '.repeat(400)}\n${'😀'.repeat(900)}\n\n\nlast`;
  const passages = passagesOf('a.md', document);
  expect(
    passages
      .map(({ text }) => text)
      .join('')
      .replace(/\s/g, ''),
  ).toBe(document.replace(/\s/g, ''));
  expect(passages.filter(({ text }) => [...text].length > 701 || /\p{Cs}|\bw(or?)?$/u.test(text))).toEqual([]);
  expect([passages[0], passages.at(-1)]).toEqual([
    { file: 'a.md', line: 1, text: '# Title\n\nshort' },
    { file: 'a.md', line: 10, text: 'last' },
  ]);
});

test("the search service ranks a folder's passages as their embeddings do", async () => {
  const documents = { 'a.txt': 'the cat sat', 'deep/b.md': 'a dog ran far', 'deep/c.txt': 'hello world' };
  mkdirSync(join(folder, 'notes/deep'), { recursive: true });
  for (const [name, content] of Object.entries({ ...documents, '.secret.txt': 'hidden', 'picture.png': 'x' }))
    writeFileSync(join(folder, 'notes', name), `\ufeff${content}\r\n`);
  let printed = '';
  start('search', ['--folder', 'notes', '--model', BERT, '--port', '0']).stdout.on('data', (data) => (printed += data));
  await expect.poll(() => printed, { timeout: 60_000, interval: 200 }).toContain('/search');
  const [url] = /http\S+/.exec(printed);
  const post = (body) => fetch(url, { method: 'POST', body: JSON.stringify(body) });

  using embedder = await Embedder.load(device, BERT);
  const vectors = await (await embedder.embed(Object.values(documents))).toArray();
  const cosine = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0) / Math.hypot(...a) / Math.hypot(...b);
  const check = async (query: string, own: number) => {
    const expected = Object.entries(documents)
      .map(([file, text], index) => ({ index, file, text, line: 1, score: cosine(vectors[own], vectors[index]) }))
      .sort((a, b) => b.score - a.score);
    expect(await (await post({ query })).json()).toEqual(
      expected.map((match) => ({ ...match, score: expect.closeTo(match.score, 4) })),
    );
  };
  await Promise.all(Object.values(documents).map(check));
  for (const body of [{ query: ' ' }, { query: 5 }, null]) expect((await post(body)).status).toBe(400);
  const [foreign] = await once(get(url, { headers: { Host: 'another.invalid' } }), 'response');
  expect(foreign.resume().statusCode).toBe(403);
});
