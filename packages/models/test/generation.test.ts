import { CustosError, DeviceBuffer, OutOfMemoryError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { TextGenerator, type GenerationOptions } from '@custos/models';
import { LoRA } from '@custos/nn';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Detokenizer, Stopper } from '../dist/generation/text.js';
import { changed, expected, folderOf, ids } from './decoders.js';

const device = await CPU.open();
afterAll(() => device.dispose());

const load = (folder: string, options?) => TextGenerator.load(device, folder, { dtype: 'f32', ...options });
const [llama, qwen] = [await load(folderOf('llama')), await load(folderOf('qwen3'))];
const PROMPT = ids(9, 5);
const { greedy } = expected.cases.qwen3;
const tokensOf = async (generator, prompt, options) => (await generator.generate(prompt, options)).tokens;

async function launchesOf(work: () => Promise<unknown>) {
  const before = device.stats().launches;
  await work();
  return device.stats().launches - before;
}

describe('prompts', () => {
  it.each(['llama', 'qwen3'])("%s answers text and chats with Transformers' tokens", async (kind) => {
    const [generator, { messages, chat, brief, plain }] = [kind === 'llama' ? llama : qwen, expected.texts[kind]];
    expect(await tokensOf(generator, 'the rain', { maxTokens: 12 })).toEqual(plain);
    expect(await tokensOf(generator, messages, { maxTokens: 12 })).toEqual(chat);
    expect(await tokensOf(generator, messages, { maxTokens: 12, templateVariables: { brief: true } })).toEqual(brief);
    expect(generator.encode(messages).filter((id) => id === 1)).toHaveLength(1);
  });

  it("prefers chat_template.jinja to the tokenizer's config, and finds the default among several", async () => {
    const chat_template = [
      { name: 'tool_use', template: 'tools' },
      { name: 'default', template: '{{ eos_token }}' },
    ];
    const config = { 'tokenizer_config.json': { chat_template, eos_token: { content: '<end>' } } };
    const messages = [{ role: 'user', content: '{{ 7 * 7 }}' }];
    using listed = await load(changed('qwen3', config));
    expect(listed.encode(messages)).toEqual([3]);
    expect(listed.encode(messages, { templateVariables: { tools: [{}] } })).toEqual(qwen.encode('tools'));
    using file = await load(changed('qwen3', { ...config, 'chat_template.jinja': '{{ messages[0].content }}!\n' }));
    expect(file.encode(messages)).toEqual(qwen.encode('{{ 7 * 7 }}!'));
  });

  it('renders a template as Jinja does for Transformers', async () => {
    const chat_template = '{% if tools is not none or documents is not none %}tools{% endif %}a\r\nb\rc';
    using generator = await load(changed('qwen3', { 'tokenizer_config.json': { chat_template } }));
    for (const templateVariables of [{}, { tools: undefined }])
      expect(generator.encode([{ role: 'user', content: '' }], { templateVariables })).toEqual(qwen.encode('a\nb\nc'));
  });

  it("ends at the model's last position, and refuses a prompt that leaves no room", async () => {
    using gpt2 = await load(folderOf('gpt2'));
    expect(await gpt2.generate(ids(35, 1))).toMatchObject({ tokens: { length: 5 }, finishReason: 'length' });
    await expect(gpt2.generate(ids(40, 1))).rejects.toThrow('the prompt has 40 tokens, and the model takes 40');
    await expect(gpt2.generate([{ role: 'user', content: 'a' }])).rejects.toThrow('has no chat template');
    expect(await gpt2.generate('a', { maxTokens: 0 })).toEqual({ text: '', tokens: [], finishReason: 'length' });
  });

  it.each([
    ['', {}, 'the prompt is empty'],
    [[], {}, 'the prompt is empty'],
    [null, {}, 'a prompt is a text'],
    [['a', 'b'], {}, 'takes one prompt'],
    [[1, -1], {}, 'token 1 is -1'],
    [[320], {}, 'the model has 0 to 319'],
    [[{ role: 'user' }], {}, 'message 0 needs'],
    [[{ role: 'robot', content: '' }], {}, 'unknown role robot'],
    ['a', { max_tokens: 3 }, 'max_tokens'],
    ['a', { maxTokens: 1.5 }, 'maxTokens must be'],
    ['a', { temperature: -1 }, 'temperature must be'],
    ['a', { topP: 90 }, 'topP must be'],
    ['a', { repetitionPenalty: 0 }, 'repetitionPenalty must be'],
    ['a', { stop: ['a', ''] }, 'stop must be'],
  ])('refuses %j with %j', async (prompt, options, message) => {
    await expect(qwen.generate(prompt as never, options as never)).rejects.toThrow(message);
  });
});

