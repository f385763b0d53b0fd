import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CPU } from '@custos/cpu';
import { Embedder, ImageClassifier, loadModel, Tokenizer } from '@custos/models';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { batchesOf } from '../dist/tasks/batches.js';
import { changed } from './changed.js';
import { errorOf, FIXTURES, picture } from './support.js';

const { texts, embeddings, batches, classifications } = JSON.parse(readFileSync(join(FIXTURES, 'tasks.json'), 'utf8'));
const device = await CPU.open({ threads: 1 });
afterAll(() => device.dispose());

const BERT = join(FIXTURES, 'bert');
const MEANS = embeddings['no modules.json'].vectors;

describe('Tokenizer', () => {
  it.each(batches)('cuts to $maxLength and pads as Transformers does, from vocab.txt', async (batch) => {
    const { inputIds, attentionMask, tokenTypeIds } = (await Tokenizer.load(BERT)).batch(device, batch.texts, {
      maxLength: batch.maxLength,
    });
    expect(await inputIds.toArray()).toEqual(batch.input_ids);
    expect(await attentionMask.toArray()).toEqual(batch.attention_mask);
    expect(await (tokenTypeIds ?? inputIds.mul(0)).toArray()).toEqual(batch.token_type_ids);
  });

  it.each([
    [true, 4],
    [false, 5],
  ])('lowers a letter at a time, as the Rust library does (do_lower_case: %s)', async (do_lower_case, id) => {
    const files = {
      'vocab.txt': '[UNK]\r\n[CLS]\r\n[SEP]\r\nως\r\nωσ\r\nΩΣ\r\n',
      'tokenizer_config.json': { do_lower_case },
    };
    expect((await Tokenizer.load(await changed('bert', { files }))).encode('ΩΣ')).toEqual([1, id, 2]);
  });

  it('reads only the start of a long text that it cuts', async () => {
    const tokenizer = await Tokenizer.load(BERT);
    const encode = vi.spyOn(tokenizer.library, 'encode');
    expect(tokenizer.decode(tokenizer.encode('The cats '.repeat(1e5), { maxLength: 6 }))).toBe('the cats the');
    expect(encode.mock.calls.flatMap(([text]) => text).join('').length).toBeLessThan(1000);
    expect(() => tokenizer.encode('a', { maxLength: 1 })).toThrow(/room for the special tokens/);
    expect(() => tokenizer.encode(['a', 'b', 'c'])).toThrow(/a text or a pair/);
    await expect(Tokenizer.load(join(FIXTURES, 'vit'))).rejects.toThrow(/no tokenizer.json or vocab.txt/);
  });
});

describe('Embedder', () => {
  it.each(Object.keys(embeddings))('gives what sentence-transformers does: %s', async (name) => {
    const { files, vectors } = embeddings[name];
    using embedder = await Embedder.load(device, await changed('bert', { files }));
    const found = await embedder.embed(texts);
    expect([found.shape, embedder.size]).toEqual([[texts.length, vectors[0].length], vectors[0].length]);
    expect(errorOf(await found.read(), vectors.flat())).toBeLessThan(1e-5);
    expect((await embedder.embed([])).shape).toEqual([0, embedder.size]);
  });

  it("takes a language model's last token", async () => {
    const folder = join(FIXTURES, '../decoders/qwen3');
    using embedder = await Embedder.load(device, folder, { dtype: 'f32' });
    using model = await loadModel(device, folder, { dtype: 'f32', head: false });
    const { lastHiddenState } = model.forward(embedder.tokenizer.batch(device, ['the sky']));
    const vectors = await embedder.embed(['the sky', 'the light of the sun is the sum']);
    expect(errorOf(await vectors.slice(0).read(), await lastHiddenState.slice(0, -1).read())).toBeLessThan(1e-5);
  });

  it('keeps concurrent calls apart, in bounded memory, with the event loop running', async () => {
    using own = await CPU.open({ threads: 1 });
    const embedder = await Embedder.load(own, BERT);
    const compile = vi.spyOn(own, 'compile');
    const jobs = [2500, 1, 7, 100].map((count) => Array.from({ length: count }, (_, i) => (i * i + i + count) % 5));
    let turns = 0;
    const timer = setInterval(() => turns++);
    const results = await Promise.all(jobs.map((picks) => embedder.embed(picks.map((pick) => texts[pick]))));
    clearInterval(timer);
    for (const [job, result] of results.entries()) {
      expect(
        errorOf(
          await result.read(),
          jobs[job].flatMap((pick) => MEANS[pick]),
        ),
      ).toBeLessThan(1e-5);
      result.dispose();
    }
    expect(turns).toBeGreaterThan(0);
    expect(own.stats().peakBytes).toBeLessThan(3e6);
    expect(compile.mock.results.every(({ value }) => value.traces === 1)).toBe(true);
    embedder.dispose();
    expect(own.stats().liveBytes).toBe(0);
    await expect(embedder.embed(['a'])).rejects.toThrow(/disposed/);
  });

  it.each([
    [true, 60],
    [false, 25],
  ])('puts each text in one of a few shapes (on a CPU: %s)', (onCpu, most) => {
    const shapes = new Set();
    for (let count = 1; count < 700; count += 13) {
      const rows = Array.from({ length: count }, (_, i) =>
        Array(1 + ((i * 7919 + count) % ((count % 500) + 1))).fill(i),
      );
      const seen = [];
      for (const {
        members,
        inputs: [ids, lengths],
      } of batchesOf(rows, 500, onCpu)) {
        shapes.add(String(ids.shape));
        seen.push(
          ...members.filter(
            (text, row) =>
              lengths.data[row] === rows[text].length && ids.data[row * ids.shape[1] + rows[text].length - 1] === text,
          ),
        );
      }
      expect(seen.sort((a, b) => a - b)).toEqual([...rows.keys()]);
    }
    expect(shapes.size).toBeLessThanOrEqual(most);
  });

  it('refuses what it cannot do, and stops when aborted', async () => {
    const modules = ['Transformer', 'Pooling', 'Dense'].map((kind) => ({
      path: '',
      type: `sentence_transformers.models.${kind}`,
    }));
    await expect(Embedder.load(device, await changed('bert', { files: { 'modules.json': modules } }))).rejects.toThrow(
      /Dense/,
    );
    await expect(Embedder.load(BERT)).rejects.toThrow(/first argument is a device/);
    using embedder = await Embedder.load(device, BERT);
    await expect(embedder.embed('a text')).rejects.toThrow(/array of texts/);
    await expect(embedder.embed(['a', null])).rejects.toThrow(/array of texts/);
    const controller = new AbortController();
    const job = embedder.embed(Array(10_000).fill(texts[0]), { signal: controller.signal });
    controller.abort(new Error('enough'));
    await expect(job).rejects.toThrow('enough');
  });
});

