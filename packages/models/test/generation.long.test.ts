import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { CPU } from '@custos/cpu';
import { TextGenerator } from '@custos/models';
import { expect, it } from 'vitest';
import { folderOf } from './decoders.js';

const required = process.env.CUSTOS_REQUIRE?.split(',') ?? [];
const real = JSON.parse(readFileSync(folderOf('real.json'), 'utf8'));

it.runIf(required.includes('models')).each(Object.keys(real))(
  "%s gives Transformers' greedy tokens and text",
  { timeout: 600_000 },
  async (name) => {
    using device = await CPU.open();
    using generator = await TextGenerator.load(device, name, { dtype: 'f32' });
    const { prompt, tokens, text } = real[name];
    expect(await generator.generate(prompt, { maxTokens: 48 })).toMatchObject({ tokens, text });
  },
);

it.runIf(required.includes('wgpu'))(
  'generates the same on WebGPU, alone and together',
  { timeout: 600_000 },
  async () => {
    const script = fileURLToPath(new URL('generation-on-device.js', import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, [script, 'wgpu', 'qwen3']);
    expect(stdout).toContain('qwen3: right');
  },
);
