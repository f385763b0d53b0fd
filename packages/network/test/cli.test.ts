import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DeviceLostError } from '@custos/core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Network } from '../dist/index.js';
import { MIB, RawClient } from './helpers.js';

const cwd = fileURLToPath(new URL('..', import.meta.url));
const COMMAND = 'bin/custos-serve.js';

async function startCommand(args, token = '', NODE_OPTIONS = '') {
  const env = { ...process.env, NODE_OPTIONS, CUSTOS_NETWORK_TOKEN: token };
  const child = spawn(process.execPath, [COMMAND, '--device', 'cpu', '--port', '0', ...args], { cwd, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name in output) child[name].on('data', (text) => (output[name] += text));
  const [, url, printed] = await vi.waitUntil(
    () => /listening on (\S+)\n(?:token: (\S+))?/.exec(output.stdout),
    60_000,
  );
  return { child, output, url, token: printed ?? token };
}

test('serves, logs, and shuts down cleanly on a signal', async () => {
  const { child, output, url, token } = await startCommand(['--client-memory', '1']);
  const client = await Network.open({ url, token });
  expect(await client.from([1, 2]).sum().item()).toBe(3);
  expect(() => client.zeros([MIB])).toThrow(/1048576 that the server allows/);

  child.kill('SIGTERM');
  expect(await once(child, 'close')).toEqual([0, null]);
  await expect(client.sync()).rejects.toThrow(/shutting down/);
  expect(output.stderr).toMatch(/opened .*\(cpu\)[^]*client 1 \(127\.0\.0\.1\) connected[^]*client 1 .* left/);
  expect(output.stderr).not.toContain(token);
});

test('prints no token that it was given; a client ends without dispose; a killed server is a lost device', async () => {
  const { child, output, url, token } = await startCommand([], 'given-secret');
  const program = `import { Network } from './dist/index.js';
    console.log(await (await Network.open()).ones([5]).sum().item());`;
  const env = { ...process.env, CUSTOS_NETWORK_URL: url, CUSTOS_NETWORK_TOKEN: token };
  const ended = spawnSync(process.execPath, ['--input-type=module', '-e', program], { cwd, env, timeout: 60_000 });
  expect([ended.status, String(ended.stdout)]).toEqual([0, '5\n']);

  const client = await Network.open({ url, token });
  const pending = client.ones([16 * MIB]).read();
  child.kill('SIGKILL');
  await expect(pending).rejects.toThrow(DeviceLostError);
  expect(output.stdout + output.stderr).not.toContain(token);
});

test('clients within their own limits cannot together fill the heap: the largest is cut off', async () => {
  const { url, token } = await startCommand([], '', '--max-old-space-size=96');
  const modest = await Network.open({ url, token });
  const x = modest.from([1, 2]);
  const allocations = Array.from({ length: 25_000 }, (_, handle) => ['alloc', handle, 16]);
  const greedy = [];
  for (let count = 0; count < 6; count++) {
    const client = await RawClient.admitted({ url, token });
    greedy.push(client);
    client.send(...allocations);
    await client.request('sync');
  }
  expect(await greedy[0].reply()).toEqual(['goodbye', expect.stringMatching(/this client held the most/)]);
  expect(await x.sum().item()).toBe(3);
});

test.each([
  [['--help'], 0, /--allow-kernels/],
  [[], 1, /name a backend/],
  [['--device', 'abacus'], 1, /abacus is not installed/],
  [['--device', 'cpu', '--port', 'many'], 1, /--port takes a whole number/],
  // With no such device, neither gets as far as listening.
  [['--device', 'cpu', '--index', '99', '--host', '0.0.0.0'], 1, /unencrypted.*--insecure/],
  [['--device', 'cpu', '--index', '99', '--host', '0.0.0.0', '--insecure'], 1, /99/],
  [['--device', 'cpu', '--cert', 'a.pem'], 1, /--cert and --key go together/],
])('%j ends with status %i', (args, status, message) => {
  const ended = spawnSync(process.execPath, [COMMAND, ...args], { cwd, encoding: 'utf8' });
  expect([ended.status, ended.stdout + ended.stderr]).toEqual([status, expect.stringMatching(message)]);
});

test("another's backend is found by its package's name or by its file", () => {
  const project = mkdtempSync(join(tmpdir(), 'custos-serve-'));
  onTestFinished(() => rmSync(project, { recursive: true }));
  const folder = join(project, 'node_modules/abacus');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), '{ "exports": { "import": "./index.mjs" } }');
  const source = "export class Abacus { static backend = 'abacus'; static open() { throw new Error('no beads'); } }";
  writeFileSync(join(folder, 'index.mjs'), source);
  for (const device of ['abacus', './node_modules/abacus/index.mjs', join(folder, 'index.mjs')]) {
    const args = [join(cwd, COMMAND), '--device', device, '--port', '0'];
    expect(spawnSync(process.execPath, args, { cwd: project, encoding: 'utf8' }).stderr).toContain('no beads');
  }
});
