import { inspect } from 'node:util';
import {
  concat,
  CustosError,
  DeviceUnavailableError,
  DTypeError,
  IndexError,
  map,
  openFirst,
  ShapeError,
  stack,
} from '@custos/core';
import { CPU, Stack } from '@custos/cpu';
import { CUDA } from '@custos/cuda';
import { OpenCL } from '@custos/opencl';
import { WGPU } from '@custos/wgpu';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test('each bad call names its cause, and changes nothing', async () => {
  const [device, other] = [await openCpu(), await openCpu()];
  const x = device.from([
    [1, 2, 3],
    [4, 5, 6],
  ]);
  const bytes = device.zeros([2], { dtype: 'u8' });
  const foreign = other.ones([3]);
  const { liveBytes } = device.stats();
  const calls = [
    [() => x.matmul(x), ShapeError, 'matmul: inner sizes differ: [2, 3] × [2, 3]'],
    [() => x.add(bytes), ShapeError, 'add: shapes do not broadcast: [2, 3] and [2]'],
    [() => x.add([1, 2, 3]), DTypeError, 'device.from'],
    [() => x.add(), DTypeError, 'undefined'],
    [() => x.add(foreign), CustosError, 'another device'],
    [() => x.sum(2), ShapeError, 'axis 2'],
    [() => x.sum([0, -2]), ShapeError, 'repeated'],
    [() => x.slice([0, 0]).max(), ShapeError, 'empty'],
    [() => x.slice(2), IndexError, 'index 2'],
    [() => x.slice([0, 1, 0]), IndexError, 'step'],
    [() => x.permute([0]), ShapeError, 'every axis'],
    [() => x.take([0.5], 0), DTypeError, 'integers'],
    [() => x.topK(4), ShapeError, 'k must'],
    [() => x.pad([1, 1, 1]), ShapeError, 'each axis'],
    [() => x.cast('float32'), DTypeError, 'float32'],
    [() => x.and(1), DTypeError, 'integers or bool'],
    [() => x.write([1, 2]), ShapeError, '2 values'],
    [() => x.slice(0).broadcastTo([2, 3]).fill(0), ShapeError, 'broadcast'],
    [() => bytes.add(300), DTypeError, 'cast'],
    [() => bytes.assign(x.slice(null, 0)), DTypeError, 'narrow'],
    [() => concat([x, x.T]), ShapeError, 'only along axis 0'],
    [() => stack([]), ShapeError, 'one buffer or more'],
    [() => map([x], (a) => a * 2), CustosError, 'no JS number'],
    [() => device.from([[1, 2], [3]]), ShapeError, 'ragged'],
    [() => device.from([1, [2]]), ShapeError, 'depth'],
    [() => device.from(['1']), DTypeError, 'string'],
    [() => device.from([256], { dtype: 'u8' }), DTypeError, '256'],
    [() => device.zeros(3), ShapeError, 'array'],
    [() => device.zeros([1.5]), ShapeError, 'whole'],
    [() => device.zeros([2], 'i32'), CustosError, 'options'],
    [() => device.zeros([2], { memory: 'managed' }), CustosError, 'no memory of kind managed'],
    [() => device.arange(0, 1, 0.25), DTypeError, "dtype: 'f32'"],
    [() => device.range(1.5), CustosError, 'whole'],
    [() => device.kernel('', { name: 'k' }), CustosError, 'kernelLanguage'],
  ];
  for (const [call, kind, text] of calls) {
    expect(call).toThrow(kind);
    expect(call).toThrow(text);
  }
  expect([await valuesOf(x), device.stats().liveBytes]).toEqual([[1, 2, 3, 4, 5, 6], liveBytes]);
});

test('host values are rounded once', async () => {
  const device = await openCpu();
  expect(await device.from([2n ** 60n + 2n ** 36n + 1n], { dtype: 'f32' }).item()).toBe(2 ** 60 + 2 ** 37);
  const justOverATie = 1 + 2 ** -11 + 2 ** -40;
  expect(await device.from([justOverATie], { dtype: 'f16' }).item()).toBe(1 + 2 ** -10);
  expect(await device.from([justOverATie], { dtype: 'f64' }).cast('f16').item()).toBe(1 + 2 ** -10);
});

test('a buffer prints its dtype, shape, device and values', async () => {
  const device = await openCpu();
  const x = device.from([
    [0.1, 2],
    [3, 4],
  ]).T;
  expect(inspect(x)).toBe(`DeviceBuffer<f32, [2, 2]> on cpu (${device.info.name})\n[[0.1, 3],\n [2, 4]]`);
  expect(inspect(device.arange(1000))).toContain('[0, 1, 2, …, 997, 998, 999]');
  x.dispose();
  expect(inspect(x)).toMatch(/stale$/);
});

test('openFirst passes over what fails or only emulates, unless it is forced', async () => {
  const failing = (backend, devices) => ({
    backend,
    list: async () => devices,
    open: vi.fn(() => Promise.reject(new DeviceUnavailableError(`no ${backend}`))),
  });
  const [absent, emulated] = [failing('absent', []), failing('emulated', [{ software: true }])];
  vi.stubEnv('CUSTOS_DEVICE', '');
  onTestFinished(() => vi.unstubAllEnvs());
  (await openFirst([absent, emulated, CPU])).dispose();
  expect(emulated.open).not.toHaveBeenCalled();
  await expect(openFirst([emulated, absent])).rejects.toThrow(/absent: no absent\n- emulated: no emulated/);
  vi.stubEnv('CUSTOS_DEVICE', 'absent');
  await expect(openFirst([CPU, absent])).rejects.toThrow('no absent');
  await expect(openFirst([CPU])).rejects.toThrow(/CUSTOS_DEVICE=absent.*cpu/);
});

test('a bare value in the place of the options is refused, and not ignored', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  for (const call of [
    () => x.sum(0, true),
    () => x.sort(0, true),
    () => x.argsort(0, true),
    () => x.gelu('tanh'),
    () => x.pad([[1, 1]], 5),
    () => device.arange(2).oneHot(2, 'i32'),
    () => device.rng(1).normal([2], 'f64'),
    () => device.from([1, 2, 3, 4], [2, 2]),
    () => device.adopt(new Float32Array(4), [2, 2]),
    () => device.retrieve([2], 'i32'),
  ]) {
    expect(call).toThrow(/the options are an object/);
  }
  expect(await valuesOf(x.sum(0, null))).toEqual([3]);
});

test('a missing argument or an enormous sequence is a CustosError', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  expect(() => map([x])).toThrow(CustosError);
  expect(() => device.getExistingBuf()).toThrow(CustosError);
  expect(() => device.linspace(0, 1, 1e15)).toThrow(CustosError);
  await expect(x.withHostView()).rejects.toThrow(CustosError);
});

test.each([CPU, Stack, CUDA, OpenCL, WGPU])('$backend: a bare index does not open device 0', async (Class) => {
  await expect(Class.open(1)).rejects.toThrow(/\.open: the options are an object/);
});

test('openFirst refuses anything but an array of device classes', async () => {
  for (const candidates of [undefined, CPU, ['cpu'], [undefined, CPU]]) {
    await expect(openFirst(candidates)).rejects.toThrow(/needs an array of device classes/);
  }
  await expect(openFirst([CPU], 1)).rejects.toThrow(/^openFirst: the options are an object/);
});
