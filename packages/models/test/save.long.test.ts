/** The real Transformers loads what we save. CUSTOS_PYTHON names an interpreter that has it. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { save } from '@custos/io';
import { LoRA } from '@custos/nn';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadModel, saveModel, Tokenizer } from '../dist/index.js';
import { adapt, fixture, inputsOf, outputOf } from './saving.js';
import { CHECKPOINTS, errorOf } from './support.js';

const python = process.env.CUSTOS_PYTHON ?? 'python3';
const probe = "import importlib.util as u; assert u.find_spec('torch') and u.find_spec('transformers')";
const tried =
  spawnSync(python, ['-c', probe]).status === 0 || process.env.CUSTOS_REQUIRE?.split(',').includes('python');
if (!tried) console.warn('Not tried: loading saved models in Python. Install them: pip install torch transformers');

const adaptAll = (model) => adapt(model, () => true);
const CASES = [
  ...[...CHECKPOINTS, 'gpt2', 'llama', 'qwen2', 'qwen3'].map((name) => ({ label: name, name })),
  ...['gpt2', 'qwen3', 'bert-masked', 'roberta-masked', 'distilbert-masked', 'vit'].map((name) => ({
    label: `${name} with adapters`,
    name,
    change: adaptAll,
  })),
  { label: 'gpt2 merged', name: 'gpt2', change: (model) => [adaptAll(model), LoRA.merge(model)] },
  { label: 'gpt2 in 4 bits', name: 'gpt2', options: { quantize: 4 }, tolerance: 0.05 },
  {
    label: 'llama in 8 bits with adapters',
    name: 'llama',
    options: { quantize: 8 },
    change: adaptAll,
    tolerance: 0.05,
  },
  { label: 'llama in bf16', name: 'llama', options: { dtype: 'bf16' } },
  { label: 'qwen3 without its head', name: 'qwen3', options: { head: false } },
];

describe.runIf(tried)('Transformers loads', () => {
  const root = tried && mkdtempSync(join(tmpdir(), 'custos-saved-'));
  const ours = {};
  let theirs;

  beforeAll(async () => {
    using device = await CPU.open();
    for (const { label, name, options, change } of CASES) {
      const folder = join(root, label);
      using model = await loadModel(device, fixture(name), { dtype: 'f32', ...options });
      change?.(model);
      await saveModel(folder, model);
      await save(join(folder, 'inputs.safetensors'), inputsOf(model));
      const hasTokenizer = existsSync(join(fixture(name), 'tokenizer_config.json'));
      ours[label] = {
        output: await outputOf(model),
        tokens: hasTokenizer ? (await Tokenizer.load(folder)).encode('the cat') : null,
      };
    }
    const script = fileURLToPath(new URL('read_saved.py', import.meta.url));
    const env = { ...process.env, HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_PROGRESS_BARS: '1', OMP_NUM_THREADS: '1' };
    theirs = JSON.parse(execFileSync(python, [script, root], { env, encoding: 'utf8', maxBuffer: 2 ** 26 }));
  }, 300_000);
  afterAll(() => rmSync(root, { recursive: true }));

  // Against quantised weights our input is rounded too, and theirs is not.
  test.each(CASES)('$label', ({ label, options, tolerance = 1e-4 }) => {
    const dtype = options?.dtype === 'bf16' ? 'torch.bfloat16' : 'torch.float32';
    expect(theirs[label]).toMatchObject({ amiss: [], dtype, tokens: ours[label].tokens });
    expect(errorOf(ours[label].output, theirs[label].output)).toBeLessThan(tolerance);
  });
});