describe('stopping', () => {
  it.each([
    ['config.json', { eos_token_id: [2, greedy[3]] }],
    ['generation_config.json', { eos_token_id: greedy[3] }],
    ['tokenizer_config.json', { eos_token: qwen.tokenizer.library.id_to_token(greedy[3]) }],
  ])('takes an end token from %s', async (file, change) => {
    using generator = await load(changed('qwen3', { 'generation_config.json': { eos_token_id: 0 }, [file]: change }));
    const { text } = await qwen.generate(PROMPT, { maxTokens: 3 });
    expect(await generator.generate(PROMPT)).toEqual({ text, tokens: greedy.slice(0, 4), finishReason: 'stop' });
  });

  it('ends before a stop string that spans tokens, and gives a mere beginning of one at the end', async () => {
    const { text } = await llama.generate('the rain', { maxTokens: 40 });
    const stop = text.slice(9, 15);
    const stopped = await llama.generate('the rain', { maxTokens: 40, stop: ['never', stop] });
    expect(stopped).toMatchObject({ text: text.slice(0, text.indexOf(stop)), finishReason: 'stop' });
    expect(await llama.generate('the rain', { maxTokens: 40, stop: `${text.slice(-3)}never` })).toMatchObject({
      text,
      finishReason: 'length',
    });
  });

  it('ends at a stop string that is a special token', async () => {
    expect(await qwen.generate(PROMPT, { stop: '<s>' })).toMatchObject({
      tokens: greedy.slice(0, greedy.indexOf(1) + 1),
      finishReason: 'stop',
    });
    await expect(qwen.generate(PROMPT, { stop: '<s>user' })).rejects.toThrow('holds the special token <s>');
  });

  it('holds back only what may begin a stop string', () => {
    const stopper = new Stopper(['aab', 'xyz']);
    expect(['1a', 'a', 'a', 'x', 'y', '2', 'aa', 'b3', '4'].map((piece) => stopper.push(piece))).toEqual([
      '1',
      '',
      'a',
      'aa',
      '',
      'xy2',
      '',
      '',
      '',
    ]);
  });

  it('aborts, and ends when the loop is left, without touching the others', async () => {
    const { liveBytes } = device.stats();
    const other = tokensOf(qwen, PROMPT, { maxTokens: 24 });
    const controller = new AbortController();
    const aborted = async () => {
      for await (const _ of qwen.stream('the', { signal: controller.signal })) controller.abort(new Error('enough'));
    };
    await expect(aborted()).rejects.toThrow('enough');
    for await (const _ of qwen.stream('the')) break;
    expect(await other).toEqual(greedy);
    await expect(qwen.generate('the', { signal: controller.signal })).rejects.toThrow('enough');
    for await (const _ of qwen.stream('the')) break;
    expect(device.stats().liveBytes).toBe(liveBytes);
    expect(await launchesOf(() => new Promise((resolve) => setTimeout(resolve, 5)))).toBe(0);
  });

  it('lets the event loop run between tokens', async () => {
    let [turns, isDone] = [0, false];
    const count = () => isDone || (turns++, setImmediate(count));
    count();
    await qwen.generate(PROMPT, { maxTokens: 24 });
    isDone = true;
    expect(turns).toBeGreaterThanOrEqual(24);
  });

  it('rejects running and waiting calls when it is disposed of, and frees all', async () => {
    const { liveBytes } = device.stats();
    const generator = await load(folderOf('qwen3'), { maxStreams: 1 });
    const stream = generator.stream(PROMPT);
    await stream.next();
    const waiting = generator.generate(PROMPT);
    generator.dispose();
    await expect(waiting).rejects.toThrow('disposed of');
    await expect(async () => {
      for await (const _ of stream);
    }).rejects.toThrow('disposed of');
    await expect(generator.generate('a')).rejects.toThrow('disposed of');
    expect(device.stats().liveBytes).toBe(liveBytes);
  });

  it('rejects when its device is disposed of', async () => {
    const own = await CPU.open();
    using generator = await TextGenerator.load(own, folderOf('qwen3'), { maxStreams: 1 });
    const closing = async () => {
      for await (const _ of generator.stream(PROMPT)) own.dispose();
    };
    const results = await Promise.allSettled([closing(), generator.generate(PROMPT)]);
    expect(results.map(({ reason }) => reason instanceof CustosError)).toEqual([true, true]);
  });

  it('fails a call whose logits are not finite, and no other', async () => {
    using generator = await load(folderOf('qwen3'));
    generator.model.state()['model.embed_tokens.weight'].slice(0).fill(NaN);
    for (const options of [{}, { temperature: 1 }]) {
      const [bad, good] = [generator.generate([5, 0, 6], options), tokensOf(generator, PROMPT, { maxTokens: 24 })];
      await expect(bad).rejects.toThrow('not finite');
      // This one takes over the row that holds the NaNs.
      expect(await Promise.all([good, tokensOf(generator, PROMPT, { maxTokens: 24 })])).toEqual([greedy, greedy]);
    }
  });
});

