/** `vmap` of every operation, against a plain loop. */
import { stack, valueAndGrad, vmap } from '@custos/core';
import { afterAll, expect, test } from 'vitest';
import { launchesOf, openCpu } from './support/cpu.js';
import { buffersFor, expectNear, isFloat, numbersOf, TABLE } from './support/references.js';

const device = await openCpu({}, afterAll);

/** Each writes to a copy of its first input, which must have the lanes that any other has. */
const WRITES = Object.entries({
  assign: ['f23 f3', (x, y) => x.assign(y)],
  'assign, with axes to spare': ['f3 f113', (x, y) => x.assign(y)],
  'assign, overlapping': ['f4', (x) => x.slice([1]).assign(x.slice([0, -1]))],
  fill: ['f23', (x) => x.slice(null, 1).fill(7)],
  clear: ['f23', (x) => x.slice(1).clear()],
  write: ['f23', (x) => x.T.write([1, 2, 3, 4, 5, 6])],
  copyFrom: ['f23 f32', (x, y) => x.copyFrom(y)],
  copyTo: ['f23 f6', (x, y) => y.copyTo(x.T)],
  put: ['f22 i5 f52', (x, i, y) => x.put(i, y, 0)],
  'put, broadcast': ['f23 i22 f2', (x, i, y) => x.put(i, y, 1)],
  'put, one index': ['f32 i f2', (x, i, y) => x.put(i, y, 0)],
  'put, a number': ['f3 i2', (x, i) => x.put(i, 7)],
}).map(([name, [inputs, write]]) => {
  const run = (x, ...others) => {
    const copy = x.clone();
    write(copy, ...others);
    return copy;
  };
  return [name, [inputs, run], true];
});

const counting = (length) => Array.from({ length }, (_, i) => i);

async function expectSame(found, expected, what) {
  expect([found.dtype, found.shape], what).toEqual([expected.dtype, expected.shape]);
  expectNear(await numbersOf(found), await numbersOf(expected), found.dtype === 'f32' ? 1e-6 : 1e-13, what);
}

