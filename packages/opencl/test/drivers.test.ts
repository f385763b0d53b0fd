import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { OpenCLBackend } from '../dist/backend.js';
import { findDevices } from '../dist/devices.js';
import { OpenCL } from '../dist/index.js';
import { packageFolder, runProgram, withDevice } from './support.js';

const folder = mkdtempSync(join(tmpdir(), 'custos-drivers-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

const devices = await OpenCL.list();
const onPocl = describe.runIf(process.platform === 'linux' && devices[0]?.platform === 'Portable Computing Language');

onPocl("a driver whose limit for a kernel is below the device's", () => {
  test.each([100, 2])('%i work items', async (limit) => {
    const library = join(folder, `limited-${limit}.so`);
    const options = ['-shared', '-fPIC', `-DLIMIT=${limit}`, '-Wl,--no-as-needed', '-l:libOpenCL.so.1', '-ldl'];
    execFileSync('c++', ['test/limited-driver.cc', ...options, '-o', library], { cwd: packageFolder });
    const program = `const device = await OpenCL.open();
      const x = device.from(Int32Array.from({ length: 10_000 }, (_, i) => (i * 7) % 10_000));
      const square = x.reshape([100, 100]).cast('f32');
      const results = [
        x.add(1).sum(), x.cumsum().slice(-1), x.sort().slice(1234),
        square.T.contiguous().slice(3, 2), square.matmul(device.ones([100, 100])).slice(0, 5),
      ];
      for (const result of results) console.log(await result.item());
      const own = device.kernel('__kernel void f(__global int* x) { *x = 1; }', { name: 'f' });
      try { own.launch([x], { grid: [1], block: [128] }); } catch (error) { console.log(error.message); }`;
    expect((await runProgram(program, { CUSTOS_CL_LIBRARY: library })).split('\n')).toEqual([
      ...[50_005_000, 49_995_000, 1234, 203 * 7, 4950 * 7].map(String),
      expect.stringContaining(`and ${limit} threads in all`),
    ]);
  });
});

onPocl("PoCL's cache folder", () => {
  const file = join(folder, 'file');
  writeFileSync(file, '');
  const advice = /PoCL cannot write to its cache folder .*file.* \(ENOTDIR.*POCL_CACHE_DIR/;

  test('is named when it makes PoCL hide its devices', async () => {
    const program = 'await OpenCL.open().catch((error) => console.log(String(error)));';
    expect(await runProgram(program, { POCL_CACHE_DIR: join(file, 'cache') })).toMatch(advice);
  });

  test('is named when it has no room, before PoCL would end the process', () => {
    const program = `import('./dist/index.js').then(({ OpenCL }) => OpenCL.open()).catch((e) => console.log(String(e)))`;
    const cache = join(folder, 'full');
    const printed = execFileSync('sh', ['-c', 'ulimit -f 20; exec "$@"', 'sh', process.execPath, '-e', program], {
      cwd: packageFolder,
      env: { ...process.env, POCL_CACHE_DIR: cache },
      encoding: 'utf8',
    });
    expect(printed).toMatch(/^DeviceUnavailableError: .*cache folder .*full \(EFBIG/);
    expect(readdirSync(cache).filter((name) => name.includes('custos'))).toEqual([]);
  });

  test('is named when it fails later, and the device goes on once it works', async () => {
    using device = await OpenCL.open();
    const x = device.from([1, 2]);
    vi.stubEnv('POCL_CACHE_DIR', file);
    expect(() => x.neg()).toThrow(advice);
    vi.unstubAllEnvs();
    expect(await x.neg().toArray()).toEqual([-1, -2]);
  });
});

withDevice('kernels that no program uses', () => {
  test('are released past a bound, and those in use or queued still run', async () => {
    const found = findDevices()[0];
    const native = found.createContext();
    const live = new Set();
    let built;
    let dropped = 0;
    const counting = {
      // The sources differ only in a comment, so one build serves them all.
      build: (source, options) => (built ??= native.build(source, options)),
      dropProgram: () => dropped++,
      createKernel: (...args) => [...live.add(native.createKernel(...args))].at(-1),
      dropKernel: (kernel) => (live.delete(kernel), native.dropKernel(kernel)),
    };
    const context = new Proxy(native, { get: (_, name) => counting[name] ?? native[name].bind(native) });
    const backend = new OpenCLBackend({ ...found, createContext: () => context });
    const ptr = backend.alloc(16);
    backend.write(ptr, 0, new Uint8Array(4));
    const compile = (id) =>
      backend.compile({
        kind: 'raw',
        source: `__kernel void count(__global int* x) { *x += 1; } // ${id}`,
        name: 'count',
        parameters: [{ kind: 'buffer', operand: 0, length: 1 }],
        operands: [{ dtype: 'i32', strides: [1], align: 1, written: true }],
        grid: [1, 1, 1],
        block: [1, 1, 1],
        sharedBytes: 0,
      });
    const run = (program) => backend.submit([{ program, buffers: [ptr], offsets: [0], scalars: [], scratch: null }]);
    const kept = compile(0);
    for (let id = 1; id <= 1100; id++) {
      const program = compile(id);
      run(program);
      program.dispose();
    }
    run(kept);
    expect([live.size, dropped]).toEqual([1 + 1024, 1100 - 1024]);
    expect(new Int32Array(await backend.read(ptr, 0, 4))[0]).toBe(1101);
    backend.dispose();
  });
});
