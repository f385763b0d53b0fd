/** The rules of `compile`. Most functions here take several kernels, so that a backend's recording is replayed. */
import {
  CustosError,
  StaleBufferError,
  valueAndGrad,
  type Compiled,
  type Device,
  type DeviceBuffer,
  type Scalar,
} from '@custos/core';
import { agree, asBuffer, asTensor, matches, upload, type Tensor } from '../agree.js';
import { check, holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { uniform, whole } from '../data.js';
import { agreement, group, test } from './define.js';

/** A product between two element-wise steps, with a branch beside them. */
const layers = (x: Tensor, w: Tensor, scale: number): Tensor[] => [x.mul(scale).matmul(w).add(scale), x.sum(0)];

const FROZEN = { frozen: true } as const;

/** For a function that only hands its numbers on to operations, and so suits both forms. */
function compileAs<Args extends unknown[], Result>(
  frozen: boolean,
  device: Device,
  fn: (...args: Args) => Result,
): Compiled<Args, Result> {
  return device.compile(fn as never, { frozen }) as Compiled<Args, Result>;
}

const replays = (frozen: boolean): Case[] => [
  test('arguments, results and numbers are bound anew on each call', async ({ device }) => {
    using compiled = compileAs(frozen, device, (x: DeviceBuffer, w: DeviceBuffer, scale: number) =>
      layers(asTensor(x), asTensor(w), scale).map(asBuffer),
    );
    const [xs, ws] = [whole('f32', [12, 8, 4], 1), whole('f32', [3, 4, 4], 2)];
    const [allXs, ownWs] = [upload(device, xs), [0, 1, 2].map((i) => upload(device, ws.slice(i)))];
    // Nothing is read until every call is queued, and every result is still alive.
    const calls = Array.from({ length: 12 }, (_, i) => compiled(allXs.slice(i), ownWs[i % 3]!, i - 5));
    for (const [i, results] of calls.entries()) {
      const expected = layers(xs.slice(i), ws.slice(i % 3), i - 5);
      for (const which of [0, 1]) await matches(results[which]!, expected[which]!, `call ${i}, result ${which}`);
    }
  }),
  test('a call works after the memory of the last one is freed', async ({ device }) => {
    using compiled = compileAs(frozen, device, (x: DeviceBuffer) => layers(asTensor(x), asTensor(x), 2).map(asBuffer));
    for (let i = 0; i < 4; i++) {
      const x = whole('f32', [4, 4], i);
      await device.scope(() => [matches(compiled(upload(device, x))[0]!, layers(x, x, 2)[0]!, `call ${i}`)])[0];
      device.trim();
    }
  }),
  test('a loop feeds each result to the next call, and compiles once', async ({ device }) => {
    const shift = device.from([
      [0, 1, 0],
      [0, 0, 1],
      [1, 0, 0],
    ]);
    using step = compileAs(frozen, device, (u: DeviceBuffer, i: number) => u.matmul(shift).add(i));
    let u: DeviceBuffer = device.from([
      [1, 2, 3],
      [4, 5, 6],
    ]);
    let warm = 0;
    for (const i of device.range(100)) {
      u = step(u, i);
      if (i === 0) warm = device.stats().compiles;
    }
    await holds(
      u,
      [3, 1, 2, 6, 4, 5].map((value) => value + 4950),
    );
    same(device.stats().compiles, warm, 'compiles');
  }),
  test('a number serves as a slice index, aligned or not', async ({ device }) => {
    const table = whole('f32', [9, 5]);
    const rows = upload(device, table);
    using pick = compileAs(frozen, device, (i: number) => rows.slice(i).add(i).add(i).cumsum());
    for (const i of [0, 1, 8, 2, -1, 4])
      await matches(
        pick(i),
        table
          .slice(i)
          .add(2 * i)
          .cumsum(),
        `row ${i}`,
      );
    await refuses(CustosError, () => pick(9).read());
  }),
  test('arguments at another alignment give the same values', async ({ device }) => {
    const values = whole('f32', [80]);
    const x = upload(device, values);
    using twice = compileAs(frozen, device, (part: DeviceBuffer) => part.add(part).cumsum());
    for (const start of [0, 1, 4, 2, 3, 0]) {
      await matches(
        twice(x.slice([start, start + 64])),
        values
          .slice([start, start + 64])
          .mul(2)
          .cumsum(),
        `from ${start}`,
      );
    }
  }),
  test('a function that writes one argument and reads another, when they overlap', async ({ device }) => {
    const update = (a: Tensor, b: Tensor): Tensor => {
      a.assign(a.add(b));
      return b.mul(2);
    };
    using compiled = compileAs(frozen, device, (a: DeviceBuffer, b: DeviceBuffer) =>
      asBuffer(update(asTensor(a), asTensor(b))),
    );
    const [x, y] = [whole('f32', [6, 6], 1), whole('f32', [6, 6], 2)];
    const [deviceX, deviceY] = [asTensor(upload(device, x)), asTensor(upload(device, y))];
    const choices: ((x: Tensor, y: Tensor) => [Tensor, Tensor])[] = [
      (x, y) => [x, y],
      (x) => [x, x],
      (x, y) => [x, y.T],
      (x) => [x, x.T],
      (x) => [x.slice([0, 3]), x.slice([3])],
      (x) => [x.slice([0, 3]), x.slice([2, 5])],
      (x) => [x.slice([2, 5]), x.slice([0, 3])],
      (x, y) => [y, x],
    ];
    for (const choose of choices) {
      const [a, b] = choose(deviceX, deviceY);
      await matches(compiled(asBuffer(a), asBuffer(b)), update(...choose(x, y)), `the result of ${String(choose)}`);
      await matches(asBuffer(deviceX), x, `x after ${String(choose)}`);
    }
  }),
  test('a compiled training step follows the eager one', async ({ device }) => {
    const x = upload(device, uniform('f32', [16, 4]));
    const trainer = (w: DeviceBuffer) => (rate: number) => {
      const { value, grads } = valueAndGrad(() => x.matmul(w).sub(1).pow(2).mean(), [w]);
      w.assign(w.sub(grads[0]!.mul(rate)));
      return value;
    };
    const eager = trainer(device.zeros([4, 2]));
    using compiled = compileAs(frozen, device, trainer(device.zeros([4, 2])));
    let loss = 1;
    for (const i of device.range(10)) {
      loss = Number(await compiled(0.1 + i / 100).item());
      check(Math.abs(Number(await eager(0.1 + i / 100).item()) - loss) < 1e-5, `the losses of step ${i} agree`);
    }
    check(loss < 0.99, `the loss falls; it is ${loss}`);
  }),
];

const rules = (frozen: boolean): Case[] => [
  test('a value that is used twice, or returned as a view, survives the memory plan', async ({ device }) => {
    using chain = compileAs(frozen, device, (a: DeviceBuffer) => {
      const c = a.mul(2).mul(2);
      return { e: c.mul(2), sum: c.sum(), flipped: c.flip(0) };
    });
    const { e, sum, flipped } = chain(device.from([1, 2, 3, 4]));
    await holds(e, [8, 16, 24, 32]);
    await holds(sum, [40]);
    await holds(flipped, [16, 12, 8, 4]);
  }),
  test('it traces once for each shape, dtype and flag', async ({ device }) => {
    using scaled = compileAs(frozen, device, (x: DeviceBuffer, { twice }: { twice: boolean }) => {
      return twice ? x.add(x) : x.mul(x);
    });
    for (let round = 0; round < 2; round++) {
      await holds(scaled(device.from([1, 3]), { twice: true }), [2, 6]);
      await holds(scaled(device.from([1, 3]), { twice: false }), [1, 9]);
      await holds(scaled(device.from([1, 3, 5]), { twice: true }), [2, 6, 10]);
      await holds(scaled(device.from(Int32Array.of(1, 3)), { twice: true }), [2, 6]);
    }
    same(scaled.traces, 4, 'traces');
  }),
  test('closed-over buffers are read live, written on each call, and checked for life', async ({ device }) => {
    const [total, step] = [device.from([0, 0]), device.from([1, 2])];
    using advance = compileAs(frozen, device, () => {
      const before = total.clone();
      total.assign(total.add(step));
      return before;
    });
    const first = advance();
    step.write(Float32Array.of(10, 20));
    const second = advance();
    await holds(first, [0, 0]);
    await holds(second, [1, 2]);
    step.dispose();
    await refuses(StaleBufferError, advance);
    await holds(total, [11, 22]);
  }),
  test('host data is read at each call, unless it is frozen', async ({ device }) => {
    const data = Float32Array.of(1, 2);
    using shifted = compileAs(frozen, device, (x: DeviceBuffer) => x.add(device.from(data)));
    await holds(shifted(device.from([10, 20])), [11, 22]);
    data.fill(0);
    await holds(shifted(device.from([30, 40])), frozen ? [31, 42] : [30, 40]);
  }),
  test('a buffer that escapes the trace is stale', async ({ device }) => {
    let escaped: DeviceBuffer = device.from([1]);
    using leaky = compileAs(frozen, device, (x: DeviceBuffer) => (escaped = x.add(x)).add(x));
    await holds(leaky(escaped), [3]);
    await refuses(StaleBufferError, () => escaped.read());
  }),
  test('reading while tracing is an error, and the device goes on', async ({ device }) => {
    const x = device.from([1]);
    await refuses(CustosError, () => compileAs(frozen, device, () => x.add(x).item() as never)());
    await holds(x.add(x), [2]);
  }),
  test('after an exception in mid-trace, the next call traces again', async ({ device }) => {
    const x = device.from([1]);
    let broken = true;
    using fragile = compileAs(frozen, device, () => {
      const sum = x.add(x);
      if (broken) throw new RangeError('broken');
      return sum;
    });
    await refuses(RangeError, fragile);
    broken = false;
    await holds(fragile(), [2]);
  }),
  test('compiled functions call each other', async ({ device }) => {
    using inner = compileAs(frozen, device, (x: DeviceBuffer, n: number) => x.mul(n));
    using outer = compileAs(frozen, device, (x: DeviceBuffer, n: number) => inner(x, n).add(inner(x, 10)));
    await holds(outer(device.from([1, 2]), 3), [13, 26]);
    await holds(outer(device.from([1, 2]), 4), [14, 28]);
  }),
  test('a number serves as an index for take and put', async ({ device }) => {
    const x = device.from([10, 20, 30]);
    using move = compileAs(frozen, device, (from: number, to: number) => x.put(to, x.take([from, 0]).sum()).take(from));
    await holds(move(1, 2), [20]);
    await holds(move(-1, 0), [30]);
    await holds(x, [40, 20, 30]);
  }),
  test('prepare launches nothing, and leaves the call nothing to compile', async ({ device }) => {
    const x = device.from([1, 2, 3, 4, 5, 6, 7], { shape: [1, 7] });
    using step = compileAs(frozen, device, (by: number) =>
      x.assign(x.mul(by).sub(x.max()).abs().neg()).cumsum(1).maximum(-9),
    );
    const { launches } = device.stats();
    await step.prepare(2);
    same(device.stats().launches, launches, 'launches');
    await holds(x, [1, 2, 3, 4, 5, 6, 7]);
    const { compiles } = device.stats();
    await holds(step(3), [-4, -5, -7, -9, -9, -9, -9]);
    same([step.traces, device.stats().compiles], [1, compiles], 'traces and compiles');
  }),
];

const following = [
  test('closed-over variables, branches and side effects are as in eager code', async ({ device }) => {
    let [w, calls] = [device.from([0]) as DeviceBuffer, 0];
    using step = device.compile((p: number) => (p === 0 ? w.add(++calls) : w.sub(++calls).mul(p)));
    for (const p of [0, 0, 2, 0, 2]) w = step(p);
    await holds(w, [-2]);
    same(step.traces, 2, 'traces');
  }),
  test("what it stores in an argument's containers is a result", async ({ device }) => {
    const state = { a: device.from([1]) as DeviceBuffer, b: device.from([2]) as DeviceBuffer, t: 0 };
    using step = device.compile((s: typeof state) => {
      [s.a, s.b] = [s.b, s.a.add(s.b).add(s.t++)];
    });
    for (let i = 0; i < 4; i++) step(state);
    await holds(state.a, [11]);
    await holds(state.b, [20]);
  }),
];

const scalars = [
  test('a Scalar computes on the host at each call, and is no JS number', async ({ device }) => {
    const x = device.from([1, 2, 3, 4]);
    using window = device.compile(
      (i: Scalar) =>
        x
          .slice([i, i.add(2)])
          .mul(i.mul(2))
          .cumsum(),
      FROZEN,
    );
    await holds(window(1), [4, 10]);
    await holds(window(2), [12, 28]);
    await refuses(CustosError, () => device.compile((n: Scalar) => x.add(Number(n)), FROZEN)(1));
  }),
];

const fusion = [
  test('a chain of element-wise steps is one kernel', async ({ device }) => {
    using chain = device.compile((x: DeviceBuffer) => x.mul(x).add(1).neg().abs());
    const x = device.from([1, 2, 3]);
    chain(x);
    const before = device.stats().launches;
    const result = chain(x);
    same(device.stats().launches - before, 1, 'launches');
    await holds(result, [2, 5, 10]);
  }),
  test('an expression of 80 buffers and 80 numbers is cut to fit', (context) => {
    const inputs = Array.from({ length: 80 }, (_, i) => whole('f32', [9], i));
    return agree(context, inputs, (...all) => all.reduce((total, x, i) => total.add(x.mul(i + 3))));
  }),
  agreement(
    'a chain of 600 steps is cut to fit',
    () => [whole('i32', [33], 1), whole('i32', [33], 2)],
    (x, y) => Array.from({ length: 300 }).reduce<Tensor>((u) => u.mul(x).add(y), x),
  ),
  agreement(
    'writes between reads keep their order',
    () => [whole('f32', [8, 8], 1), whole('f32', [8, 8], 2)],
    (x, y) => {
      const before = x.matmul(y);
      x.slice(0).assign(y.sum(0));
      const between = x.add(y);
      y.assign(x.T);
      return [before, between, x.matmul(y)];
    },
  ),
];

export function compilingCases(): Case[] {
  return [
    ...group('compile', [replays(false), rules(false), following, fusion]),
    ...group('frozen', [replays(true), rules(true), scalars]),
  ];
}
