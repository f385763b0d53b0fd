import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { load } from '@custos/io';
import { afterAll, expect, test } from 'vitest';
import { hasLauncher, launch } from '../../../packages/distributed/test/launch.js';

const folder = mkdtempSync(join(tmpdir(), 'custos-parallel-'));
afterAll(() => rmSync(folder, { recursive: true }));
const text = join(folder, 'text.txt');
writeFileSync(text, 'The cat sat on the mat, and then it slept in the sun. '.repeat(20));
const gpt2 = fileURLToPath(new URL('../../../packages/models/test/decoders/gpt2', import.meta.url));

test.runIf(hasLauncher('mpich')).each([
  ['the demo', []],
  ['GPT-2', ['--text', text, '--model', gpt2, '--length', '16', '--lr', '0.003']],
])('%s trains on two ranks, and goes on on three, as it does alone', async (name, args) => {
  const run = async (ranks, steps, file) => {
    const all = [...args, '--steps', `${steps}`, '--checkpoint', join(folder, name + file)];
    const program = new URL('../dist/parallel/main.js', import.meta.url).href;
    const { failed, output } = await launch(ranks > 1 ? 'mpich' : null, ranks, [program, ...all], {
      CUSTOS_DEVICE: 'cpu',
    });
    expect(failed, output).toBe(false);
    return [...output.matchAll(/loss (.*)/g)].map((match) => Number(match[1]));
  };
  const alone = await run(1, 20, 'alone');
  const together = [...(await run(2, 10, 'together')), ...(await run(3, 20, 'together'))];
  expect(alone[1]).toBeLessThan(alone[0]);
  expect(together).toEqual(alone.map((loss) => expect.closeTo(loss, 4)));

  using device = await CPU.open();
  const [a, b] = await Promise.all(['alone', 'together'].map((file) => load(device, join(folder, name + file))));
  const key = Object.keys(a).findLast((each) => /^model.*weight$/.test(each));
  expect(await a[key].sub(b[key]).abs().mean().item()).toBeLessThan(1e-6);
});
