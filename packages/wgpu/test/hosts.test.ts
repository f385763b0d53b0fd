import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { adapterName } from '../dist/adapters.js';
import { WGPU } from '../dist/index.js';
import { lacksGPU } from '../dist/platform/device-files.js';
import { tryWebGPU } from './adapter.js';

function run(body: string, before = '') {
  const source = `${before}; const { WGPU } = await import('${new URL('../dist/index.js', import.meta.url)}'); ${body}`;
  return spawnSync(process.execPath, ['--input-type=module', '-e', source], { encoding: 'utf8' });
}

describe.runIf(tryWebGPU)('a process with work queued', () => {
  const BUSY = `const device = await WGPU.open();
    let x = device.ones([256, 256]);
    await x.matmul(x).read();
    for (let i = 0; i < 6; i++) x = x.matmul(x);
    await null;`;

  test.each([
    ['process.exit', 'process.exit(3)', 3],
    ['an uncaught exception, with a read pending', 'x.read(); throw new Error()', 1],
    ['process.exit, while disposal waits for a read', 'x.read(); device.dispose(); process.exit(3)', 3],
  ])('keeps its own status after %s', (_, ending, status) => {
    expect(run(BUSY + ending)).toMatchObject({ status, signal: null });
  });
});

describe.runIf(tryWebGPU)('an older implementation', () => {
  test('needs no GPUDevice.adapterInfo', async () => {
    using owner = await WGPU.open();
    using device = await WGPU.open({
      device: Object.defineProperty(owner.gpuDevice, 'adapterInfo', { value: undefined }),
    });
    expect(device.info.name).toBe('WebGPU device');
    expect(await device.from([1, 2]).add(1).toArray()).toEqual([2, 3]);
  });
});

test('an adapter is not named by its PCI numbers', () => {
  expect(adapterName({ vendor: '65541', architecture: '', device: '0', description: 'llvmpipe' })).toBe('llvmpipe');
  expect(adapterName({ vendor: 'nvidia', architecture: 'hopper', device: '0x2330' })).toBe('nvidia hopper');
});

test("Electron's main process is told where WebGPU is", () => {
  const { stdout } = run('console.log(await WGPU.open().catch(String))', `process.versions.electron = '30.0.0'`);
  expect(stdout).toMatch(/^DeviceUnavailableError: .*renderer process/);
});

test.runIf(process.platform === 'linux').each([
  [['null', 'nvme0', 'nvram'], true],
  [['dri/card0'], true],
  [['dri/card0', 'dri/renderD128'], false],
  [['nvidiactl'], false],
  [['dxg'], false],
])('a machine with the devices %j lacks a GPU: %s', (files, lacks) => {
  const folder = mkdtempSync(join(tmpdir(), 'custos-dev-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const file of files) mkdirSync(join(folder, file), { recursive: true });
  expect(lacksGPU(folder)).toBe(lacks);
  expect(lacksGPU(join(folder, 'hidden'))).toBe(false);
});