test.each([...TABLE, ...WRITES])('%s', async (...[, row, writes]) => {
  const run = row[1];
  const lanes = counting(6).map((lane) => buffersFor(device, row, 'f64', lane));
  const [first] = lanes;
  /** The first lanes of an input, or of a result, along an axis. */
  const along = (axis, size, at) => (size > 0 ? stack(counting(size).map(at), axis) : empty(at(0), axis));
  const empty = (x, axis) => device.zeros(x.shape.toSpliced(axis < 0 ? Infinity : axis, 0, 0), { dtype: x.dtype });

  const floats = (inputs) => inputs.filter(isFloat);
  const loss = (...inputs) =>
    run(...inputs)
      .cast('f64')
      .sin()
      .sum();
  const hasGradient = writes !== true && floats(first).length > 0;

  for (let subset = 1; subset < 2 ** first.length; subset += writes === true ? 2 : 1) {
    const isBatched = (place) => (subset >> place) & 1;
    const inLane = (lane) => first.map((x, place) => (isBatched(place) ? lanes[lane][place] : x));
    const batch = (size, axis) =>
      first.map((x, place) => (isBatched(place) ? along(axis, size, (lane) => lanes[lane][place]) : x));
    const mapped = (fn, axis = 0) =>
      vmap(fn, { inAxes: first.map((_, place) => (isBatched(place) ? axis : null)), outAxes: axis });

    // With the lanes last, no lane is contiguous.
    for (const [size, axis] of [
      [0, 0],
      [1, 0],
      [2, 0],
      [3, -1],
    ]) {
      const expected = along(axis, size, (lane) => run(...inLane(lane)));
      await expectSame(mapped(run, axis)(...batch(size, axis)), expected, `subset ${subset}, ${size} lanes`);
    }
    const [few, many] = [2, 6]
      .map((size) => batch(size, 0))
      .map((args) => launchesOf(device, () => mapped(run)(...args)));
    expect(many, `subset ${subset}, launches`).toBe(few);
    if (!hasGradient) continue;

    const gradients = (...inputs) => valueAndGrad(() => loss(...inputs), floats(inputs)).grads;
    const looped = counting(2).map((lane) => gradients(...inLane(lane)));
    const args = batch(2, 0);
    const inside = mapped(gradients)(...args);
    const outside = valueAndGrad(() => mapped(loss)(...args).sum(), floats(args)).grads;
    for (const [i, x] of floats(args).entries()) {
      const expected = stack(looped.map((grads) => grads[i]));
      await expectSame(inside[i], expected, `subset ${subset}, vmap of gradient ${i}`);
      await expectSame(
        outside[i],
        first.includes(x) ? expected.sum(0) : expected,
        `subset ${subset}, gradient ${i} of vmap`,
      );
    }
  }

  // The first input has both kinds of lanes, the second the outer, and the third the inner.
  const at = (outer, inner) => first.map((_, place) => lanes[[3 * outer + inner, outer, inner][place % 3]][place]);
  const grid = (of) => along(1, 2, (outer) => along(0, 3, (inner) => of(outer, inner)));
  const args = first.map((_, place) =>
    [
      () => grid((outer, inner) => at(outer, inner)[place]),
      () => along(0, 2, (lane) => lanes[lane][place]),
      () => along(0, 3, (lane) => lanes[lane][place]),
    ][place % 3](),
  );
  const axes = (...three) => first.map((_, place) => three[place % 3]);
  const nested = vmap(vmap(run, { inAxes: axes(0, null, 0) }), { inAxes: axes(1, 0, null), outAxes: 1 });
  await expectSame(
    nested(...args),
    grid((outer, inner) => run(...at(outer, inner))),
    'nested',
  );

  if (!hasGradient && writes !== true) return;
  // The same on integers, but for those that differentiate inside.
  if (/valueAndGrad|scan|cond/.test(String(run))) return;
  const whole = lanes.slice(0, 2).map((inputs) => inputs.map((x) => (isFloat(x) ? x.mul(6).cast('i16') : x)));
  const stacked = first.map((_, place) => stack(whole.map((inputs) => inputs[place])));
  let expected;
  try {
    expected = stack(whole.map((inputs) => run(...inputs)));
  } catch (error) {
    return expect(() => vmap(run)(...stacked)).toThrow(error.message);
  }
  await expectSame(vmap(run)(...stacked), expected, 'integers');
});

const DRAWS = Object.entries({
  uniform: (rng, ...lanes) => rng.uniform([...lanes, 5]),
  normal: (rng, ...lanes) => rng.normal([...lanes, 5], { dtype: 'f64' }),
  integers: (rng, ...lanes) => rng.integers(0, 1000, [...lanes, 5]),
  permutation: (rng) => rng.permutation(20),
});

test.each(DRAWS)('each lane has its own draw of %s', async (name, draw) => {
  const [rng, twin] = [device.rng(7), device.rng(7)];
  const drawn = vmap(vmap(() => draw(rng)))(device.zeros([2, 3]));
  const rows = (await drawn.toArray()).flat();
  expect(new Set(rows.map(String)).size).toBe(6);
  if (name === 'permutation') for (const row of rows) expect(row.toSorted((a, b) => a - b)).toEqual(counting(20));
  else await expectSame(drawn, draw(twin, 2, 3));
  const [few, many] = [2, 64]
    .map((size) => device.zeros([size]))
    .map((x) => launchesOf(device, () => vmap(() => draw(rng))(x)));
  expect(many).toBe(few);
});

test.each(WRITES.filter(([, [inputs]]) => inputs.includes(' ')))(
  "%s refuses a lane's values for a shared buffer",
  async (_, row) => {
    const [target, ...others] = buffersFor(device, row, 'f32');
    const write = vmap((...lanes) => row[1](target, ...lanes));
    expect(() => write(...others.map((x) => stack([x, x])))).toThrow('all the lanes share');
  },
);
