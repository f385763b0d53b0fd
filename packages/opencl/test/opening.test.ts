import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { OpenCL } from '../dist/index.js';
import { isRequired, packageFolder, runProgram, withDevice } from './support.js';

afterEach(() => vi.unstubAllEnvs());

const REPORT = `console.log((await OpenCL.list()).length, await OpenCL.open().catch((e) => e.name + ' ' + e.message));`;

test('without a loader the import works, the list is empty and open says what to install', async () => {
  const printed = await runProgram(REPORT, { CUSTOS_CL_LIBRARY: join(packageFolder, 'no-such-library') });
  expect(printed).toMatch(/^0 DeviceUnavailableError .*no-such-library.*ocl-icd-libopencl1.*pocl-opencl-icd/);
});

test('our declarations agree with the Khronos headers', ({ skip }) => {
  const compile = (...args) =>
    spawnSync('c++', ['-std=c++17', '-fsyntax-only', ...args], { cwd: packageFolder, encoding: 'utf8', input: '' });
  if (compile('-include', 'CL/cl.h', '-xc++', '-').status !== 0 && !isRequired)
    skip('install opencl-c-headers and a C++ compiler');
  expect(compile('test/declarations.cc')).toMatchObject({ status: 0, stderr: '' });
});

withDevice('opening', () => {
  test('a loader with no driver lists nothing, and open says what to install', async ({ skip }) => {
    if (process.platform !== 'linux') skip('only the loaders of Linux take a folder of drivers');
    const empty = mkdtempSync(join(tmpdir(), 'custos-icd-'));
    onTestFinished(() => rmSync(empty, { recursive: true }));
    expect(await runProgram(REPORT, { OCL_ICD_VENDORS: empty })).toMatch(
      /^0 DeviceUnavailableError .*lists none.*pocl-opencl-icd/,
    );
  });

  test('devices are numbered from 0, with software ones last', async () => {
    const devices = await OpenCL.list();
    expect(devices.map(({ index }) => index)).toEqual([...devices.keys()]);
    expect(devices.map(({ software }) => software)).toEqual(devices.map(({ software }) => software).sort());
    expect(devices[0].driver).toMatch(/\d/);
    using device = await OpenCL.open({ index: devices.length - 1 });
    expect(device.info).toMatchObject({ backend: 'opencl', name: devices.at(-1).name, kernelLanguage: 'opencl' });
  });

  test.each(['abc', '-1', '99'])(
    'CUSTOS_CL_DEVICE_IDX=%s is refused with the list, unless index overrides it',
    async (setting) => {
      vi.stubEnv('CUSTOS_CL_DEVICE_IDX', setting);
      using device = await OpenCL.open({ index: 0 });
      await expect(OpenCL.open()).rejects.toThrow(
        `CUSTOS_CL_DEVICE_IDX=${setting} names no device. The devices are 0: ${device.info.name}`,
      );
    },
  );

  test('CUSTOS_USE_UNIFIED takes only true or false', async () => {
    vi.stubEnv('CUSTOS_USE_UNIFIED', 'maybe');
    await expect(OpenCL.open()).rejects.toThrow('CUSTOS_USE_UNIFIED=maybe');
  });
});

withDevice('ending', () => {
  const BUSY = `const device = await OpenCL.open();
    let x = device.adopt(new Float32Array(1 << 16));
    for (const _ of device.range(200)) x = x.add(1);`;

  test.each([
    ['by itself, after a pending read', `x.read().then((values) => console.log(values[0]));`, '200'],
    ['by itself, with work queued', `console.log('queued');`, 'queued'],
    ['through process.exit, with a read pending', `x.read(); console.log('queued'); process.exit(0);`, 'queued'],
  ])('a process that never disposes exits %s', async (_, ending, printed) => {
    expect(await runProgram(BUSY + ending)).toBe(printed);
  });

  test('an uncaught exception keeps its status, with a read pending', async () => {
    await expect(runProgram(`${BUSY} x.read(); throw new Error();`)).rejects.toMatchObject({ code: 1, signal: null });
  });

  test('workers use the driver at once, and one is terminated in mid-work', async () => {
    const inWorker = (ending) =>
      JSON.stringify(`(async () => { const { parentPort } = require('node:worker_threads');
        const { OpenCL } = await import('${new URL('../dist/index.js', import.meta.url)}'); ${BUSY} ${ending} })()`);
    const printed = await runProgram(`
      import { once } from 'node:events'; import { Worker } from 'node:worker_threads';
      const start = (source) => new Worker(source, { eval: true, execArgv: [] });
      const doomed = start(${inWorker('parentPort.postMessage(0); for (;;) await x.add(1).read();')});
      const others = [0, 1].map(() => start(${inWorker('parentPort.postMessage((await x.read())[0]);')}));
      const ended = once(doomed, 'message').then(() => doomed.terminate());
      console.log((await Promise.all(others.map((worker) => once(worker, 'message')))).join());
      await ended;`);
    expect(printed).toBe('200,200');
  });
});
