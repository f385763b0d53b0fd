// The default form of compile gives what its function gives, and fuses again only when it must.
import { CustosError, DTypeError, IndexError, valueAndGrad } from '@custos/core';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

afterEach(() => vi.restoreAllMocks());

describe.each([{}, { realloc: true }, { engine: 'js' }])('with %o', (options) => {
  test('closed-over variables, fields and host data are read at each call, with one trace', async () => {
    const device = await openCpu(options);
    let [w, rate, t] = [device.from([0, 0]), 8, 100];
    const settings = { shift: 0.5 };
    const host = Float32Array.of(1, 2);
    const step = device.compile(() => w.add(device.from(host).mul(rate)).add(settings.shift).add(++t));
    for (const i of device.range(3)) {
      w = step();
      rate /= 2;
      settings.shift += i;
      host[1] += 1;
    }
    expect(await valuesOf(w)).toEqual([322.5, 344.5]);
    expect(step.traces).toBe(1);
  });

  test('host data is taken when the function passes it', async () => {
    const device = await openCpu(options);
    const target = device.zeros([2]);
    const step = device.compile((data) => {
      const first = device.from(data);
      data.fill(7);
      const before = target.add(first);
      target.write(data);
      data.fill(9);
      return before.add(target);
    });
    expect(await valuesOf(step(Float32Array.of(1, 2)))).toEqual([8, 9]);
    expect(await valuesOf(step(Float32Array.of(3, 4)))).toEqual([17, 18]);
  });

  test('numbers that were equal by chance part, with one more trace', async () => {
    const device = await openCpu(options);
    const x = device.from([1]);
    const both = device.compile((a, b) => x.mul(a).add(x.mul(b).mul(10)));
    const calls = [
      [2, 2],
      [3, 3],
      [3, 4],
      [5, 5],
      [0, -0],
    ];
    expect(await Promise.all(calls.map((pair) => both(...pair).item()))).toEqual([22, 33, 43, 55, 0]);
    expect(both.traces).toBe(2);
  });

  test('offsets move, in outside memory and in temporaries, at any alignment', async () => {
    const device = await openCpu(options);
    const x = device.arange(100);
    const window = device.compile((i) => x.slice([i, i + 10]).sum());
    const inner = device.compile((i) => x.mul(2).flip().slice(i).add(0));
    for (let i = 0; i < 40; i++) {
      expect([await window(i).item(), await inner(i).item()]).toEqual([10 * i + 45, 198 - 2 * i]);
    }
    expect([window.traces, inner.traces]).toEqual([1, 2]);
  });

  test("a triangle's diagonal and a generator's bounds are numbers like any other", async () => {
    const device = await openCpu(options);
    const [x, rng] = [device.ones([4, 4]), device.rng(1)];
    const count = device.compile((k) =>
      x
        .tril(k)
        .sum()
        .add(rng.integers(10 * k, 10 * k + 1, [])),
    );
    expect(await Promise.all([2, 1, 0, -1, -2].map((k) => count(k).item()))).toEqual([35, 23, 10, -4, -17]);
    expect(count.traces).toBeLessThan(3);
  });

  test('parts of one buffer that come to overlap are read and written in order', async () => {
    const device = await openCpu(options);
    const shift = (x, from, to) => {
      x.slice([to, to + 4]).assign(x.slice([from, from + 4]).add(1));
      return x.slice([from, from + 4]).mul(2);
    };
    const compiled = device.compile(shift);
    const [a, b] = [device.arange(12), device.arange(12)];
    for (const [from, to] of [0, 1, 2, 3].flatMap((i) => [8, 4, 3, 2, 1, 0].map((j) => [i, j]))) {
      expect(await valuesOf(compiled(a, from, to))).toEqual(await valuesOf(shift(b, from, to)));
      expect(await valuesOf(a)).toEqual(await valuesOf(b));
    }
    expect(compiled.traces).toBeLessThan(4);
  });

  test('results are the handles that the function made, with the same sharing', async () => {
    const device = await openCpu(options);
    const x = device.from([1, 2]);
    let stored;
    const parts = device.compile((given) => {
      stored = given.add(1);
      return { given, stored, first: stored.slice(0) };
    });
    const [one, two] = [parts(x), parts(x)];
    expect(two.given).toBe(x);
    expect(two.stored).toBe(stored);
    two.first.fill(9);
    expect([await valuesOf(one.stored), await valuesOf(two.stored)]).toEqual([
      [2, 3],
      [9, 3],
    ]);
  });

  test('instances keep their private members, and containers their changes', async () => {
    const device = await openCpu(options);
    class Momentum {
      #beta = 0.5;
      m = null;
      update(g) {
        return (this.m = this.m ? this.m.mul(this.#beta).add(g) : g.clone());
      }
    }
    const state = { optimiser: new Momentum(), seen: new Map(), t: 0 };
    const step = device.compile((s, g) => void s.seen.set(s.t++, s.optimiser.update(g).neg()));
    for (let i = 0; i < 3; i++) step(state, device.from([4]));
    expect(await Promise.all([...state.seen.values()].map((value) => value.item()))).toEqual([-4, -6, -7]);
  });

  test('a buffer stored elsewhere is stale unless it is kept, and the error says what to write', async () => {
    const device = await openCpu(options);
    let lost, kept;
    device.compile((x) => void ([lost, kept] = [x.add(1), x.add(2).keep()]))(device.from([1]));
    await expect(lost.read()).rejects.toThrow(/return it, or store it in one of its arguments.*keep\(\)/);
    expect(await kept.item()).toBe(3);
  });

  test('it may dispose of a buffer that it has used, and nothing leaks', async () => {
    const device = await openCpu(options);
    const state = { w: device.from([1, 2]) };
    const step = device.compile((s) => {
      using old = s.w;
      s.w = old.mul(2);
      old.dispose();
      s.w.assign(s.w.add(device.from([1, 1])));
    });
    for (let i = 0; i < 3; i++) step(state);
    expect(await valuesOf(state.w)).toEqual([15, 23]);
    expect(device.stats().liveBytes).toBe(8);
    state.w.dispose();
    device.trim();
    expect(device.stats().reservedBytes).toBe(0);
  });

  test('a function that throws writes nothing, unless it has stored a buffer: then it runs that far', async () => {
    const device = await openCpu(options);
    const x = device.from([1, 2]);
    const state = { w: x };
    const step = device.compile((s, stores) => {
      x.assign(x.add(1));
      if (stores) s.w = s.w.mul(10);
      throw new RangeError('in the function');
    });
    expect(() => step(state, false)).toThrow(RangeError);
    expect(await valuesOf(x)).toEqual([1, 2]);
    expect(() => step(state, true)).toThrow(RangeError);
    expect([await valuesOf(x), await valuesOf(state.w)]).toEqual([
      [2, 3],
      [20, 30],
    ]);
  });

  test('an index out of range spoils only the stored buffers that rest on it', async () => {
    const device = await openCpu(options);
    const state = { w: device.from([1, 2]) };
    const step = device.compile((s, at) => void Object.assign(s, { picked: s.w.take([at]), w: s.w.add(1) }));
    expect(() => step(state, 2)).toThrow(IndexError);
    await expect(state.picked.read()).rejects.toThrow(IndexError);
    step(state, 0);
    expect(await state.picked.item()).toBe(2);
  });

  test('an error that the function catches leaves the recording whole', async () => {
    const device = await openCpu(options);
    const counts = device.zeros([1], { dtype: 'u8' });
    const step = device.compile((by) => {
      expect(() => counts.fill(300)).toThrow(DTypeError);
      return counts.add(by);
    });
    expect([await step(1).item(), await step(2).item()]).toEqual([1, 2]);
  });

  test('prepare takes back what the function does to its arguments', async () => {
    const device = await openCpu(options);
    const w = device.from([1]);
    const state = { w, t: 0, log: [], seen: new Set() };
    const step = device.compile((s) => {
      using old = s.w;
      Object.assign(s, { w: old.add(1), t: s.t + 1, extra: true });
      s.log.push(s.t);
      s.seen.add(s.t);
    });
    await step.prepare(state);
    expect(state.w).toBe(w);
    expect({ ...state, w: null }).toEqual({ w: null, t: 0, log: [], seen: new Set() });
    step(state);
    expect([await state.w.item(), step.traces]).toEqual([2, 1]);
  });

  test('the two forms call each other, and combine with gradients both ways round', async () => {
    const device = await openCpu(options);
    const scale = device.compile((x, by) => x.mul(by.mul(2)), { frozen: true });
    const power = device.compile((x, by) => scale(x.pow(3), by).sum());
    const slope = (x, by) => valueAndGrad(() => power(x, by), [x]).grads[0];
    const x = device.from([1, 2]);
    for (const run of [slope, device.compile(slope), device.compile(slope, { frozen: true })]) {
      expect([await valuesOf(run(x, 1)), await valuesOf(run(x, 2))]).toEqual([
        [6, 24],
        [12, 48],
      ]);
    }
  });
});

test('a warm loop allocates nothing, with host data and results in containers', async () => {
  const device = await openCpu();
  const state = { w: device.ones([64, 64]) };
  const step = device.compile((s, i) => {
    s.w = s.w
      .matmul(s.w)
      .tanh()
      .add(device.from([i]));
    return s.w.sum();
  });
  let warm;
  for (const i of device.range(20)) {
    step(state, i);
    if (i === 3) warm = device.stats().allocations;
  }
  expect(device.stats().allocations).toBe(warm);
});

test('reading is an error, and shared containers are visited once', async () => {
  const device = await openCpu();
  const x = device.ones([1]);
  for (const misuse of [() => x.item(), () => device.sync(), () => Promise.resolve(x)])
    expect(device.compile(misuse)).toThrow(CustosError);
  const shared = Array.from({ length: 30 }).reduce((a) => [a, a], x);
  expect(
    await device
      .compile(() => x.add(1))(shared)
      .item(),
  ).toBe(2);
});

test.each([
  [false, (x) => x.neg(), (device, n) => [device.ones([n])], 'argument 0, which was f32 [9] and is now f32 [10]'],
  [true, (s) => s.x.neg(), (device, n) => [{ x: device.ones([n]) }], 'argument 0.x, which was f32 [9] and is now'],
  [true, () => 0, (_, n) => [`tag ${n}`], "argument 0, which was 'tag 9' and is now 'tag 10'"],
  [false, (device, n) => device.ones([n]), (device, n) => [device, n], 'operation 0, which was ones giving f32 [9]'],
])('one warning names what varies (frozen: %s)', async (frozen, fn, argsOf, text) => {
  const device = await openCpu();
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
  const compiled = device.compile(fn, { frozen });
  for (const n of device.range(1, 100)) compiled(...argsOf(device, n));
  expect(warn.mock.calls).toEqual([[expect.stringContaining(text)]]);
  expect(compiled.traces).toBe(99);
});

test('a few shapes that come again give no warning', async () => {
  const device = await openCpu();
  const warn = vi.spyOn(console, 'warn');
  const negate = device.compile((x) => x.neg());
  for (const i of device.range(400)) negate(device.ones([1 + Math.floor(i / 20)]));
  expect([negate.traces, warn.mock.calls]).toEqual([20, []]);
});