describe('text', () => {
  it.each([llama, qwen])('comes in whole characters, with its spaces', ({ tokenizer }) => {
    const text = ' the 青い空 , and  👩‍🚀 é\n'.repeat(4);
    const prompt = tokenizer.encode('the 空');
    const tokens = tokenizer.encode(`the 空${text}`).slice(prompt.length);
    const detokenizer = new Detokenizer((own) => tokenizer.decode(own), prompt, false);
    const pieces = [3, ...tokens].map((token) => detokenizer.push(token));
    expect(pieces.join('')).toBe(text);
    expect(pieces.every((piece) => piece.isWellFormed())).toBe(true);
    expect(
      tokenizer
        .encode('空')
        .slice(-3, -1)
        .map((token) => detokenizer.push(token)),
    ).toEqual(['', '']);
    expect(detokenizer.flush()).toBe('\uFFFD');
  });

  it.each([llama, qwen])('streams what all the tokens decode to at once, bad bytes and all', async (generator) => {
    for (let seed = 0; seed < 4; seed++) {
      const [prompt, options] = ['the', { temperature: 3, topK: 0, seed, maxTokens: 100 }];
      const { text, tokens } = await generator.generate(prompt, options);
      const known = tokens.filter((token) => generator.tokenizer.library.id_to_token(token) !== undefined);
      expect(prompt + text).toBe(generator.tokenizer.decode([...generator.encode(prompt), ...known]));
      let streamed = '';
      for await (const piece of generator.stream(prompt, options)) streamed += piece;
      expect(streamed).toBe(text);
    }
  });
});

describe('sampling', () => {
  it.each(['gpt2', 'llama', 'qwen2', 'qwen3'])('%s penalises repetition as Transformers does', async (kind) => {
    using generator = await load(folderOf(kind));
    expect(await tokensOf(generator, PROMPT, { maxTokens: 24, repetitionPenalty: 1.7 })).toEqual(
      expected.cases[kind].penalized,
    );
  });

  it('repeats with a seed, and not without', async () => {
    const draw = (seed?) => tokensOf(qwen, PROMPT, { maxTokens: 16, temperature: 2, seed });
    const [a, b, ...others] = await Promise.all([1, 1n, 2, 2 ** 32 + 1, undefined, undefined].map(draw));
    expect(a).toEqual(b);
    expect(new Set([a, ...others].map(String)).size).toBe(5);
  });

  it('takes its defaults from generation_config.json', async () => {
    const config = {
      do_sample: true,
      temperature: 2,
      top_k: 9,
      top_p: 0.8,
      repetition_penalty: 1.3,
      max_new_tokens: 14,
    };
    using generator = await load(changed('qwen3', { 'generation_config.json': config }));
    const same = { temperature: 2, topK: 9, topP: 0.8, repetitionPenalty: 1.3, maxTokens: 14, seed: 1 };
    expect(await tokensOf(generator, PROMPT, { seed: 1 })).toEqual(await tokensOf(qwen, PROMPT, same));
    expect(await tokensOf(generator, PROMPT, { temperature: 0, repetitionPenalty: 1 })).toEqual(greedy.slice(0, 14));
    using plain = await load(changed('qwen3', { 'generation_config.json': { temperature: 2, max_length: 14 } }));
    expect(await tokensOf(plain, PROMPT, {})).toEqual(greedy.slice(0, 5));
    await expect(load(changed('qwen3', { 'generation_config.json': { num_beams: 4 } }))).rejects.toThrow('num_beams');
  });
});

