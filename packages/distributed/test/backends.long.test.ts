import { CPU } from '@custos/cpu';
import { serve } from '@custos/network/server';
import { describe, expect, test } from 'vitest';
import { hasLauncher, launch } from './launch.js';

async function passes(args, env = { QUICK: '1' }) {
  const { failed, output } = await launch('mpich', 2, args, env);
  expect(output.match(/rank \d of 2 passed/g), output).toHaveLength(2);
  expect(failed, output).toBe(false);
}

describe.runIf(hasLauncher('mpich'))('two ranks', () => {
  test.each(['opencl', 'wgpu'])('on %s', (backend) => passes(['collectives.js', backend]));
  test('on the JS engine', () => passes(['collectives.js', 'cpu', '{"engine":"js"}']));
  test("on a server's device", async () => {
    const { url, token, close } = await serve({ open: () => CPU.open({ threads: 1 }), port: 0 });
    await passes(['collectives.js', 'network', JSON.stringify({ url, token })], {}).finally(close);
  });
  test('a disagreement reaches the reads of a device that cannot block', async () => {
    const { failed, output } = await launch('mpich', 2, ['failures.js', 'wgpu'], { FAILURE: 'shape' });
    expect(output).toMatch(/The ranks disagree/);
    expect(output).not.toMatch(/^got/m);
    expect(failed).toBe(true);
  });
  test('with more than 2^31 elements', () => passes(['large.js']));
});
