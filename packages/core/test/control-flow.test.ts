import { cond, hessian, IndexError, jacobian, scan, stack, valueAndGrad, vmap, whileLoop } from '@custos/core';
import { describe, expect, test } from 'vitest';
import { allValuesOf, expectClose, FORMS, openCpu, valuesOf } from './support/cpu.js';

const f64 = { dtype: 'f64' };

function plainScan(fn, init, xs, { reverse = false } = {}) {
  const ys = [];
  let carry = init;
  for (let step = 0; step < xs.shape[0]; step++) {
    const row = reverse ? xs.shape[0] - 1 - step : step;
    [carry, ys[row]] = fn(carry, xs.slice(row));
  }
  return [carry, stack(ys)];
}

describe.each(FORMS)('%s', (_, run) => {
  test.each([false, true])('a scan and its gradients are those of a plain loop (reverse: %s)', async (reverse) => {
    const device = await openCpu();
    const inputs = [[3], [5, 3], [3, 3]].map((shape) => device.rng(shape.length).normal(shape, f64));
    const lossBy = (loop) => (h, xs, w) => {
      const step = ({ a, b, count }, x) => [
        { a: b, b: w.T.matmul(a).add(x).tanh(), count: count.add(1) },
        a.mul(count),
      ];
      const loss = () => {
        const [{ b }, ys] = loop(step, { a: h, b: h.sin(), count: device.zeros([], { dtype: 'i32' }) }, xs, {
          reverse,
        });
        return b.sum().add(ys.pow(2).sum());
      };
      return [valueAndGrad(loss, [h, xs, w]), hessian(loss, w)];
    };
    await expectClose(run(device, lossBy(scan))(...inputs), lossBy(plainScan)(...inputs));
  });

  test("a scan's draws and writes happen once, and its derivatives see what each step saw", async () => {
    const device = await openCpu();
    const [xs, w] = [device.rng(1).normal([4, 2], f64), device.from([0.5, 2], f64)];
    const by = (loop) => (rng, seen) => {
      const step = (carry, x) => {
        seen.assign(seen.add(device.from([1, 2], f64)));
        return [
          carry
            .mul(rng.uniform([2], f64))
            .add(x.mul(seen))
            .mul(w),
          carry,
        ];
      };
      return [jacobian(() => loop(step, w, xs)[0], w), rng.state, seen];
    };
    const fresh = () => [device.rng(7), device.zeros([2], f64)];
    await expectClose(run(device, by(scan))(...fresh()), by(plainScan)(...fresh()));
  });

  test('a scan of no steps gives its carry, and one without xs takes a length', async () => {
    const device = await openCpu();
    const x = device.from([1, 2]);
    const doubling = (length) => run(device, () => scan((c) => [c.mul(2), c], x, null, { length }))();
    expect(doubling(0)[1].shape).toEqual([0, 2]);
    expect(await allValuesOf(doubling(0))).toEqual([1, 2]);
    expect(await allValuesOf(doubling(2))).toEqual([4, 8, 1, 2, 2, 4]);
  });

  test('under vmap, a carry that no lane reaches stays shared', async () => {
    const device = await openCpu();
    const log = device.zeros([3], { dtype: 'i32' });
    const step = ([i, total], x) => [[log.put(i, i.add(1)).max(), total.add(x)], null];
    const totals = vmap((xs) => scan(step, [device.zeros([], { dtype: 'i32' }), device.zeros([])], xs)[0][1]);
    const lanes = device.from([
      [1, 2, 3],
      [4, 5, 6],
    ]);
    expect(await allValuesOf([run(device, totals)(lanes), log])).toEqual([6, 15, 1, 2, 3]);
  });

  test('the branch not taken fails no check', async () => {
    const device = await openCpu();
    const [table, far, large] = [
      device.from([10, 20]),
      device.from([7], { dtype: 'i32' }),
      device.full([4], 2 ** 30, { dtype: 'i32' }),
    ];
    const failing = [
      () => table.take(far),
      () => table.takeAlongAxis(far),
      () => table.scatterAdd(far, 1),
      () => table.clone().put(far, 1),
      () => far.oneHot(2),
      () => large.sum(),
      () => large.prod(),
      () => large.cumsum(),
      () => device.zeros([2], { dtype: 'u8' }).scatterAdd([0, 0, 1], 200),
      () => scan((c, i) => [c.add(table.take(i)), null], table, far)[0],
      () =>
        cond(
          far.gt(0),
          () => table.take(far),
          () => table.take([0]),
        ),
      () => vmap((i) => table.take(i))(far),
    ];
    for (const fails of failing) {
      const guarded = run(device, (test) =>
        cond(
          test,
          () => fails().cast('f32').sum(),
          () => table.sum(),
        ),
      );
      expect(await guarded(device.from(false)).item()).toBe(30);
      await expect(async () => guarded(device.from(true)).item()).rejects.toThrow(/out of range|does not fit/);
    }
  });

  test('the branch not taken adds exactly zero to every derivative, in each lane', async () => {
    const device = await openCpu();
    const [xs, w] = [
      device.from(
        [
          [4, 9],
          [-1, -4],
        ],
        f64,
      ),
      device.from(
        [
          [1, 2],
          [3, 4],
        ],
        f64,
      ),
    ];
    const [root, plain] = [(x) => w.matmul(x.sqrt()).pow(3).sum(), (x) => x.matmul(w).pow(2).sum()];
    const derivatives = (loss) => [valueAndGrad(loss, [xs, w]), hessian(loss, w)];
    const lanes = vmap((x) =>
      cond(
        x.min().gt(0),
        () => root(x),
        () => plain(x),
      ),
    );
    await expectClose(
      run(device, () => derivatives(() => lanes(xs).sum()))(),
      derivatives(() => root(xs.slice(0)).add(plain(xs.slice(1)))),
      8,
    );
  });
});

