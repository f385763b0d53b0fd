import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { DeviceError, OutOfMemoryError } from '@custos/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CPU } from '../../dist/index.js';
import { loadAddon } from '../../dist/native/addon.js';
import { openNativeBackend } from '../../dist/native/open.js';
import { encodeKernel } from '../../dist/native/encode.js';
import { cpuQuota } from '../../dist/native/resources.js';
import { kernelOf } from './elementwise.ts';
import { ALL_INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';
import { randomAttention, randomConv } from './network-kernels.ts';
import { RANDOM_KERNELS, RANDOM_PRODUCTS, randomSource } from './random-kernels.ts';

const PACKAGE = JSON.stringify(new URL('../../dist/index.js', import.meta.url).href);

function open() {
  const backend = openNativeBackend({ threads: 2 });
  onTestFinished(() => backend.dispose());
  return backend;
}

const commandOf = (program, buffers, offsets = buffers.map(() => 0)) => ({
  program,
  buffers,
  offsets,
  scalars: [],
  scratch: null,
});

describe('opening', () => {
  test.each(ALL_INSTRUCTION_SETS)('CUSTOS_CPU_ISA=%s shows in the name', async (name) => {
    using device = await withInstructionSet(name, () => CPU.open({ threads: 3 }));
    expect(device.info.name).toContain(`(${name}, 3 threads)`);
  });

  test('an unknown instruction set is an error, not the JS engine', async () => {
    await expect(withInstructionSet('mmx', () => CPU.open())).rejects.toThrow(/CUSTOS_CPU_ISA=mmx.*baseline/);
  });

  test.each([
    [2.5, '0::/a/b', { 'a/cpu.max': '250000 100000', 'a/b/cpu.max': 'max 100000' }],
    [1, '0::/', { 'cpu.max': '100000 100000' }],
    [3, '5:memory:/x\n4:cpu,cpuacct:/x', { 'cpu/cpu.cfs_quota_us': '300', 'cpu/cpu.cfs_period_us': '100' }],
    [Infinity, '4:cpu:/', { 'cpu/cpu.cfs_quota_us': '-1', 'cpu/cpu.cfs_period_us': '100' }],
  ])('a quota of %d cores is found', (cores, membership, files) => {
    const root = mkdtempSync(join(tmpdir(), 'custos-cgroup-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    for (const [name, text] of Object.entries({ ...files, membership })) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), `${text}\n`);
    }
    expect(cpuQuota(join(root, 'membership'), root)).toBe(cores);
  });
});

// The linker keeps one copy of an inline function, so one compiled for AVX could end up in the baseline's path.
test.runIf(process.platform === 'linux' && process.arch === 'x64')('AVX is confined to its own functions', () => {
  const addon = fileURLToPath(new URL('../../prebuilds/linux-x64/custos_cpu.node', import.meta.url));
  const listing = execFileSync('objdump', ['-d', '--no-show-raw-insn', addon], {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  const namesUsing = (pattern) =>
    listing
      .split('\n\n')
      .filter((code) => pattern.test(code))
      .map((code) => code.split('\n', 1)[0]);
  expect(namesUsing(/%zmm/).length).toBeGreaterThan(100);
  expect(namesUsing(/%zmm|%k[0-7]/).filter((name) => !/<_ZN6custos\d+avx512/.test(name))).toEqual([]);
  expect(namesUsing(/:\tv[a-z]/).filter((name) => !/<_ZN6custos\d+avx/.test(name))).toEqual([]);
});

describe('the addon refuses', () => {
  test('ranges outside their memory, and memory and programs that are gone', async () => {
    const backend = open();
    const program = backend.compile(kernelOf({ op: 'neg' }, ['f32'], 'f32', 8));
    const [input, output] = [backend.alloc(32), backend.alloc(32)];
    for (const offset of [1, -1, 0.5, NaN, 2 ** 62]) {
      expect(() => backend.submit([commandOf(program, [input, output], [0, offset])])).toThrow(DeviceError);
    }
    expect(() => backend.write(input, 30, new Uint8Array(3))).toThrow(DeviceError);
    await expect(backend.read(input, 16, 17)).rejects.toThrow(DeviceError);
    expect(() => backend.lend(input, 33, 1)).toThrow(DeviceError);
    backend.free(output);
    expect(() => backend.submit([commandOf(program, [input, output])])).toThrow(/no live memory/);
    program.dispose();
    expect(() => backend.submit([commandOf(program, [input, input])])).toThrow(/no live program/);
    backend.dispose();
    expect(() => backend.alloc(16)).toThrow(/closed/);
  });

  test('memory that an earlier replay used, and that is gone', () => {
    const backend = open();
    const program = backend.compile(kernelOf({ op: 'neg' }, ['f32'], 'f32', 8));
    const recording = backend.record([{ ...commandOf(program, [0, 1]), scratch: -1, after: [] }]);
    const [input, output] = [backend.alloc(32), backend.alloc(32)];
    const replayInto = (ptr) => () => recording.replay([input, ptr], [0, 0], []);
    replayInto(output)();
    expect(replayInto(backend.alloc(16))).toThrow(/within its 16 bytes/);
    replayInto(output)();
    backend.free(output);
    expect(replayInto(output)).toThrow(/no live memory/);
  });

  test('a damaged description, unless it still makes sense', () => {
    const addon = loadAddon();
    const engine = addon.open(0, 1);
    onTestFinished(() => engine.close());
    const outcomes = new Set();
    for (let seed = 0; seed < 3000; seed++) {
      const random = randomSource(seed);
      const words = encodeKernel(
        random.pick(Object.values({ ...RANDOM_KERNELS, ...RANDOM_PRODUCTS, randomConv, randomAttention }))(random),
        addon,
      );
      words[random.below(words.length)] = random.pick([-1, 0, 1, 2, 5, 11, 40, 0.5, NaN, 2 ** 53]);
      try {
        engine.dropProgram(engine.compile(words));
        outcomes.add('accepted');
      } catch (error) {
        outcomes.add(
          /^a (kernel description|row store|scatter|scan|gemm)/.test(error.message) ? 'refused' : error.message,
        );
      }
    }
    expect([...outcomes].sort()).toEqual(['accepted', 'refused']);
  });

  test('more memory than there is, and goes on', () => {
    const backend = open();
    expect(() => backend.alloc(backend.info.maxBufferBytes + 16)).toThrow(OutOfMemoryError);
    const engine = loadAddon().open(0, 1);
    expect(() => engine.alloc(2 ** 53)).toThrow(expect.objectContaining({ code: 'ENOMEM' }));
    expect(engine.free(engine.alloc(16))).toBe(16);
    engine.close();
  });
});

describe('memory', () => {
  test('is reached past 4 GiB', async () => {
    const backend = open();
    const far = 2 ** 32 + 64;
    const large = backend.alloc(far + 16);
    const small = backend.alloc(16);
    backend.write(large, 0, Uint8Array.of(7));
    backend.write(large, far, Uint8Array.of(9));
    const copy = kernelOf(undefined, ['u8'], 'u8', 2);
    copy.operands[0].strides = [-far];
    backend.submit([commandOf(backend.compile(copy), [large, small], [far, 0])]);
    expect([...new Uint8Array(await backend.read(small, 0, 2))]).toEqual([9, 7]);
  });

  test('that is lent outlasts the device, and is detached at the end', () => {
    const backend = open();
    const array = Uint8Array.of(1, 2, 3);
    const loans = [backend.lend(backend.adopt(array), 1, 2), backend.lend(backend.alloc(2 ** 23), 0, 2 ** 23)];
    backend.dispose();
    globalThis.gc();
    expect([array.length, ...new Uint8Array(loans[0].buffer)]).toEqual([0, 2, 3]);
    expect(new Uint8Array(loans[1].buffer).fill(5).at(-1)).toBe(5);
    for (const loan of loans) loan.end();
    expect(loans.map(({ buffer }) => buffer.byteLength)).toEqual([0, 0]);
  });

  test('may be written where it is loaded, by a kernel with two stores', async () => {
    const backend = open();
    const swap = kernelOf(undefined, ['i32', 'i32'], 'i32', 4096);
    swap.operands.push(swap.operands[2]);
    swap.stores = [
      { operand: 2, node: 1 },
      { operand: 3, node: 0 },
    ];
    const [a, b] = [1, 2].map((value) => backend.adopt(new Int32Array(4096).fill(value)));
    backend.submit([commandOf(backend.compile(swap), [a, b, a, b])]);
    const valuesOf = async (ptr) => [...new Set(new Int32Array(await backend.read(ptr, 0, 4 * 4096)))];
    expect([await valuesOf(a), await valuesOf(b)]).toEqual([[2], [1]]);
  });
});

describe('threads', () => {
  test('do not change any result', async () => {
    const resultsOn = async (threads) => {
      using device = await CPU.open({ engine: 'native', threads });
      const x = device.rng(1).normal([1500, 700]);
      const tall = x.reshape([-1, 7]);
      const results = [x.sum(), x.sum(0), x.sum(1), tall.sum(0), x.softmax(0), x.reshape([-1]).cumsum(), x.T.matmul(x)];
      results.push(tall.T.matmul(tall), x.reshape([-1]).argsort());
      return await Promise.all(results.map(async (result) => Buffer.from((await result.read()).buffer)));
    };
    const alone = await resultsOn(1);
    for (const threads of [2, 7]) {
      expect((await resultsOn(threads)).map((bytes, i) => bytes.equals(alone[i]))).not.toContain(false);
    }
  });

  test('let the process end, though the device is still open', () => {
    const program = `const device = await (await import(${PACKAGE})).CPU.open({ engine: 'native', threads: 4 });
      globalThis.kept = device;
      console.log(await device.ones([2 ** 22]).sum().item());`;
    expect(execFileSync(process.execPath, ['--input-type=module', '-e', program], { encoding: 'utf8' })).toBe(
      '4194304\n',
    );
  });

  test('of several workers compute at once, and end with their worker', async () => {
    const program = `import(${PACKAGE}).then(async ({ CPU }) => {
      const device = await CPU.open({ engine: 'native', threads: 2 });
      const x = device.adopt(new Float32Array(2 ** 20).fill(require('node:worker_threads').workerData));
      require('node:util').inspect(x);
      require('node:worker_threads').parentPort.postMessage(await x.sum().item());
      for (const _ of device.range(2 ** 30)) x.add(x);
    });`;
    const workers = [1, 2, 3].map((workerData) => new Worker(program, { eval: true, workerData }));
    const sums = await Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
    await Promise.all(workers.map((worker) => worker.terminate()));
    expect(sums).toEqual([2 ** 20, 2 ** 21, 3 * 2 ** 20]);
  });
});
