import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { CustosError, DeviceError, DeviceLostError, DeviceUnavailableError, OutOfMemoryError } from '@custos/core';
import { describe, expect, test, vi } from 'vitest';
import { WGPU } from '../dist/index.js';
import { entry, KINDS, runProgram, tryWebGPU, withDevice } from './adapter.js';

const isSoftware = (await WGPU.list())[0]?.software;

test('importing loads no driver', async () => {
  const loaded = `console.log(process.report.getReport().sharedObjects.some((name) => name.includes('dawn')))`;
  expect(await runProgram(loaded)).toBe('false');
});

test.runIf(process.platform === 'linux')('without a driver, list is empty and open says what to install', async () => {
  const body = 'console.log((await WGPU.list()).length, await WGPU.open().catch(String))';
  expect(await runProgram(body, { VK_ICD_FILENAMES: '/nonexistent' })).toMatch(/^0 DeviceUnavailableError.*Vulkan/);
});

describe.runIf(tryWebGPU)('WGPU', () => {
  test('lists adapters, and opens with their real limits', async () => {
    const [first] = await WGPU.list();
    using device = await WGPU.open();
    expect(first).toEqual({
      backend: 'wgpu',
      index: 0,
      name: device.info.name,
      driver: expect.stringMatching(/\S/),
      software: expect.any(Boolean),
    });
    expect(device.gpuDevice.limits.maxComputeWorkgroupStorageSize).toBeGreaterThan(16384);
    await expect(WGPU.open({ index: 9 })).rejects.toThrow(DeviceUnavailableError);
    await expect(WGPU.open({ device: {} as GPUDevice })).rejects.toThrow(/must be a GPUDevice/);
  });

  test.each([
    ['after a read', 'console.log(await x.sum().item())'],
    ['with work queued', 'x.add(1); console.log(3)'],
    ['after disposal with a read pending', 'const sum = x.sum().item(); device.dispose(); console.log(await sum)'],
  ])('the process exits by itself %s', async (_, rest) => {
    expect(await runProgram(`const device = await WGPU.open(); const x = device.ones([3]); ${rest}`)).toBe('3');
  });

  // A software adapter's memory is the process's, which the shell can limit. The endurance trials fill a real one.
  test.runIf(isSoftware && process.platform === 'linux')('freed memory can be had again at once', async () => {
    const program = `import { WGPU } from '${entry}';
      const device = await WGPU.open();
      await device.ones([10]).sum().item();
      const held = [];
      try { while (held.length < 6) held.push(device.empty([2 ** 26])); } catch (error) { console.log(error.name); }
      for (const buffer of held) buffer.dispose();
      console.log(await device.empty([1.5 * 2 ** 26]).slice([0, 10]).fill(1).sum().item());`;
    const command = ['-c', 'ulimit -d 900000; exec "$@"', 'sh', process.execPath, '--input-type=module', '-e', program];
    expect((await promisify(execFile)('sh', command)).stdout).toBe('OutOfMemoryError\n10\n');
  });

  test('writes and reads any range of bytes', async () => {
    using device = await WGPU.open();
    const expected = new Uint8Array(16);
    const bytes = device.from(expected);
    let next = 1;
    for (let start = 0; start < 8; start++) {
      for (let stop = start + 1; stop <= 16; stop++) {
        const data = Uint8Array.from({ length: stop - start + 1 }, () => next++).subarray(1);
        expected.set(data, start);
        bytes.slice([start, stop]).write(data);
        expect(await bytes.slice([start, stop]).read()).toEqual(data);
        expect(await bytes.read()).toEqual(expected);
      }
    }
  });

  test('uploads from shared memory', async () => {
    using device = await WGPU.open();
    const shared = new Int32Array(new SharedArrayBuffer(12)).fill(7);
    expect(await device.from(shared).toArray()).toEqual([7, 7, 7]);
  });

  test('a warm loop makes few submits, no pipeline and no bind group, and starts without a read', async () => {
    using device = await WGPU.open();
    const x = device.ones([64]);
    const y = device.zeros([64]);
    const step = () => y.assign(x);
    step();
    await device.sync();
    const made = [vi.spyOn(device.gpuDevice, 'createBindGroup'), vi.spyOn(device.gpuDevice, 'createComputePipeline')];
    const submit = vi.spyOn(Object.getPrototypeOf(device.gpuDevice.queue), 'submit');
    for (let i = 0; i < 300; i++) step();
    const early = submit.mock.calls.length;
    await Promise.resolve();
    expect([early, submit.mock.calls.length]).toEqual([2, 3]);
    expect(made.map((spy) => spy.mock.calls.length)).toEqual([0, 0]);
    submit.mockRestore();
    expect(await y.slice(0).item()).toBe(1);
  });

  test('reads that overlap share their staging memory, and each gets the value of its own time', async () => {
    using device = await WGPU.open();
    const x = device.zeros([1], { dtype: 'i32' });
    await x.fill(1).item();
    const createBuffer = vi.spyOn(device.gpuDevice, 'createBuffer');
    const expected = Array.from({ length: 3000 }, (_, i) => i);
    expect(await Promise.all(expected.map((value) => x.fill(value).item()))).toEqual(expected);
    expect(createBuffer).toHaveBeenCalledTimes(2);
  });

  test('an index out of range fails one of the reads that overlap, and no other', async () => {
    using device = await WGPU.open();
    const x = device.from([5, 6]);
    const reads = [0, 1, 2, 1].map((index) => x.take(device.from(Int32Array.of(index))).item());
    expect((await Promise.allSettled(reads)).map(({ value }) => value)).toEqual([5, 6, undefined, 6]);
  });

  test("computes on the application's device, shares memory with it, and leaves it alive", async () => {
    using application = await WGPU.open();
    const gpu = application.gpuDevice;
    const device = await WGPU.open({ device: gpu });
    const source = device.gpuBuffer(device.from([1, 2, 3, 4]).mul(2).slice([1]));
    const copy = application.zeros([3]);
    const target = application.gpuBuffer(copy);
    const encoder = gpu.createCommandEncoder();
    encoder.copyBufferToBuffer(source.buffer, source.offset, target.buffer, target.offset, source.size);
    gpu.queue.submit([encoder.finish()]);
    expect(() => device.gpuBuffer(copy)).toThrow(/another device/);
    expect(() => device.gpuBuffer(device.zeros([2, 3]).T)).toThrow(CustosError);
    device.dispose();
    expect(await copy.toArray()).toEqual([4, 6, 8]);
  });

  test('profiles kernels', async () => {
    using device = await WGPU.open();
    const x = device.ones([2 ** 16]);
    const profile = await device.profile(() => x.exp().sum());
    expect(profile.kernels.map(({ milliseconds }) => milliseconds > 0)).toEqual([true, true]);
  });

  describe.each(KINDS)('on a device that is %s', (kind) => {
    test('a validation error is thrown, not read as zeros', () =>
      withDevice(kind, async (device) => {
        const x = device.ones([4]);
        device.gpuBuffer(x).buffer.destroy();
        const dropped = device.ones([1]).add(1);
        await expect(x.add(1).read()).rejects.toThrow(/Validation/);
        await expect(dropped.item()).rejects.toThrow(DeviceLostError);
      }));

    test("a buffer too small for a user's kernel is an error that spares other work", () =>
      withDevice(kind, async (device) => {
        const source = `@group(0) @binding(0) var<storage, read_write> v: array<f32, 100>;
          @compute @workgroup_size(1) fn f() { v[0] = 1; }`;
        const before = device.ones([1]).add(1);
        device.kernel(source, { name: 'f' }).launch([device.ones([4])], { grid: [1] });
        await expect(device.sync()).rejects.toThrow(DeviceError);
        expect(await before.item()).toBe(2);
      }));

    test('an allocation that WebGPU refuses is an OutOfMemoryError, and other results stay right', () =>
      withDevice(kind, async (device) => {
        const gpu = device.gpuDevice;
        const createBuffer = gpu.createBuffer.bind(gpu);
        const before = device.ones([1]).add(1);
        // No test can fill a GPU, so the request is turned into one that is invalid, and its error is renamed.
        const spy = vi.spyOn(gpu, 'createBuffer').mockImplementation((descriptor) => {
          return createBuffer(descriptor.size < 2 ** 24 ? descriptor : { ...descriptor, usage: 0 });
        });
        gpu.pushErrorScope('validation');
        createBuffer({ size: 4, usage: 0 });
        const { constructor } = (await gpu.popErrorScope())!;
        const name = vi.spyOn(constructor, 'name', 'get').mockReturnValue('GPUOutOfMemoryError');
        const attempt = async () =>
          device
            .ones([2 ** 22])
            .sum()
            .item();
        await expect(attempt()).rejects.toThrow(OutOfMemoryError);
        name.mockRestore();
        spy.mockRestore();
        expect(await before.item()).toBe(2);
        expect(await attempt()).toBe(2 ** 22);
      }));

    test('a lost device fails every call from then on', () =>
      withDevice(kind, async (device) => {
        const x = device.ones([4]);
        await x.add(x).read();
        device.gpuDevice.destroy();
        await expect(async () => x.add(x).read()).rejects.toThrow(DeviceLostError);
        expect(() => x.add(x)).toThrow(DeviceLostError);
        await expect(device.sync()).rejects.toThrow(DeviceLostError);
      }));
  });
});
