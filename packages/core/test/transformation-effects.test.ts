import { checkpoint, cond, customGrad, scan, tree, valueAndGrad, vjp, vmap, whileLoop } from '@custos/core';
import { describe, expect, test } from 'vitest';
import { allValuesOf, expectClose, FORMS, openCpu, valuesOf } from './support/cpu.js';

const inPlace = (backward) => customGrad((x) => ({ value: x.clone(), saved: x }), backward);

describe.each(FORMS)('%s', (_, run) => {
  test('a scan whose results have no share in the value still refuses what the tape cannot follow', async () => {
    const device = await openCpu();
    const [w, xs, out] = [device.from([2]), device.ones([3, 1]), device.zeros([1])];
    const losses = [
      () => (scan((_, x) => (out.assign(x.mul(w)), [null, null]), null, xs), out.sum()),
      () => (scan((c) => (out.assign(c), [w, null]), device.zeros([1]), xs), out.sum()),
      () =>
        scan((_, x) => [null, x.mul(w).bitcast('i32')], null, xs)[1]
          .bitcast('f32')
          .sum(),
    ];
    for (const loss of losses) expect(run(device, () => valueAndGrad(loss, [w]))).toThrow(/the tape cannot follow/);
  });

  test("the writes of customGrad's backward reach no other cotangent, and nothing that the tape holds", async () => {
    const device = await openCpu();
    const [x, cotangent] = [device.zeros([2]), device.ones([2])];
    const doubling = inPlace((g) => [g.assign(g.mul(2))]);
    const spoiling = inPlace((g, saved) => (saved.assign(7), [g]));
    const found = run(device, () => [
      vjp(() => x.neg().neg().add(doubling(x)), [x], cotangent).grads,
      valueAndGrad(() => spoiling(x.exp()).sum(), [x]).grads,
      valueAndGrad(
        checkpoint(() => spoiling(x.exp()).sum()),
        [x],
      ).grads,
    ])();
    expect(await allValuesOf([found, [cotangent]])).toEqual([3, 3, 1, 1, 1, 1, 1, 1]);
  });

  test("each lane's gradient sees the numbers that the lane drew", async () => {
    const device = await openCpu();
    const [rng, ones] = [device.rng(1), device.ones([3])];
    const noisy = (h, from = rng) => h.mul(from.uniform([]));
    const redrawing = customGrad(
      (h) => ({ saved: tree.map((words) => words.clone(), rng), value: noisy(h) }),
      (g, saved) => [noisy(g, saved)],
    );
    const chosen = (h) =>
      cond(
        h.gt(0),
        () => rng,
        () => rng,
      );
    const looped = (h) => scan((c) => [noisy(c), null], h, null, { length: 2 })[0];
    for (const linear of [looped, checkpoint(looped), redrawing, (h) => noisy(h, chosen(h))]) {
      const inner = (h) => valueAndGrad(() => linear(h), [h]);
      const outer = () => vjp(() => vmap(linear)(ones), [ones], ones);
      for (const { value, grads } of run(device, () => [
        vmap(inner)(ones),
        vmap(vmap(inner))(device.ones([2, 2])),
        outer(),
      ])()) {
        await expectClose(grads[0], value, 6);
        expect(new Set(await valuesOf(value)).size).toBe(value.size);
      }
    }
  });

  test('a view that is first made in a branch not taken has its gradient elsewhere', async () => {
    const device = await openCpu();
    const w = device.ones([1, 2]);
    const loss = () => {
      let cached;
      const transposed = () => (cached ??= w.T);
      return cond(
        device.from(false),
        () => transposed().neg().sqrt(),
        () => transposed().mul(2),
      )
        .add(transposed())
        .sum();
    };
    expect(await allValuesOf(run(device, () => valueAndGrad(loss, [w]).grads)())).toEqual([3, 3]);
  });

  test("customGrad's backward may return the same scratch buffer at each call", async () => {
    const device = await openCpu();
    const [x, scratch] = [device.ones([2]), device.zeros([])];
    const f = inPlace((g) => [scratch.assign(g)]);
    const loss = () =>
      f(x.slice(0))
        .mul(3)
        .add(f(x.slice(1)).mul(5));
    expect(await allValuesOf(run(device, () => valueAndGrad(loss, [x]).grads)())).toEqual([3, 5]);
  });

  test('a lane is a value of its own, apart from the buffer that it was taken from', async () => {
    const device = await openCpu();
    const points = device.from([1, 2, 4]);
    const slope = (fn, x) => valueAndGrad(fn, [x]).grads[0];
    const found = run(device, () => [
      vmap((x) => slope(() => x.sub(points).pow(2).sum(), x))(points),
      vmap((x) => vmap((y) => slope(() => x.mul(y), x))(points).sum())(points),
      vmap((x) => slope(() => x.mul(points.sum()), points).sum())(points),
    ])();
    expect(await allValuesOf(found)).toEqual([-8, -2, 10, 7, 7, 7, 3, 6, 12]);
  });

  test('a write to one row of a mapped buffer does not change what the tape holds of its lanes', async () => {
    const device = await openCpu();
    const [w, rows] = [device.ones([]), device.from([1, 2])];
    const loss = (x) => [x.mul(w), rows.slice(1).assign(9)][0];
    const found = run(device, () => vmap((x) => valueAndGrad(() => loss(x), [w]).grads[0])(rows))();
    expect(await valuesOf(found)).toEqual([1, 2]);
  });

  test('an Rng in the carry draws as one that is closed over does', async () => {
    const device = await openCpu();
    const [carried, closed] = [device.rng(1), device.rng(1)];
    const gradients = (loop) => vmap((w) => valueAndGrad(() => loop(w), [w]))(device.from([1, 2]));
    const noisy = (h, rng) => h.mul(rng.normal([])).sin();
    const [found, expected] = run(device, () => [
      gradients((w) => scan(([h, rng]) => [[noisy(h, rng), rng], null], [w, carried], null, { length: 3 })[0][0]),
      gradients((w) => scan((h) => [noisy(h, closed), null], w, null, { length: 3 })[0]),
    ])();
    expect(await allValuesOf([found, carried])).toEqual(await allValuesOf([expected, closed]));
    expect(() => scan(() => [device.rng(2), null], carried, null, { length: 2 })).toThrow(/return the one that/);
  });
});

test("an Rng in whileLoop's state advances as in a plain loop", async () => {
  const device = await openCpu();
  const [rng, plain] = [device.rng(1), device.rng(1)];
  let [x, count] = [device.from(0), 0];
  const { state, steps } = await whileLoop(
    ({ x }) => x.lt(3),
    ({ x, rng }) => ({ x: x.add(rng.uniform([])), rng }),
    { x, rng },
  );
  for (; await x.lt(3).item(); count++) x = x.add(plain.uniform([]));
  expect([steps, await state.x.item()]).toEqual([count, await x.item()]);
  expect(steps % 4).not.toBe(0);
  expect(await valuesOf(rng.state)).toEqual(await valuesOf(plain.state));
  expect(state.rng.state).toBe(rng.state);
});

test('a step of an eager scan holds only the values that it still needs', async () => {
  const device = await openCpu();
  const x = device.ones([2 ** 16]);
  const deep = (h) => Array.from({ length: 40 }).reduce((value) => value.sin(), h);
  scan((h) => [deep(h), null], x, null, { length: 2 });
  expect(device.stats().peakBytes).toBeLessThan(6 * 4 * x.size);
});
