import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const MAIN = fileURLToPath(new URL('../dist/llama/main.js', import.meta.url));

test.each(['--dtype f32', '--dtype bf16', '--bits 4'])(
  'a small Llama decodes as Transformers does: %s',
  async (options) => {
    const { stdout } = await promisify(execFile)(process.execPath, [MAIN, '--shape', 'tiny', ...options.split(' ')]);
    expect(stdout).toMatch(/: right\. .* 12 of 12 tokens the same/);
  },
);