describe('ImageClassifier', () => {
  const classifierOf = async (folder, settings, config = {}) =>
    ImageClassifier.load(device, await changed(folder, { config, files: { 'preprocessor_config.json': settings } }));

  it.each(classifications)(
    'gives what PIL and Transformers do: $folder, $width × $height',
    async ({ folder, settings, width, height, scores }) => {
      using classifier = await classifierOf(folder, settings);
      const sorted = classifier.labels
        .map((label, id) => ({ label, score: scores[id] }))
        .sort((a, b) => b.score - a.score);
      const expected = sorted.map(({ label, score }) => ({ label, score: expect.closeTo(score, 5) }));
      const [rgb, rgba] = [
        classifier.classify(picture(width, height)),
        classifier.classify(picture(width, height, 4), { topK: 9 }),
      ];
      expect([await rgb, await rgba]).toEqual([expected.slice(0, 5), expected]);
    },
  );

  it('scores labels apart where the checkpoint says that several may hold', async () => {
    const { folder, settings, width, height, scores } = classifications[0];
    using classifier = await classifierOf(folder, settings, { problem_type: 'multi_label_classification' });
    const odds = (await classifier.classify(picture(width, height), { topK: 6 })).map(
      ({ score }) => score / (1 - score),
    );
    expect(odds[0] / odds.reduce((a, b) => a + b)).toBeCloseTo(Math.max(...scores), 4);
  });

  it('compiles once for images of any size, and leaves nothing behind', async () => {
    using own = await CPU.open({ threads: 1 });
    const folder = await changed('resnet', { files: { 'preprocessor_config.json': { size: 16 } } });
    const classifier = await ImageClassifier.load(own, folder);
    const compile = vi.spyOn(own, 'compile');
    const found = await Promise.all(
      [
        [1, 1],
        [300, 2],
        [17, 40],
      ].map((size) => classifier.classify(picture(...size))),
    );
    expect(found.flat().every(({ score }) => score > 0)).toBe(true);
    expect(compile).toHaveBeenCalledOnce();
    classifier.dispose();
    expect(own.stats().liveBytes).toBe(0);
  });

  it('refuses what it cannot do', async () => {
    await expect(classifierOf('resnet-basic', {})).rejects.toThrow(/ResNetModel, which does not classify/);
    await expect(classifierOf('vit', { image_processor_type: 'CLIPImageProcessor' })).rejects.toThrow(
      /CLIPImageProcessor/,
    );
    await expect(classifierOf('vit', { resample: 0 })).rejects.toThrow(/resample is 0/);
    using classifier = await classifierOf('resnet', { size: 16 });
    await expect(classifier.classify({ ...picture(4, 4), width: 5 })).rejects.toThrow(/5 × 4 pixels take 60 bytes/);
    await expect(classifier.classify({ data: new Float32Array(48), width: 4, height: 4 })).rejects.toThrow(
      /Uint8Array/,
    );
    await expect(classifier.classify(picture(4, 4), { topK: 0 })).rejects.toThrow(/topK/);
  });
});
