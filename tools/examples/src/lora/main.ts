/** Fine-tunes a language model on a text file with LoRA, and saves it. */
import { accessSync, constants, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { CustosError } from '@custos/core';
import { saveModel, TextGenerator } from '@custos/models';
import { describe, openBestDevice } from '../best-device.js';
import { DEFAULT_MODEL } from '../chat/conversation.js';
import { exitOnError, numberIn, readText, withBar, withLoadingBar } from '../terminal.js';
import { fineTune } from './train.js';

const DEFAULTS = { steps: 100, batch: 2, length: 128, rank: 8, lr: 5e-4 };
const SAMPLE = { promptTokens: 8, maxTokens: 24 };

exitOnError();
const names = ['model', 'out', ...Object.keys(DEFAULTS)];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(names.map((name) => [name, { type: 'string' as const }])),
});
if (positionals.length !== 1)
  throw new CustosError(`give one text file, and any of ${names.map((name) => `--${name}`).join(', ')}`);
const { model = DEFAULT_MODEL, out = 'fine-tuned' } = values;
const options = { ...DEFAULTS };
for (const name of Object.keys(DEFAULTS) as (keyof typeof DEFAULTS)[]) {
  const value = (options[name] = numberIn(name, values[name] ?? String(DEFAULTS[name])));
  if (name !== 'lr' && !(Number.isInteger(value) && value > 0))
    throw new CustosError(`--${name} needs a whole number above 0`);
}
if (existsSync(out) && readdirSync(out).length > 0)
  throw new CustosError(`${out} is not empty: name another folder with --out`);
const text = await readText(positionals[0]!);

using device = await openBestDevice();
// In 16 bits, much of a small update would be rounded away when it is merged.
using generator = await withLoadingBar((onProgress) => TextGenerator.load(device, model, { dtype: 'f32', onProgress }));
const tokens = generator.tokenizer.encode(text);
console.log(`${model} on ${describe(device)}, with ${tokens.length} tokens of text`);

// A folder that cannot be written must not cost the training.
mkdirSync(out, { recursive: true });
accessSync(out, constants.W_OK);

const start = performance.now();
const { before, after } = await withBar('step {value}/{total} [{bar}] {eta_formatted} left  loss {loss}', (bar) => {
  bar.start(options.steps, 0, { loss: '' });
  return fineTune(generator.model, tokens, {
    ...options,
    onStep: (step, loss) => bar.update(step, { loss: loss.toFixed(3) }),
  });
});
console.log(`training: ${((performance.now() - start) / 1000).toFixed(1)} seconds`);
console.log(`loss on held-out text: ${before.toFixed(3)} before, ${after.toFixed(3)} after`);
await saveModel(out, generator.model);
console.log(`saved to ${out}`);

const opening = tokens.slice(0, SAMPLE.promptTokens);
const sample = await generator.generate(opening, { maxTokens: SAMPLE.maxTokens, temperature: 0 });
console.log(`sample: ${JSON.stringify(generator.tokenizer.decode(opening) + sample.text)}`);
