import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CPU } from '@custos/cpu';
import { Embedder, ImageClassifier, TextGenerator } from '@custos/models';
import { afterAll, describe, expect, it } from 'vitest';
import { changed } from './changed.js';
import { expected, folderOf } from './decoders.js';
import { FIXTURES, picture } from './support.js';

const { texts, embeddings, classifications } = JSON.parse(readFileSync(join(FIXTURES, 'tasks.json'), 'utf8'));
const device = await CPU.open({ background: true });
afterAll(() => device.dispose());

describe('on a CPU in the background', () => {
  it("concurrent generations give Transformers' tokens", async () => {
    using generator = await TextGenerator.load(device, folderOf('llama'), { dtype: 'f32' });
    const { messages, chat, plain } = expected.texts.llama;
    const all = await Promise.all(
      ['the rain', messages].map((prompt) => generator.generate(prompt, { maxTokens: 12 })),
    );
    expect(all.map(({ tokens }) => tokens)).toEqual([plain, chat]);
  });

  it('Embedder gives what sentence-transformers does', async () => {
    using embedder = await Embedder.load(device, join(FIXTURES, 'bert'));
    const vectors = embeddings['no modules.json'].vectors.flat();
    expect([...(await (await embedder.embed(texts)).read())]).toEqual(vectors.map((x) => expect.closeTo(x, 4)));
  });

  it('ImageClassifier gives what Transformers does', async () => {
    const [{ folder, settings, width, height, scores }] = classifications;
    const files = { 'preprocessor_config.json': settings };
    using classifier = await ImageClassifier.load(device, await changed(folder, { files }));
    const [best] = await classifier.classify(picture(width, height));
    expect(best.score).toBeCloseTo(Math.max(...scores), 5);
  });
});
