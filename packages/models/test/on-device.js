// Holds the tiny checkpoints to Transformers on one backend, without vitest: node on-device.js cuda [pattern]
import console from 'node:console';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { Embedder, ImageClassifier, loadModel, TextGenerator } from '../dist/index.js';
import { CHECKPOINTS, errorOf, errorsOf, FIXTURES, picture } from './support.js';

const [backend, pattern = ''] = process.argv.slice(2);
const className = { cpu: 'CPU', cuda: 'CUDA', opencl: 'OpenCL', wgpu: 'WGPU' }[backend];
const device = await (await import(`../../${backend}/dist/index.js`))[className].open();
console.log(device.info.name);

const FORMS = [
  { dtype: 'f32', gradients: true, tolerance: 1e-4 },
  { dtype: 'f16', gradients: false, tolerance: 2e-2 },
];
for (const { dtype, gradients, tolerance } of FORMS.filter(({ dtype }) => device.info.dtypes.includes(dtype)))
  for (const name of CHECKPOINTS.filter((name) => new RegExp(pattern).test(name))) {
    const model = await loadModel(device, join(FIXTURES, name), { dtype });
    const errors = Object.entries(await errorsOf(model, name, { compiled: true, gradients }));
    const wrong = errors.filter(([, error]) => !(error <= tolerance));
    console.log(
      name,
      dtype,
      wrong.length > 0 ? `WRONG: ${wrong.join(' ')}` : Math.max(...errors.map(([, error]) => error)).toExponential(1),
    );
    if (wrong.length > 0) process.exitCode = 1;
    model.dispose();
  }

const { texts, embeddings, classifications } = JSON.parse(readFileSync(join(FIXTURES, 'tasks.json'), 'utf8'));
const TASKS = {
  async embedder() {
    const embedder = await Embedder.load(device, join(FIXTURES, 'bert'));
    return errorOf(await (await embedder.embed(texts)).read(), embeddings['no modules.json'].vectors.flat());
  },
  async classifier() {
    const { width, height, scores } = classifications[0];
    const found = await (
      await ImageClassifier.load(device, join(FIXTURES, 'resnet'))
    ).classify(picture(width, height), { topK: 6 });
    return errorOf(
      found.map(({ score }) => score),
      scores.toSorted((a, b) => b - a),
    );
  },
};
for (const [name, run] of Object.entries(TASKS).filter(([name]) => new RegExp(pattern).test(name))) {
  const error = await run();
  console.log(name, error <= 1e-4 ? error.toExponential(1) : `WRONG: ${error}`);
  if (!(error <= 1e-4)) process.exitCode = 1;
}

const DECODERS = join(FIXTURES, '../decoders');
const { cases } = JSON.parse(readFileSync(join(DECODERS, 'expected.json'), 'utf8'));
// The same as `ids(9, 5)` in decoders.ts.
const prompt = Array.from({ length: 9 }, (_, i) => 4 + ((5 + 7 * i + i * i * 13) % 296));
for (const name of ['gpt2', 'llama', 'qwen2', 'qwen3'].filter((name) => new RegExp(pattern).test(name))) {
  const generator = await TextGenerator.load(device, join(DECODERS, name), { dtype: 'f32' });
  const { tokens } = await generator.generate(prompt, { maxTokens: 24, temperature: 0 });
  const isRight = String(tokens) === String(cases[name].greedy);
  console.log(name, isRight ? 'has the same greedy tokens' : `WRONG: ${tokens}`);
  if (!isRight) process.exitCode = 1;
  generator.dispose();
}
device.dispose();
