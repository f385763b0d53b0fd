import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CPU } from '@custos/cpu';
import { Embedder, ImageClassifier, loadModel, Tokenizer } from '@custos/models';
import { describe, expect, it } from 'vitest';
import { errorOf, FIXTURES, picture } from './support.js';

const { texts, embeddings, sentiments, classifications } = JSON.parse(
  readFileSync(join(FIXTURES, 'published.json'), 'utf8'),
);
const isRequired = (process.env.CUSTOS_REQUIRE ?? '').split(',').includes('models');

describe.runIf(isRequired)('checkpoints from the Hub, where CUSTOS_REQUIRE names models', { timeout: 600_000 }, () => {
  it(`${embeddings.name} gives sentence-transformers' vectors`, async () => {
    using device = await CPU.open();
    for (const [options, tolerance] of [
      [{}, 1e-5],
      [{ dtype: 'f16' }, 1e-2],
      [{ quantize: 8 }, 5e-2],
    ]) {
      using embedder = await Embedder.load(device, embeddings.name, options);
      expect(errorOf(await (await embedder.embed(texts)).read(), embeddings.vectors.flat())).toBeLessThan(tolerance);
    }
  });

  it(`${sentiments.name} gives Transformers' logits and labels`, async () => {
    using device = await CPU.open();
    const [model, tokenizer] = await Promise.all([loadModel(device, sentiments.name), Tokenizer.load(sentiments.name)]);
    const { logits } = model.forward(tokenizer.batch(device, texts.slice(0, 4)));
    expect(errorOf(await logits.read(), sentiments.logits.flat())).toBeLessThan(1e-5);
    expect((await logits.argmax(1).toArray()).map((id) => model.labels[id])).toEqual(sentiments.labels);
  });

  it.each(classifications)("$name gives Transformers' labels and scores", async ({ name, width, height, top }) => {
    using device = await CPU.open();
    using classifier = await ImageClassifier.load(device, name);
    const expected = top.map(({ label, score }) => ({ label, score: expect.closeTo(score, 5) }));
    expect(await classifier.classify(picture(width, height))).toEqual(expected);
  });
});
