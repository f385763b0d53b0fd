import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { listCases } from '@custos/conformance';
import { expect, onTestFinished, test } from 'vitest';

const here = (path) => new URL(path, import.meta.url);
const command = (...args) =>
  spawnSync(process.execPath, [fileURLToPath(here('../../../packages/conformance/dist/cli.js')), ...args], {
    cwd: here('..'),
    encoding: 'utf8',
  });

test('it finds a package from the current folder, and names the device', () => {
  const { status, stdout } = command('@custos/cpu', '--export', 'Stack', '--filter', 'tanh saturates');
  expect(stdout).toMatch(/^stack: .*\n1 passed, 0 failed\n$/);
  expect(status).toBe(0);
});

test('a failure is printed in full, and sets the exit status', () => {
  const folder = mkdtempSync(join(tmpdir(), 'custos-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'forgetful.mjs');
  const cpu = JSON.stringify(here('../../../packages/cpu/dist/index.js').href);
  writeFileSync(path, `import { CPU } from ${cpu}; export const Forgetful = { open: () => CPU.open() };`);
  const { status, stdout } = command(path, '--filter', 'past memoryLimit');
  expect(stdout).toMatch(/FAILED memory limits: .*\n.*expected a OutOfMemoryError.*\n0 passed, 1 failed/);
  expect(status).toBe(1);
});

test.each([
  [['@custos/absent'], /@custos\/absent/],
  [['@custos/cpu', '--export', 'GPU'], /no device GPU; it has CPU, Stack/],
  [['@custos/cpu', '--options', '{'], /--options/],
  [['@custos/cpu', '--options', '{"index":7}'], /index/],
  [['@custos/cpu', '--shard', '3/2'], /3 of 2/],
  [['@custos/cpu', '--filter', 'no such case'], /no such case/],
])('%j is refused with its cause', (args, cause) => {
  const { status, stderr } = command(...args);
  expect(stderr).toMatch(cause);
  expect(status).toBe(2);
});

test('names are distinct, and the shards together hold each case once', () => {
  const all = listCases({ thorough: true });
  expect(new Set(all).size).toBe(all.length);
  const shards = [1, 2, 3].flatMap((index) => listCases({ thorough: true, shard: { index, count: 3 } }));
  expect(shards.toSorted()).toEqual(all.toSorted());
});
