// The perplexities in docs/generation.md: node perplexity.js MODEL TEXT_FILE
import console from 'node:console';
import { readFileSync } from 'node:fs';
import process from 'node:process';
import { CPU } from '@custos/cpu';
import { crossEntropy } from '@custos/nn';
import { loadModel, Tokenizer } from '../dist/index.js';

const [SKIP, WINDOWS, LENGTH] = [1000, 4, 512];
const FORMS = [
  { dtype: 'f32' },
  { dtype: 'f16' },
  { dtype: 'bf16' },
  { dtype: 'f32', quantize: 8 },
  { dtype: 'f32', quantize: 4 },
];

const [name, path] = process.argv.slice(2);
const device = await CPU.open();
const ids = (await Tokenizer.load(name)).encode(
  readFileSync(path, 'utf8').slice(0, 40_000).trim().replace(/\s+/g, ' '),
);
const windows = device.from(Int32Array.from(ids.slice(SKIP, SKIP + WINDOWS * LENGTH)), { shape: [WINDOWS, 1, LENGTH] });
for (const form of FORMS) {
  const model = await loadModel(device, name, form);
  const lossOf = device.compile((inputIds) =>
    crossEntropy(model.forward({ inputIds }).logits.slice(null, [0, -1]).cast('f32'), inputIds.slice(null, [1, null])),
  );
  let total = 0;
  for (const window of device.range(WINDOWS)) total += await lossOf(windows.slice(window)).item();
  const bytes = Object.values(model.state()).reduce(
    (sum, { size, dtype }) => sum + (size * Number(dtype.slice(-2))) / 8,
    0,
  );
  console.log(form, Math.exp(total / WINDOWS).toFixed(2), `${(bytes / 2 ** 20).toFixed(0)} MiB`);
  model.dispose();
}
device.dispose();
