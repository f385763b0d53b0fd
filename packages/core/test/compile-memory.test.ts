// Whatever outlives a compiled call has memory of the right size, and nothing else holds any.
import { concat, customGrad, valueAndGrad } from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test.each([false, true])('a gradient may be the front of a larger cotangent, with frozen %s', async (frozen) => {
  const device = await openCpu();
  const [rest, weights] = [device.ones([60]), device.arange(124).cast('f32')];
  const gradient = (x) => {
    const [g] = valueAndGrad(() => concat([x, rest]).mul(weights).sum(), [x]).grads;
    return [g, g.slice([0, 2])];
  };
  const [whole, front] = device.compile(gradient, { frozen })(device.ones([64]));
  front.fill(-1);
  expect(await valuesOf(whole)).toEqual(Array.from({ length: 64 }, (_, i) => (i < 2 ? -1 : i)));
});

test("customGrad's backward function may keep its cotangent, in a call that throws too", async () => {
  const device = await openCpu();
  let seen;
  const watched = customGrad(
    (x) => ({ value: x.clone() }),
    (g) => [(seen = g.keep())],
  );
  const weights = device.from([3, 4, 5, 6, 7, 8]);
  const step = device.compile((x, fails) => {
    valueAndGrad(
      () =>
        concat([watched(x), x, x])
          .mul(weights)
          .sum(),
      [x],
    );
    if (fails) throw new RangeError('in the function');
  });
  step(device.ones([2]), false);
  expect(await valuesOf(seen)).toEqual([3, 4]);
  expect(() => step(device.ones([2]), true)).toThrow(RangeError);
  expect(await valuesOf(seen)).toEqual([3, 4]);
});

test('a result that the call had no memory for is said to have ended with the failure', async () => {
  const device = await openCpu({ memoryLimit: 1024 });
  const state = { w: device.ones([2]) };
  const step = device.compile((s) => void (s.w = s.w.broadcastTo([1024, 2]).add(1)));
  expect(() => step(state)).toThrow(/no room/);
  await expect(state.w.read()).rejects.toThrow(/failure of the compiled call/);
});

test("prepare leaves an array that is adopted and an array's holes, and traces what the call will", async () => {
  const device = await openCpu();
  const [data, ring] = [Float32Array.of(1, 2), new Array(4)];
  const step = device.compile((array, slots) => {
    using doubled = device.adopt(array).mul(2).keep();
    slots[0] = doubled.add(slots.length);
  });
  await step.prepare(data, ring);
  expect(ring).toStrictEqual(new Array(4));
  step(data, ring);
  expect([await valuesOf(ring[0]), step.traces]).toEqual([[6, 8], 1]);
});

test('the host data of frozen functions that were dropped is collected within the turn', async () => {
  const device = await openCpu({ memoryLimit: 2 ** 20 });
  const data = new Float32Array(2 ** 15).fill(1);
  const make = () => device.compile(() => device.from(data).sum(), { frozen: true });
  const kept = make();
  kept();
  for (let i = 0; i < 40; i++) device.scope(() => void make()());
  expect([await kept().item(), kept.traces]).toEqual([2 ** 15, 1]);
});
