import { CustosError, ShapeError, StaleBufferError } from '@custos/core';
import { CPU, Stack } from '@custos/cpu';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { CLPtr, OpenCL } from '../dist/index.js';
import { withDevice, withUnifiedMemory } from './support.js';

const valuesOf = async (buffer) => [...(await buffer.read())];

withUnifiedMemory('unified memory', () => {
  let device;
  beforeAll(async () => void (device = await OpenCL.open()));
  afterAll(() => device.dispose());

  test("a pointer's host view waits for the device, and is the buffer itself", async () => {
    const x = device.from([1, 2, 3]).add(1);
    expect(x.ptr).toBeInstanceOf(CLPtr);
    const loan = x.ptr.hostView(4, 8);
    const view = new Float32Array(loan.buffer, loan.byteOffset, 2);
    expect([...view]).toEqual([3, 4]);
    view[0] = 30;
    loan.end();
    expect(view).toHaveLength(0);
    expect(await valuesOf(x.add(1))).toEqual([3, 31, 5]);
  });

  test('adopt detaches the array and allocates nothing', async () => {
    const array = Float32Array.of(1, 2, 3);
    const before = device.stats().allocations;
    const x = device.adopt(array);
    expect([array.length, device.stats().allocations]).toEqual([0, before]);
    const sum = x.add(1);
    x.dispose();
    globalThis.gc();
    expect(await valuesOf(sum)).toEqual([2, 3, 4]);
  });

  test('disposing of the device detaches a view that is still lent', async () => {
    const other = await OpenCL.open();
    const length = await other.from([1, 2, 3]).withHostView((view) => (other.dispose(), view.length));
    expect(length).toBe(0);
  });

  describe.each([CPU, Stack])('a wrapped buffer of $backend', (Host) => {
    let host;
    beforeAll(async () => void (host = await Host.open()));
    afterAll(() => host.dispose());

    test('is the same memory, on which the devices take turns in program order', async () => {
      const x = host.from([1, 2, 3, 4, 5]);
      const { allocations, liveBytes } = device.stats();
      const wrapped = device.wrap(x.slice([1, 4]));
      expect(device.stats()).toMatchObject({ allocations, liveBytes });
      const before = wrapped.add(1);
      x.assign(x.mul(10));
      wrapped.assign(wrapped.add(1));
      const seen = x.clone();
      const pending = wrapped.read();
      x.clear();
      expect(await valuesOf(before)).toEqual([3, 4, 5]);
      expect(await valuesOf(seen)).toEqual([10, 21, 31, 41, 50]);
      expect([...(await pending)]).toEqual([21, 31, 41]);
    });

    test('overlaps another wrapper of the same memory', async () => {
      const x = host.from(Float32Array.from({ length: 300 }, (_, i) => i));
      device.wrap(x).assign(device.wrap(x).flip(0));
      expect(await valuesOf(x)).toEqual(Array.from({ length: 300 }, (_, i) => 299 - i));
    });

    test('works in a compiled function', async () => {
      const x = host.from([1, 2, 3]);
      using twice = device.compile((a) => a.assign(a.add(a.sum())));
      twice(device.wrap(x));
      twice(device.wrap(x));
      expect(await valuesOf(x)).toEqual([31, 32, 33]);
    });

    test('is stale once its owner or that device has ended, and its own end frees nothing', async () => {
      const x = host.from([1, 2, 3]);
      device.wrap(x).dispose();
      const wrapped = device.wrap(x);
      expect(await valuesOf(wrapped)).toEqual([1, 2, 3]);
      x.dispose();
      expect(() => wrapped.add(1)).toThrow(StaleBufferError);
      expect(() => device.wrap(x)).toThrow(StaleBufferError);
      const other = await Host.open();
      const orphan = device.wrap(other.from([1]));
      other.dispose();
      expect(() => orphan.add(1)).toThrow(CustosError);
    });

    test('is not usable while its owner is lent', async () => {
      const x = host.from([1, 2, 3]);
      const wrapped = device.wrap(x);
      await x.withHostView(() => expect(() => wrapped.add(1)).toThrow(/lent/));
      expect(await valuesOf(wrapped)).toEqual([1, 2, 3]);
    });

    test('must be contiguous, and may be empty', async () => {
      expect(() => device.wrap(host.zeros([2, 3]).T)).toThrow(ShapeError);
      expect(device.wrap(host.zeros([0, 3])).shape).toEqual([0, 3]);
    });
  });

  test('wrap takes only buffers of a CPU', () => {
    expect(() => device.wrap(device.from([1]))).toThrow(/CPU device, not of opencl/);
    expect(() => device.wrap(Float32Array.of(1))).toThrow(/adopt/);
  });
});

withDevice('CUSTOS_USE_UNIFIED=false', () => {
  test('leaves no host view, and makes adopt copy', async () => {
    vi.stubEnv('CUSTOS_USE_UNIFIED', 'false');
    onTestFinished(() => vi.unstubAllEnvs());
    using device = await OpenCL.open();
    using cpu = await CPU.open();
    const array = Float32Array.of(1, 2, 3);
    const x = device.adopt(array);
    expect([device.info.unifiedMemory, x.ptr.hostView, array.length]).toEqual([false, null, 3]);
    await expect(x.withHostView(() => 0)).rejects.toThrow(CustosError);
    expect(() => device.wrap(cpu.from([1]))).toThrow(/no unified memory/);
  });
});
