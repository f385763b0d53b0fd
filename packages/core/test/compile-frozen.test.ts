// One test for each way in which a frozen function could differ from the function itself.
import { CustosError, DTypeError, IndexError, StaleBufferError, valueAndGrad } from '@custos/core';
import { describe, expect, test, vi } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

const frozen = (device, fn) => device.compile(fn, { frozen: true });

describe.each([{}, { realloc: true }, { engine: 'js' }])('with %o', (options) => {
  test('a later call never overwrites an old result', async () => {
    const device = await openCpu(options);
    const state = device.zeros([2]);
    const step = frozen(device, (x) => ({ same: x, state: state.assign(state.add(1)), host: device.from([7, 8]) }));
    const x = device.from([1, 2]);
    const first = step(x);
    first.host.fill(0);
    x.fill(9);
    const second = step(x);
    expect(await Promise.all([first.same, first.state, second.state, second.host].map(valuesOf))).toEqual([
      [1, 2],
      [1, 1],
      [2, 2],
      [7, 8],
    ]);
  });

  test('numbers change without a new trace, nested ones too', async () => {
    const device = await openCpu(options);
    const fn = vi.fn((x, { scale, shifts }) => x.mul(scale.sqrt()).add(shifts[0].sub(shifts[1]).mul(x)));
    const affine = frozen(device, fn);
    const x = device.from([1, 2]);
    expect(await valuesOf(affine(x, { scale: 4, shifts: [1, 1] }))).toEqual([2, 4]);
    expect(await valuesOf(affine(x, { scale: 9, shifts: [3, 1] }))).toEqual([5, 10]);
    expect(fn).toHaveBeenCalledTimes(1);
  });

  test('a number is checked against its dtype on each call, before anything is written', async () => {
    const device = await openCpu(options);
    const counts = device.zeros([1], { dtype: 'u8' });
    const bump = frozen(device, (by) => void counts.assign(counts.add(1).add(by)));
    bump(2);
    expect(() => bump(0.5)).toThrow(DTypeError);
    expect(await counts.item()).toBe(3);
  });

  test('a number indexes and bounds slices, and a new length traces again', async () => {
    const device = await openCpu(options);
    const x = device.arange(0, 10);
    const at = frozen(device, (i) => x.slice(i));
    expect([await at(3).item(), await at(-1).item()]).toEqual([3, 9]);
    expect(() => at(10)).toThrow(IndexError);
    expect(() => at(0.5)).toThrow(IndexError);
    const fn = vi.fn((start) => x.slice([start, start.add(4)]).sum());
    const window = frozen(device, fn);
    expect(await Promise.all([0, 5, 8, 1].map((start) => window(start).item()))).toEqual([6, 26, 17, 10]);
    expect(fn).toHaveBeenCalledTimes(2);
  });

  test('a Scalar is no JS number, and does not outlive its trace', async () => {
    const device = await openCpu(options);
    for (const misuse of [(n) => n + 1, (n) => n > 0, (n) => `${n}`, Number, (n) => device.zeros([n])]) {
      expect(() => frozen(device, misuse)(1)).toThrow(CustosError);
    }
    let escaped;
    frozen(device, (n) => void (escaped = n))(1);
    expect(() => device.ones([1]).mul(escaped)).toThrow(/outside the call/);
  });

  test('closed-over buffers are read live and checked for life; JS variables are frozen', async () => {
    const device = await openCpu(options);
    const base = device.from([1, 2]);
    const view = base.flip(0);
    let factor = 2;
    const scaled = frozen(device, () => view.mul(factor));
    scaled();
    factor = 100;
    base.write([3, 4]);
    expect(await valuesOf(scaled())).toEqual([8, 6]);
    view.dispose();
    expect(scaled).toThrow(StaleBufferError);
  });

  test('a closed-over buffer of an earlier pass is stale, not recycled', async () => {
    const device = await openCpu(options);
    let u;
    const doubled = frozen(device, () => u.mul(2));
    expect(() => {
      for (const i of device.range(3)) {
        u = device.full([1], i);
        doubled();
      }
    }).toThrow(StaleBufferError);
  });

  test('an argument that overlaps a closed-over buffer gets a trace of its own', async () => {
    const device = await openCpu(options);
    const state = device.from([1, 2, 3]);
    const step = frozen(device, (x) => {
      const before = x.add(0);
      state.assign(state.mul(10));
      return before.add(x);
    });
    expect(await valuesOf(step(device.from([1, 1, 1])))).toEqual([2, 2, 2]);
    expect(await valuesOf(step(state.flip(0)))).toEqual([330, 220, 110]);
  });

  test('arguments at other offsets share a trace; other shapes, dtypes, strides and flags do not', async () => {
    const device = await openCpu(options);
    const fn = vi.fn((x, mode) => (mode === 'sum' ? x.sum() : x.max()));
    const reduce = frozen(device, fn);
    const rows = device.arange(0, 9).reshape([3, 3]);
    expect(await Promise.all([0, 1, 2].map((i) => reduce(rows.slice(i), 'sum').item()))).toEqual([3, 12, 21]);
    expect(fn).toHaveBeenCalledTimes(1);
    const others = [
      [rows, 'sum'],
      [rows.slice(null, 0), 'sum'],
      [rows.slice(0).cast('f32'), 'sum'],
      [rows.slice(0), 'max'],
    ];
    expect(await Promise.all(others.map((args) => reduce(...args).item()))).toEqual([36, 9, 3, 2]);
    expect(fn).toHaveBeenCalledTimes(5);
  });

  test('traces are bounded, and dispose frees what they hold', async () => {
    const device = await openCpu(options);
    vi.spyOn(console, 'warn').mockImplementationOnce(() => undefined);
    const padded = frozen(device, (x) => x.add(device.from(new Float32Array(1024)).sum()));
    for (const i of device.range(300)) padded(device.ones([i + 1])).dispose();
    device.trim();
    expect(device.stats().reservedBytes).toBeLessThan(70 * 4096);
    padded.dispose();
    device.trim();
    expect(device.stats().reservedBytes).toBeLessThan(4096);
  });

  test('buffers that escape a trace are stale: temporaries, arguments and views', async () => {
    const device = await openCpu(options);
    const outside = device.ones([2]);
    const escaped = [];
    frozen(device, (x) => void escaped.push(x, x.add(1), outside.T))(outside);
    for (const buffer of escaped) await expect(buffer.read()).rejects.toThrow(StaleBufferError);
    expect(await valuesOf(outside)).toEqual([1, 1]);
  });

  test('reading, keeping and disposing of outside buffers are errors while tracing', async () => {
    const device = await openCpu(options);
    const outside = device.ones([1]);
    const misuses = [
      (x) => x.read(),
      (x) => x.item(),
      () => outside.toArray(),
      (x) => x.add(1).keep(),
      (x) => x.dispose(),
      () => outside.dispose(),
      () => device.sync(),
    ];
    for (const misuse of misuses)
      expect(() => frozen(device, misuse)(device.ones([1]))).toThrow(/while device.compile traces/);
    expect(() => frozen(device, async () => outside)).toThrow(/async/);
    expect(() => frozen(device, (x) => x)(new Float32Array(1))).toThrow(/frozen/);
  });

  test('an exception in mid-trace leaves nothing behind', async () => {
    const device = await openCpu(options);
    const x = device.from([1]);
    let fails = true;
    const step = frozen(device, () => {
      for (const _ of device.range(2)) {
        x.assign(x.add(device.from([1])));
        if (fails) throw new RangeError('mid-trace');
      }
    });
    expect(step).toThrow(RangeError);
    expect(device.stats().liveBytes).toBe(4);
    fails = false;
    step();
    expect(await x.item()).toBe(3);
  });

  test('compiled functions call each other, and combine with gradients both ways round', async () => {
    const device = await openCpu(options);
    const power = frozen(device, (x, scale) => x.pow(3).mul(scale).sum());
    const slope = frozen(device, (x, scale) => valueAndGrad(() => power(x, scale.mul(2)), [x]).grads[0]);
    const x = device.from([1, 2]);
    expect(await valuesOf(slope(x, 1))).toEqual([6, 24]);
    expect(await valuesOf(slope(x, 2))).toEqual([12, 48]);
    expect(await valuesOf(valueAndGrad(() => power(x, 1), [x]).grads[0])).toEqual([3, 12]);
  });

  test('a generator passed or closed over draws anew, as it does eagerly', async () => {
    const device = await openCpu(options);
    const [eager, passed] = [device.rng(5), device.rng(5)];
    const draw = (rng) => rng.uniform([3]).sub(rng.uniform([3]));
    const compiled = frozen(device, draw);
    for (let i = 0; i < 3; i++) expect(await valuesOf(compiled(passed))).toEqual(await valuesOf(draw(eager)));
  });
});

