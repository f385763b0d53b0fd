import { concat, valueAndGrad } from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test('null axes, vectors and short forms give what NumPy 2 gives', async () => {
  const device = await openCpu();
  const x = device.arange(6).reshape([2, 3]);
  const v = device.arange(1, 4);
  for (const [call, fromNumPy] of [
    [() => concat([x, x.T], null), '[0, 1, 2, 3, 4, 5, 0, 3, 1, 4, 2, 5]'],
    [() => v.tril(), '[[1, 0, 0], [1, 2, 0], [1, 2, 3]]'],
    [() => v.triu(1), '[[0, 2, 3], [0, 0, 3], [0, 0, 0]]'],
    [() => x.roll(1, null), '[[5, 0, 1], [2, 3, 4]]'],
    [() => x.take([4, 1], null), '[4, 1]'],
    [() => x.takeAlongAxis([5, 0], null), '[5, 0]'],
    [() => x.reshape([1, 2, 1, 3]).squeeze(null), '[[0, 1, 2], [3, 4, 5]]'],
    [() => v.unsqueeze([-1, 0]), '[[[1], [2], [3]]]'],
    [() => x.permute(), '[[0, 3], [1, 4], [2, 5]]'],
    [() => v.pad(1), '[0, 1, 2, 3, 0]'],
    [() => x.pad([1, 0]), '[[0, 0, 0, 0], [0, 0, 1, 2], [0, 3, 4, 5]]'],
    [() => x.pad([[0, 1]]), '[[0, 1, 2, 0], [3, 4, 5, 0], [0, 0, 0, 0]]'],
    [() => x.pad([[1], [0]]), '[[0, 0, 0], [0, 1, 2], [3, 4, 5], [0, 0, 0]]'],
    [() => v.clip(null, null), '[1, 2, 3]'],
  ]) {
    using compiled = device.compile(call);
    for (const run of [call, compiled]) expect(await run().toArray(), String(call)).toEqual(JSON.parse(fromNumPy));
  }
  expect(() => x.put([0], 1, null)).toThrow('name the axis');
});

test('gradients pass through them', async () => {
  const v = (await openCpu()).from([1, 2, 3]);
  const { grads } = valueAndGrad(() => concat([v.tril(), v.clip(null, null)], null).sum(), [v]);
  expect(await valuesOf(grads[0])).toEqual([4, 3, 2]);
});
