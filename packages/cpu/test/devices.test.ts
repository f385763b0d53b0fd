import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DeviceUnavailableError, OutOfMemoryError } from '@custos/core';
import { afterAll, describe, expect, test } from 'vitest';
import { CPU, Stack } from '../dist/index.js';

describe('choosing an engine', () => {
  const root = fileURLToPath(new URL('..', import.meta.url));
  const withoutAddon = mkdtempSync(join(tmpdir(), 'custos-cpu-'));
  for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(withoutAddon, name), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(withoutAddon, 'node_modules'), 'junction');
  afterAll(() => rmSync(withoutAddon, { recursive: true }));

  function openTwice(cwd, flags = []) {
    const program = `
      import { CPU } from './dist/index.js';
      for (const options of [{}, {}, { engine: 'native' }]) {
        console.log(await CPU.open(options).then((device) => device.info.engine, (error) => error.name));
      }`;
    const run = spawnSync(process.execPath, [...flags, '--input-type=module', '-e', program], {
      cwd,
      encoding: 'utf8',
    });
    return {
      engines: run.stdout.trim().split('\n'),
      warnings: run.stderr.match(/runs on its JS engine/g)?.length ?? 0,
    };
  }

  test('the native one where the addon is there', () => {
    expect(openTwice(root)).toEqual({ engines: ['native', 'native', 'native'], warnings: 0 });
  });

  test('the JS one, with one warning, where it is missing', () => {
    expect(openTwice(withoutAddon)).toEqual({ engines: ['js', 'js', 'DeviceUnavailableError'], warnings: 1 });
  });

  test('the JS one, silently, in a browser build', () => {
    const result = openTwice(root, ['--conditions=browser']);
    expect(result).toEqual({ engines: ['js', 'js', 'DeviceUnavailableError'], warnings: 0 });
  });

  test('bad options are refused by name', async () => {
    await expect(CPU.open({ engine: 'wasm' })).rejects.toThrow(/engine must be .* not wasm/);
    for (const threads of [0, 1.5, NaN, '2']) await expect(CPU.open({ threads })).rejects.toThrow(/threads must be/);
    await expect(CPU.open({ index: 1 })).rejects.toThrow(DeviceUnavailableError);
  });
});

describe('the JS engine', () => {
  test('rounds a 64-bit integer to f32 once', async () => {
    using device = await CPU.open({ engine: 'js' });
    const tie = 2n ** 60n + 2n ** 36n;
    const rounded = await device
      .from([tie - 1n, tie, tie + 1n, -tie - 1n])
      .cast('f32')
      .read();
    expect([...rounded]).toEqual([2 ** 60, 2 ** 60, 2 ** 60 + 2 ** 37, -(2 ** 60 + 2 ** 37)]);
  });

  test("follows C where JavaScript's pow differs", async () => {
    using device = await CPU.open({ engine: 'js' });
    const powers = device.from([1, 1, -1, -1]).pow(device.from([NaN, Infinity, -Infinity, NaN]));
    expect(await powers.toArray()).toEqual([1, 1, 1, NaN]);
  });

  test('copies an array that cannot be detached', async () => {
    using device = await CPU.open({ engine: 'js' });
    const pinned = new Int32Array(new WebAssembly.Memory({ initial: 1 }).buffer).fill(2);
    expect(await device.adopt(pinned).sum().item()).toBe(2 ** 15);
    expect(pinned[0]).toBe(2);
  });
});

describe('Stack', () => {
  test('refuses a buffer over 1 MiB, and goes on', async () => {
    using device = await Stack.open();
    expect(device.info).toMatchObject({ backend: 'stack', maxBufferBytes: 2 ** 20 });
    expect(() => device.zeros([2 ** 18 + 1])).toThrow(OutOfMemoryError);
    expect(
      await device
        .ones([2 ** 18])
        .sum()
        .item(),
    ).toBe(2 ** 18);
  });

  test('keeps no idle memory', async () => {
    using device = await Stack.open({ realloc: false });
    device.scope(() => void device.ones([100]).add(1));
    expect(device.stats().reservedBytes).toBe(0);
  });
});