test('an argument that is closed over as well is one value, and its trace serves no other buffer', async () => {
  const device = await openCpu();
  const all = device.from([1, 2, 3, 4]);
  const [w, other] = all.split(2);
  const slope = frozen(device, (input) => valueAndGrad(() => w.flip(0).mul(w).sum(), [input]).grads[0]);
  expect(await valuesOf(slope(w))).toEqual([4, 2]);
  const sum = frozen(device, (input) => input.add(w));
  expect(await valuesOf(sum(w))).toEqual([2, 4]);
  expect(await valuesOf(sum(other))).toEqual([4, 6]);
  expect(await valuesOf(sum(w))).toEqual([2, 4]);
});

class Moments {
  m = null;
}

test.each([
  ['argument 0.w', (s) => Object.assign(s, { w: s.w.add(1) })],
  ['argument 0.w', (s) => void ([s.w, s.v] = [s.v, s.w])],
  ['argument 0.m', (s) => void (s.m = s.w.add(1))],
  ['argument 0.t', (s) => void (s.t = s.t.add(1))],
  ['argument 0.seen', (s) => void (s.seen = true)],
  ['argument 0.v', (s) => void delete s.v],
  ['argument 0.list.0', (s) => void s.list.push(s.w)],
  ['argument 0.map.k', (s) => void s.map.set('k', s.w)],
  ['argument 0.moments.m', (s) => void (s.moments.m = s.w.add(1))],
])('a change to %s is refused, and leaves the argument as it was', async (path, change) => {
  const device = await openCpu();
  const [w, v] = [device.from([1, 2]), device.from([3, 4])];
  const state = { w, v, m: null, t: 0, list: [], map: new Map(), moments: new Moments() };
  const step = frozen(device, change);
  expect(() => step(state)).toThrow(`changed ${path},`);
  expect(() => valueAndGrad(() => step(state), [w])).toThrow(`changed ${path},`);
  expect(state.moments.m).toBe(null);
});

test('an evicted trace keeps none of its arguments', async () => {
  const device = await openCpu();
  vi.spyOn(console, 'warn').mockImplementationOnce(() => undefined);
  const x = device.ones([1]);
  const step = frozen(device, (_tag) => x.add(1).dispose());
  const tags = Array.from({ length: 200 }, () => {
    const tag = () => undefined;
    step(tag);
    return new WeakRef(tag);
  });
  await new Promise((resolve) => setTimeout(resolve));
  gc();
  expect(tags.filter((tag) => tag.deref()).length).toBe(64);
  expect(step.traces).toBe(200);
});

test('arguments and results past the limit are refused', async () => {
  const device = await openCpu();
  const shared = Array.from({ length: 30 }).reduce((a) => [a, a], device.ones([1]));
  expect(() => frozen(device, () => 0)(shared)).toThrow(/over 1048576 values/);
  expect(frozen(device, () => shared)).toThrow(/over 1048576 values/);
});
