import { CompileError, DeviceError, DeviceLostError, OutOfMemoryError } from '@custos/core';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { KINDS, tryWebGPU, withDevice } from './adapter.js';

/** Elements that take 16 MiB and a little, so that the pool's block is larger than the buffer. */
const LARGE = 2 ** 22 + 5;
const one = { grid: [1] };

const kernelOf = (device, type: string, value: string) =>
  device.kernel(
    `@group(0) @binding(0) var<storage, read_write> v: ${type}; @compute @workgroup_size(1) fn f() { v[0] = ${value}; }`,
    { name: 'f' },
  );

/** No test can fill a GPU, so requests for storage are made invalid, and their errors renamed. Gives what ends that. */
async function refuseMemory({ gpuDevice: gpu }, leastBytes = 2 ** 24) {
  const createBuffer = gpu.createBuffer.bind(gpu);
  gpu.pushErrorScope('validation');
  createBuffer({ size: 4, usage: 0 });
  vi.spyOn((await gpu.popErrorScope()).constructor, 'name', 'get').mockReturnValue('GPUOutOfMemoryError');
  const spy = vi.spyOn(gpu, 'createBuffer').mockImplementation((descriptor) => {
    const refused = descriptor.size >= leastBytes && descriptor.usage & 0x80;
    return createBuffer(refused ? { ...descriptor, usage: 0 } : descriptor);
  });
  return () => spy.mockRestore();
}

function refuseNextPipeline({ gpuDevice: gpu }) {
  const createShaderModule = gpu.createShaderModule.bind(gpu);
  vi.spyOn(gpu, 'createShaderModule').mockImplementationOnce(() => createShaderModule({ code: 'nonsense' }));
}

async function expectSpoiled(buffers, Class) {
  for (const buffer of [...buffers, ...buffers]) await expect(buffer.read()).rejects.toThrow(Class);
}

afterEach(() => vi.restoreAllMocks());

describe.runIf(tryWebGPU)('a failure that WebGPU reports late', () => {
  const late = (use) => () => withDevice('borrowed', use);

  test(
    'stays with all that needed the refused memory, and reaches no other read',
    late(async (device) => {
      const relent = await refuseMemory(device);
      const target = device.ones([2]);
      const large = device.ones([LARGE]);
      target.assign(large.slice([0, 2]));
      const meanwhile = target.add(1);
      const unrelated = device.ones([2]).add(1);
      relent();
      expect(await unrelated.toArray()).toEqual([2, 2]);
      await expectSpoiled([target, meanwhile, large, target.mul(2), large.slice([0, 3]).sum()], OutOfMemoryError);
      await device.sync();

      large.slice([1, 3]).fill(4);
      target.slice(0).fill(4);
      await expectSpoiled([large, target], OutOfMemoryError);
      large.fill(3);
      target.write([5, 6]);
      expect([await large.slice(-1).item(), await target.toArray()]).toEqual([3, [5, 6]]);
      await expectSpoiled([meanwhile], OutOfMemoryError);
    }),
  );

  test.each([8, LARGE])('stays with an upload of %i elements', (length) =>
    withDevice('borrowed', async (device) => {
      const relent = await refuseMemory(device, 0);
      const x = device.from(new Float32Array(length).fill(1));
      relent();
      await expect(device.sync()).rejects.toThrow(OutOfMemoryError);
      await device.sync();
      x.slice([0, 1]).write([2]);
      await expectSpoiled([x, x.slice([2, 4]).add(1)], OutOfMemoryError);
      x.write(new Float32Array(length).fill(7));
      expect(await x.slice(-1).item()).toBe(7);
    }),
  );

  test(
    'does not pass to the next buffer in the same memory',
    late(async (device) => {
      const x = device.ones([4]);
      kernelOf(device, 'array<f32>', 'w').launch([x], one);
      await expectSpoiled([x], CompileError);
      const { allocations } = device.stats();
      x.dispose();
      expect(await device.empty([4]).read()).toHaveLength(4);
      expect(device.stats().allocations).toBe(allocations);
    }),
  );

  test(
    "stays with what a user's kernel should have written, where that is bound as a copy too",
    late(async (device) => {
      const [x, y, unrelated] = [device.ones([4]), device.ones([4]), device.ones([1])];
      const kernel = kernelOf(device, 'array<f32>', 'w');
      kernel.launch([x], one);
      kernel.launch([y.slice([1, 3])], one);
      const sum = x.sum();
      expect(await unrelated.item()).toBe(1);
      await expect(device.sync()).rejects.toThrow(CompileError);
      await device.sync();
      await expectSpoiled([x, y, sum], CompileError);
      await device.sync();
    }),
  );

  test(
    'stays with the results of a generated kernel, and in a compiled call reaches only what is computed from them',
    late(async (device) => {
      const x = device.ones([4]);
      const before = x.add(1);
      refuseNextPipeline(device);
      const bad = [x.exp(), x.exp()];
      const [spoiled, sound] = device.compile((a, b) => [a.add(1), b.add(2)])(bad[0], x);
      expect([await before.toArray(), await sound.toArray()]).toEqual([Array(4).fill(2), Array(4).fill(3)]);
      await expectSpoiled([...bad, spoiled], CompileError);
      await device.sync();
    }),
  );

  test(
    'reaches prepare, though a launch asked for the pipeline first',
    late(async (device) => {
      const [x, kernel] = [device.ones([4]), kernelOf(device, 'array<f32>', 'w')];
      kernel.launch([x], one);
      const step = device.compile((y) => void kernel.launch([y], one));
      for (let i = 0; i < 2; i++) await expect(step.prepare(x)).rejects.toThrow(CompileError);
    }),
  );

  test(
    'loses the device if other work was dropped with it, for every pending read',
    late(async (device) => {
      const x = device.ones([4]);
      refuseNextPipeline(device);
      for (let i = 0; i < 20; i++) x.exp();
      const dropped = x.add(1).add(1);
      const reads = await Promise.allSettled([dropped.read(), dropped.read(), dropped.read()]);
      expect(reads.map(({ status }) => status)).toEqual(Array(3).fill('rejected'));
      await expect(x.read()).rejects.toThrow(DeviceLostError);
    }),
  );

  test(
    'that never comes leaves a cold loop in batches',
    late(async (device) => {
      const submit = vi.spyOn(Object.getPrototypeOf(device.gpuDevice.queue), 'submit');
      let x = device.zeros([1]);
      for (const _ of device.range(1000)) x = x.add(1).neg().abs();
      expect(await x.item()).toBe(1000);
      expect(submit.mock.calls.length).toBeLessThan(80);
    }),
  );

  test.each(KINDS)('stays with the arguments of a launch that is invalid, on a device that is %s', (kind) =>
    withDevice(kind, async (device) => {
      const [x, unrelated] = [device.ones([4]), device.ones([1])];
      const kernel = kernelOf(device, 'array<f32, 100>', '2');
      kernel.launch([x], one);
      expect(await unrelated.item()).toBe(1);
      await expectSpoiled([x, x.sum()], DeviceError);
      kernel.launch([x], one);
      await expect(device.sync()).rejects.toThrow(/too small/);
      expect(await unrelated.item()).toBe(1);
      await device.sync();
    }),
  );
});
