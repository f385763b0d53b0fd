import { valueAndGrad } from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test.each([false, true])('gelu has a slope far from 0 (approximate: %s)', async (approximate) => {
  const device = await openCpu();
  for (const dtype of ['f32', 'f64']) {
    const x = device.from([-Infinity, -1e30, -64, 64, 1e30, Infinity, NaN], { dtype });
    const { grads } = valueAndGrad(() => x.gelu({ approximate }).sum(), [x]);
    expect((await valuesOf(grads[0])).map(Math.abs)).toEqual([0, 0, 0, 1, 1, 1, NaN]);
  }
});

test.each([1e-25, 1, 1e25])('atan2 has slopes at a scale of %s', async (scale) => {
  const device = await openCpu();
  const [y, x] = [device.from([3, 0, -2]).mul(scale), device.from([4, 2, 0]).mul(scale)];
  const { grads } = valueAndGrad(() => y.atan2(x).sum(), [y, x]);
  const near = (values) => values.map((value) => expect.closeTo(value, 6));
  expect(await valuesOf(grads[0].mul(scale))).toEqual(near([4 / 25, 1 / 2, 0]));
  expect(await valuesOf(grads[1].mul(scale))).toEqual(near([-3 / 25, 0, 1 / 2]));
});
