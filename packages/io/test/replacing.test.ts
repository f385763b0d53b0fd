import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { StaleBufferError } from '@custos/core';
import { expect, onTestFinished, test } from 'vitest';
import { load, save } from '../dist/index.js';
import { device, scratch } from './helpers.js';

const valueAt = async (path) => (await load(device, path)).toArray();

test('a link and the permissions stay', async () => {
  const [real, link] = [scratch('real.npy'), scratch('link.npy')];
  writeFileSync(real, 'old');
  chmodSync(real, 0o600);
  symlinkSync(real, link);
  await save(link, device.from([7]));
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(statSync(real).mode & 0o777).toBe(0o600);
  expect(await valueAt(real)).toEqual([7]);
});

test('links to a file that does not exist yet are followed, as the system follows them', async () => {
  mkdirSync(scratch('runs/5'), { recursive: true });
  symlinkSync('runs/5', scratch('current'));
  symlinkSync('current/../best.npy', scratch('best.npy'));
  symlinkSync('best.npy', scratch('latest.npy'));
  await save(scratch('latest.npy'), device.from([7]));
  expect(await valueAt(scratch('runs/best.npy'))).toEqual([7]);
  for (const link of ['latest.npy', 'best.npy']) expect(lstatSync(scratch(link)).isSymbolicLink()).toBe(true);

  symlinkSync('circle.npy', scratch('circle.npy'));
  await expect(save(scratch('circle.npy'), device.from([7]))).rejects.toThrow(/cannot write .*circle/);
});

test('of saves that overlap, the later call wins, however each spells the path', async () => {
  const [path, link] = [scratch('raced.npy'), scratch('to-raced.npy')];
  symlinkSync(path, link);
  for (const spelling of [path, link, pathToFileURL(path)]) {
    await Promise.all([save(path, device.zeros([2 ** 22])), save(spelling, device.from([7]))]);
    expect(statSync(path).size).toBe(132);
  }
});

test('a save that fails holds up neither the one before it nor the one after', async () => {
  const path = scratch('queued.npy');
  const failing = () => {
    using x = device.from([0]);
    return expect(save(path, x, { snapshot: false })).rejects.toThrow(StaleBufferError);
  };
  await Promise.all([failing(), save(path, device.from([1])), failing()]);
  expect(await valueAt(path)).toEqual([1]);
});

test("a save clears a killed save's draft, and leaves a live one's", async () => {
  const folder = scratch('killed');
  const path = join(folder, 'x.npy');
  mkdirSync(folder);
  const program = `import { replaceFile } from ${JSON.stringify(new URL('../dist/files.js', import.meta.url))};
    await replaceFile(process.argv[1], (async function* () {
      yield Uint8Array.of(1);
      console.log('writing');
      await new Promise(() => process.stdin.resume());
    })());`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', program, path]);
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  await save(path, device.from([1]));
  expect(readdirSync(folder)).toHaveLength(2);

  child.kill('SIGKILL');
  await once(child, 'close');
  await save(path, device.from([2]));
  expect(readdirSync(folder)).toEqual(['x.npy']);
});

test("another machine's draft goes only after a day, and other files never", async () => {
  const folder = scratch('shared');
  mkdirSync(folder);
  const draft = (digit) => `.custos-${'0'.repeat(16)}-99999999-${digit.repeat(36)}.tmp`;
  for (const [name, hours] of [
    [draft('1'), 23],
    [draft('2'), 25],
    ['.notes.tmp', 25],
  ]) {
    writeFileSync(join(folder, name), '');
    const written = new Date(Date.now() - hours * 3_600_000);
    utimesSync(join(folder, name), written, written);
  }
  await save(join(folder, 'x.npy'), device.from([1]));
  expect(readdirSync(folder).sort()).toEqual([draft('1'), '.notes.tmp', 'x.npy']);
});