test('with a boolean or a Scalar, only one branch runs', async () => {
  const device = await openCpu();
  const x = device.from([1, 2]);
  const at = device.compile(
    (i) =>
      cond(
        i.lt(2),
        () => x.slice(i),
        () => x.sum(),
      ),
    { frozen: true },
  );
  expect(
    await allValuesOf([
      at(0),
      at(5),
      at(1),
      cond(
        false,
        () => x.slice(9),
        () => x,
      ),
    ]),
  ).toEqual([1, 3, 2, 1, 2]);
  expect(at.traces).toBe(2);
});

test('whileLoop gives what a plain loop gives, with few reads, and leaves no memory behind', async () => {
  const device = await openCpu();
  const isLarge = ({ x }) => x.sum().gt(1e-3);
  const shrink = ({ x, i }) => ({ x: x.mul(0.99), i: i.add(1) });
  const init = { x: device.from([1, 2]), i: device.zeros([], { dtype: 'i32' }) };
  const before = device.stats().liveBytes;
  const { state, steps } = await whileLoop(isLarge, shrink, init);
  expect(device.stats().liveBytes - before).toBe(12);
  let [plain, count] = [init, 0];
  for (; await isLarge(plain).item(); count++) plain = shrink(plain);
  expect([steps, await allValuesOf(state)]).toEqual([count, await allValuesOf(plain)]);
  for (const maxSteps of [0, 1, 5]) {
    const cut = await whileLoop(isLarge, shrink, init, { maxSteps });
    expect([cut.steps, await cut.state.i.item()]).toEqual([maxSteps, maxSteps]);
  }
});

test("what whileLoop's body does past the end is unseen, and what it does before is not", async () => {
  const device = await openCpu();
  const table = device.from([1, 2, 3]);
  const walk = (end) =>
    whileLoop(
      ([i]) => i.lt(end),
      ([i, total]) => [i.add(1), total.add(table.take(i))],
      [device.from(0, { dtype: 'i32' }), device.from(0)],
    );
  expect(await valuesOf((await walk(3)).state[1])).toEqual([6]);
  await expect(walk(4)).rejects.toThrow(IndexError);
});