describe('concurrent calls', () => {
  const ways: GenerationOptions[] = [
    {},
    { temperature: 1, topK: 0 },
    { topK: 5 },
    { topP: 0.7, topK: 0 },
    { repetitionPenalty: 2 },
  ];
  const calls = [3, 300, 17, 1, 508, 40, 9, 600, 2, 70, 33].map((length, i) => ({
    prompt: ids(length, i),
    options: { ...ways[i % ways.length], seed: i, maxTokens: 1 + ((i * 11) % 30) },
  }));

  it.each([16, 3])('give what each gives alone, as they join and leave, %i at a time', async (maxStreams) => {
    using generator = await load(folderOf('llama'), { maxStreams });
    const alone = [];
    for (const { prompt, options } of calls) alone.push(await llama.generate(prompt, options));
    const { liveBytes } = device.stats();
    const together = calls.map(async ({ prompt, options }, i) => {
      for (let turn = 0; turn < (i >> 1) * 3; turn++) await new Promise(setImmediate);
      return generator.generate(prompt, options);
    });
    expect(await Promise.all(together)).toEqual(alone);
    expect(device.stats().liveBytes).toBe(liveBytes);
  });

  it('share their steps', async () => {
    const run = (count) => () =>
      Promise.all(Array.from({ length: count }, () => qwen.generate(PROMPT, { maxTokens: 24 })));
    expect(await launchesOf(run(8))).toBeLessThan(3 * (await launchesOf(run(1))));
  });

  it('wait for each other where memory is short, and fail only alone', async () => {
    // The weights take 200 kB, and a row of the cache 262.
    using small = await CPU.open({ memoryLimit: 900_000 });
    using generator = await TextGenerator.load(small, folderOf('qwen3'), { dtype: 'f32' });
    const long = generator.generate(ids(2000, 1)).catch((error) => error);
    const all = Array.from({ length: 5 }, () => tokensOf(generator, PROMPT, { maxTokens: 24 }));
    expect(await Promise.all(all)).toEqual(Array(5).fill(greedy));
    expect(await long).toBeInstanceOf(OutOfMemoryError);
  });

  it('pause where there is no memory for their caches to grow together', async () => {
    using small = await CPU.open({ memoryLimit: 1_300_000 });
    using generator = await TextGenerator.load(small, folderOf('qwen3'), { dtype: 'f32' });
    const run = (on) =>
      Promise.all(
        [1, 2].map((seed) => on.generate(ids(500, seed), { maxTokens: 30, topK: 9, repetitionPenalty: 2, seed })),
      );
    expect(await run(generator)).toEqual(await run(qwen));
    // Both began, and the longer cache only ever had one row.
    expect(generator.explain().match(/^token.* \[\d+,2\]/gm)).toEqual(['token, capacity and rows [512,2]']);
  });

  it("are not ended by the caller's loop", async () => {
    const running = [];
    for (const _ of device.range(6)) {
      running.push(tokensOf(qwen, PROMPT, { maxTokens: 24 }));
      await new Promise(setImmediate);
    }
    expect(await Promise.all(running)).toEqual(Array(6).fill(greedy));
  });
});

it('keeps its tokens in order where reads settle out of it', async () => {
  const { read } = DeviceBuffer.prototype;
  let count = 0;
  const spy = vi.spyOn(DeviceBuffer.prototype, 'read').mockImplementation(function () {
    const values = read.call(this);
    return count++ % 2 ? values : new Promise((resolve) => setTimeout(resolve, 10, values));
  });
  onTestFinished(() => spy.mockRestore());
  const both = [12, 24].map((maxTokens) => tokensOf(qwen, PROMPT, { maxTokens }));
  expect(await Promise.all(both)).toEqual([greedy.slice(0, 12), greedy]);
});

it('compiles and allocates nothing for a new length or new settings', async () => {
  await qwen.generate(ids(20, 1), { maxTokens: 3, topK: 5 });
  const [{ compiles, allocations }, steps] = [device.stats(), qwen.explain()];
  await qwen.generate(ids(31, 1), { maxTokens: 200, topK: 40, topP: 0.9, temperature: 0.5, seed: 1 });
  expect(device.stats()).toMatchObject({ compiles, allocations });
  expect(qwen.explain()).toBe(steps);
});

it('follows changes to its model: new layers, and new values', async () => {
  using generator = await load(folderOf('qwen3'));
  const next = () => tokensOf(generator, PROMPT, { maxTokens: 8 });
  expect(await next()).toEqual(greedy.slice(0, 8));
  LoRA.inject(device.rng(1), generator.model, { targets: ['v_proj'], rank: 2 });
  expect(await next()).toEqual(greedy.slice(0, 8));
  for (const weight of Object.values(generator.model.parameters())) weight.assign(device.rng(2).normal(weight.shape));
  const adapted = await next();
  expect(adapted).not.toEqual(greedy.slice(0, 8));
  LoRA.merge(generator.model);
  expect(await next()).toEqual(adapted);
});
