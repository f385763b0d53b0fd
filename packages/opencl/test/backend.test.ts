import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { OutOfMemoryError } from '@custos/core';
import { HeldKernels } from '@custos/core/backend';
import { expect, onTestFinished, test, vi } from 'vitest';
import { OpenCLBackend } from '../dist/backend.js';
import { Compiler } from '../dist/compiler.js';
import { findDevices } from '../dist/devices.js';
import { withDevice } from './support.js';

const SOURCE = '__kernel void first(__global int* x) { x[0] = 42; }';

function newContext() {
  const native = findDevices()[0].createContext();
  onTestFinished(() => native.close());
  return native;
}

function runWords(native, words) {
  native.setLaunches(Uint32Array.from(words).buffer);
  native.run(words.length);
}

withDevice('the addon', () => {
  test('refuses stale handles and ranges past the end', () => {
    const native = newContext();
    const memory = native.alloc(16, true);
    expect(() => native.write(memory, 13, new Uint8Array(4))).toThrow(/do not fit/);
    expect(() => native.read(memory, 17, new Uint8Array(0))).toThrow(/do not fit/);
    expect(() => native.map(memory, 0, 32)).toThrow(/do not fit/);
    expect(() => native.write(memory, -1, new Uint8Array(1))).toThrow(/not a size/);
    expect(() => native.unmap(new ArrayBuffer(16))).toThrow(/not a mapped range/);
    expect(() => native.useHostMemory(new Uint8Array(1024).subarray(1))).toThrow(/aligned/);
    native.free(memory);
    expect(() => native.free(memory)).toThrow(/no live memory/);
    native.close();
    expect(() => native.alloc(16, false)).toThrow(/closed/);
  });

  test('refuses a list of launches that is cut short or names what is gone', () => {
    const native = newContext();
    const launch = [native.createKernel(native.build(SOURCE, ''), 'first'), 1, 1, 1, 1, 1, 1];
    expect(() => runWords(native, launch)).toThrow(/ends inside a launch/);
    expect(() => runWords(native, [...launch, 0, 99])).toThrow(/no live memory/);
    expect(() => runWords(native, [...launch, 1, 4096])).toThrow(/ends inside a launch/);
    expect(() => runWords(native, [99])).toThrow(/no live kernel/);
    expect(() => native.run(2)).toThrow(/do not fit/);
  });
});

withDevice('binaries on disk', () => {
  test('are loaded by a later context, and replaced if the driver refuses them', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'custos-cache-'));
    vi.stubEnv('CUSTOS_CACHE_DIR', folder);
    onTestFinished(() => (vi.unstubAllEnvs(), rmSync(folder, { recursive: true })));
    const builtFrom = async (refusesBinaries) => {
      const native = newContext();
      const kinds = [];
      const build = (code, options) => {
        kinds.push(typeof code === 'string' ? 'source' : 'binary');
        if (refusesBinaries && typeof code !== 'string') throw new Error('CL_INVALID_BINARY');
        return native.build(code, options);
      };
      const watched = new Proxy(native, { get: (_, name) => (name === 'build' ? build : native[name].bind(native)) });
      const compiler = new Compiler(watched, { ...findDevices()[0].facts, platform: 'one with no cache of its own' });
      const [memory, result] = [native.alloc(16, false), new Int32Array(1)];
      const { handle } = compiler.generated(new HeldKernels(compiler.cache), SOURCE, 'first');
      runWords(native, [handle, 1, 1, 1, 1, 1, 1, 0, memory]);
      await native.read(memory, 0, result);
      expect(result[0]).toBe(42);
      return kinds;
    };
    expect(await builtFrom(false)).toEqual(['source']);
    expect(await builtFrom(false)).toEqual(['binary']);
    expect(await builtFrom(true)).toEqual(['binary', 'source']);
    expect(readdirSync(join(folder, 'opencl'))).toHaveLength(1);
  });
});

withDevice('memory', () => {
  test("past the device's size is refused at once, and there is room again after a free", () => {
    const found = findDevices()[0];
    const backend = new OpenCLBackend({ ...found, facts: { ...found.facts, memoryBytes: 4096 } });
    onTestFinished(() => backend.dispose());
    const first = backend.alloc(3072);
    expect(() => backend.alloc(2048)).toThrow(OutOfMemoryError);
    backend.free(first);
    expect(backend.alloc(2048).len).toBe(2048);
  });

  test('a write too large to stage is still taken at the call', async () => {
    const backend = new OpenCLBackend(findDevices()[0]);
    onTestFinished(() => backend.dispose());
    const data = new Uint8Array(40 * 2 ** 20).fill(7);
    const ptr = backend.alloc(data.length);
    backend.write(ptr, 0, data);
    data.fill(0);
    expect([...new Uint8Array(await backend.read(ptr, data.length - 2, 2))]).toEqual([7, 7]);
  });
});
