import { customGrad, CustosError, hessian, map, stack, valueAndGrad, vjp, vmap } from '@custos/core';
import { expect, test } from 'vitest';
import { expectClose, openCpu, valuesOf } from './support/cpu.js';

const gradientOf = (fn, x) => valuesOf(valueAndGrad(fn, [x]).grads[0]);

test('the tape keeps what is disposed of, ended or overwritten after its use', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  const factor = device.from([3, 4]);
  const fn = () => {
    let y = x.mul(factor);
    factor.fill(100);
    for (const i of device.range(4)) y = device.scope(() => y.mul(device.full([2], i + 1)));
    factor.dispose();
    return y.sum();
  };
  expect(await gradientOf(fn, x)).toEqual([72, 96]);
});

test('the tape is released on return, and after an exception', async () => {
  const device = await openCpu();
  const x = device.ones([100]);
  device.scope(() => void valueAndGrad(() => x.exp().mul(x).sum(), { x }));
  expect(() => device.scope(() => valueAndGrad(() => x.exp().mul(x), [x]))).toThrow(/one value/);
  device.trim();
  expect(device.stats().reservedBytes).toBeLessThan(2 * 400);
});

test('whatever would lose a gradient is an error', async () => {
  const device = await openCpu();
  const x = device.ones([2, 2]);
  const [earlierView, scratch] = [x.T, device.zeros([2, 2])];
  const closesOver = customGrad(
    (a) => ({ value: a.mul(x) }),
    (g) => [g],
  );
  const losses = [
    () => earlierView.sum(),
    () => scratch.assign(x.mul(2)).sum(),
    () => x.mul(2).fill(1).sum(),
    () => x.detach().fill(1).sum(),
    () => x.bitcast('i32').bitcast('f32').sum(),
    () => device.getExistingBuf(x.ident).sum(),
    () => closesOver(scratch).sum(),
  ];
  for (const loss of losses) expect(() => valueAndGrad(loss, [x])).toThrow(CustosError);
  expect(await valuesOf(x)).toEqual([1, 1, 1, 1]);
});

test('a detached view is a constant, unless it is the input', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  const frozen = x.detach();
  const earlierView = frozen.flip(0);
  expect(await gradientOf(() => x.mul(earlierView).sum(), x)).toEqual([2, 1]);
  expect(await gradientOf(() => frozen.pow(2).sum(), frozen)).toEqual([2, 4]);
  expect(() => valueAndGrad(() => earlierView.sum(), [frozen])).toThrow(/shares memory/);
});

test('parts of one buffer can be an input and a constant', async () => {
  const device = await openCpu();
  const [w, data] = device.from([1, 2, 3, 4]).split(2);
  expect(await gradientOf(() => w.mul(data).sum(), w)).toEqual([3, 4]);
});

test('gradients have the dtype and form of the inputs, and never alias the cotangent', async () => {
  const device = await openCpu();
  const layer = { weights: [device.ones([2], { dtype: 'f16' })], bias: device.ones([2], { dtype: 'f64' }) };
  const cotangent = device.from([5, 6], { dtype: 'f64' });
  const { grads } = vjp(() => layer.weights[0].add(layer.bias), layer, cotangent);
  cotangent.clear();
  expect([grads.weights[0].dtype, await valuesOf(grads.weights[0]), await valuesOf(grads.bias)]).toEqual([
    'f16',
    [5, 6],
    [5, 6],
  ]);
});

test('a map too large for one kernel has the same value and gradient', async () => {
  const device = await openCpu();
  const x = device.from([1, 2], { dtype: 'f64' });
  const long = () => map([x], (a) => Array.from({ length: 700 }).reduce((sum, _, i) => sum.add(a.mul(i)), a)).sum();
  const { value, grads } = valueAndGrad(long, [x]);
  const slope = 1 + (700 * 699) / 2;
  expect([await value.item(), await valuesOf(grads[0])]).toEqual([3 * slope, [slope, slope]]);
});

test('the gradient of logSumExp adds up to 1, however large the values', async () => {
  const device = await openCpu();
  for (const [dtype, value] of [
    ['f32', 1e8],
    ['f32', -1e9],
    ['f16', 4096],
    ['bf16', 1000],
  ]) {
    const x = device.full([4], value, { dtype });
    for (const share of await gradientOf(() => x.logSumExp(), x)) expect(share).toBeCloseTo(0.25, 6);
  }
});

test('a customGrad whose buffers are not its direct inputs is refused, and not bypassed', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  const nested = customGrad(
    ([first]) => ({ value: first.round() }),
    (g) => [g],
  );
  expect(() => valueAndGrad(() => nested([x]).sum(), [x])).toThrow(/not among its inputs/);
});

test('the tape holds only what its rules read', async () => {
  const device = await openCpu();
  const x = device.ones([2 ** 18]);
  const fn = () => {
    let y = x;
    for (const i of device.range(40)) y = i % 2 ? y.add(x) : y.mul(2).neg();
    return y.sum();
  };
  valueAndGrad(fn, [x]);
  expect(device.stats().peakBytes).toBeLessThan(9 * 2 ** 20);
});

test.each([
  ['split', (x) => x.split(x.shape[0])],
  [
    'slices of fresh views',
    (x) => Array.from({ length: x.shape[0] }, (_, i) => x.T.reshape([-1, x.shape[0]]).slice(null, i)),
  ],
  ['take', (x) => Array.from({ length: x.shape[0] }, (_, i) => x.take([i], 0))],
  ['takeAlongAxis', (x) => Array.from({ length: x.shape[0] }, (_, i) => x.takeAlongAxis([[i]], 0))],
])('the gradient of rows from %s moves bytes in proportion to them', async (_, rowsOf) => {
  const device = await openCpu();
  const x = device.rng(1).normal([128, 64]);
  let grads;
  const profile = await device.profile(() => {
    grads = valueAndGrad(() => stack(rowsOf(x).map((row) => row.pow(2))).sum(), [x]).grads[0].keep();
  });
  await expectClose(grads, x.mul(2));
  const backward = profile.kernels.filter(({ name }) => /gradient/.test(name));
  expect(backward.reduce((bytes, kernel) => bytes + kernel.bytes, 0)).toBeLessThan(20 * 4 * x.size);
});

test('aux comes back, and an outer tape follows it', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  const inner = () => valueAndGrad(() => ({ value: x.sum(), aux: { cubes: x.pow(3), name: 'x' } }), [x]);
  expect(inner().aux.name).toBe('x');
  expect(await gradientOf(() => inner().aux.cubes.sum(), x)).toEqual([3, 12]);
});

test.each([
  ['its input', (a) => ({ value: a.exp(), saved: a }), (g, a) => [g.mul(a.exp())]],
  ['its value', (a) => ((value) => ({ value, saved: value }))(a.exp()), (g, value) => [g.mul(value)]],
  [
    'what it computed',
    (a) => ({ value: a.exp(), saved: [a.mul(0.5).exp(), a.flip().flip()] }),
    (g, [root, a]) => [g.mul(root).mul(a.div(2).exp())],
  ],
])('a customGrad that saves %s has second derivatives, under vmap too', async (_, forward, backward) => {
  const device = await openCpu();
  const x = device.from(
    [
      [0.5, -1],
      [0, 2],
    ],
    { dtype: 'f64' },
  );
  const own = customGrad(forward, backward);
  const second = (exp) => hessian(() => exp(x).pow(2).sum(), x);
  await expectClose([second(own), second(vmap(own))], [second((a) => a.exp()), second((a) => a.exp())]);
});
