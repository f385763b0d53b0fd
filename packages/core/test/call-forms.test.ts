import { concat, CustosError, map, openFirst, stack, valueAndGrad, where } from '@custos/core';
import { CPU, Stack } from '@custos/cpu';
import { CUDA } from '@custos/cuda';
import { OpenCL } from '@custos/opencl';
import { WGPU } from '@custos/wgpu';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test('an unknown option is refused, with the nearest one', async () => {
  const device = await openCpu();
  const x = device.ones([2, 2]);
  const rng = device.rng(1);
  for (const [call, text] of [
    [() => x.sum(1, { keepdims: true }), 'Did you mean keepDims?'],
    [() => x.std(0, { dof: 1 }), 'Did you mean ddof?'],
    [() => x.max(null, { axis: 1 }), 'An axis is an argument'],
    [() => x.sum({ axis: 1 }), 'an axis is a number, not an object with the key "axis"'],
    [() => x.max(x), 'an axis is a number, not an instance of DeviceBuffer'],
    [() => x.sort(0, { decending: true }), 'Did you mean descending?'],
    [() => x.argsort(0, { kind: 'stable' }), 'no option "kind"'],
    [() => x.gelu({ approx: true }), 'approximate'],
    [() => x.slice(0).pad([[1, 1]], { fill: 1 }), 'no option "fill"'],
    [() => device.eye(3, { k: 1 }), 'no option "k". The options are'],
    [() => device.linspace(0, 1, 4, { retstep: true }), 'no option "retstep"'],
    [() => device.zeros([1], { dType: 'f64' }), 'Did you mean dtype?'],
    [() => device.from([1], { shapes: [1] }), 'Did you mean shape?'],
    [() => device.arange(4, { step: 2 }), 'no option "step"'],
    [() => device.arange(2).oneHot(2, { axis: 0 }), 'no option "axis"'],
    [() => rng.normal([2], { std: 2 }), 'no option "std"'],
    [() => rng.uniform([2], { low: 2 }), 'no option "low"'],
    [() => x.sum(0, new Map([['keepDims', true]])), 'the options are an object'],
  ]) {
    expect(call).toThrow(CustosError);
    expect(call).toThrow(text);
  }
});

test('one object of options serves a whole family of calls', async () => {
  const device = await openCpu({ url: 'ws://localhost', device: undefined, unset: undefined });
  const made = { dtype: 'f64', shape: [2] };
  const reduced = { keepDims: true, ddof: 1 };
  const x = device
    .from([1, 3], made)
    .add(device.zeros([2], made))
    .add(device.rng(1).uniform([2], made).mul(0));
  expect([await valuesOf(x.mean(0, reduced)), await valuesOf(x.variance(0, reduced))]).toEqual([[2], [2]]);
});

test('an extra argument is refused, unless it is undefined', async () => {
  const device = await openCpu();
  const x = device.from([1.25, 2]);
  for (const call of [
    () => x.round(2),
    () => x.log(10),
    () => x.add(x, x),
    () => x.pow(2, 5),
    () => x.clip(0, 1, x),
    () => x.reshape([2], 'F'),
    () => x.softmax(0, 2),
    () => x.topK(1, 0, false),
    () => x.matmul(x, {}, true),
    () => x.fill(0, 1),
    () => x.write([1, 2], 1),
    () => x.item(0),
    () => map([x], (a) => a.round(2)),
    () => concat([x, x], 0, 'f64'),
    () => stack([x, x], 0, x),
    () => where(x, x, x, x),
    () => valueAndGrad(() => x.sum(), [x], { hasAux: true }),
    () => device.zeros([2], {}, 1),
    () => device.arange(0, 4, 1, 'f32'),
    () => device.rng(1).permutation(3, 2),
  ]) {
    expect(call).toThrow(/takes .*, and was given more/);
  }
  expect(await valuesOf(x.round(undefined).sum(0, {}, undefined))).toEqual([3]);
});

test.each([CPU, Stack, CUDA, OpenCL, WGPU])('$backend: open refuses an unknown option', async (Class) => {
  await expect(Class.open({ memorylimit: 1 })).rejects.toThrow('Did you mean memoryLimit?');
});

test("openFirst keeps a backend's own options from the others", async () => {
  vi.stubEnv('CUSTOS_DEVICE', '');
  onTestFinished(() => vi.unstubAllEnvs());
  const open = vi.fn(() => Promise.reject(new Error('absent')));
  const Mine = { backend: 'mine', ownOptions: ['lanes'], list: async () => [], open };
  (await openFirst([Mine, CPU], { lanes: 4, threads: 1 })).dispose();
  expect(open).toHaveBeenCalledWith({ lanes: 4, threads: 1 });
  await expect(openFirst([Mine, CPU], { lane: 4 })).rejects.toThrow(/^openFirst: .*Did you mean lanes/);
});

test('a buffer that is used as a JS number or array says how to get its values', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  const total = x.sum();
  for (const misuse of [
    () => 0 + total,
    // eslint-disable-next-line eqeqeq -- the misuse under test
    () => total == 3,
    () => total > 0,
    () => Math.max(total, 0),
    () => x[0],
    () => (x[1000] = 5),
    () => x[-1],
    () => x.length,
    () => new Float32Array(x),
    () => new Float32Array(2).set(x),
    () => Array.from(x),
    () => [...x],
    () => JSON.stringify({ x }),
  ]) {
    expect(misuse).toThrow(CustosError);
    expect(misuse).toThrow(/await x\.(item|read)\(\)/);
  }
  expect(() => device.from([total, total])).toThrow('stack');
  expect(() => x.sum(0, x)).toThrow(CustosError);
  expect(`${x}`).toContain('[1, 2]');
  x.label = 'mine';
  expect([x.label, x.missing, x instanceof Object, await Promise.resolve(x).then(valuesOf)]).toEqual([
    'mine',
    undefined,
    true,
    [1, 2],
  ]);
});
