import { customGrad, CustosError, map, valueAndGrad, vjp } from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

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
