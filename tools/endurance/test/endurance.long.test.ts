import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('a short run of every trial passes, locally and over the network', async () => {
  const main = fileURLToPath(new URL('../dist/main.js', import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [main, '--device', 'cpu,network', '--scale', '0.02']);
  expect(stdout.match(/; [\d.]+ s/g)).toHaveLength(16);
});
