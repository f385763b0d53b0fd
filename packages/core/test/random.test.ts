import { checkpoint, CustosError, DTypeError, scan, ShapeError, stack, valueAndGrad, vmap } from '@custos/core';
import { afterAll, describe, expect, test } from 'vitest';
import { allValuesOf, FORMS, openCpu, valuesOf } from './support/cpu.js';

const device = await openCpu({}, afterAll);
const COUNT = 20_000;

const meanOf = (x) => x.cast('f64').mean().item();

/** Within four standard deviations. */
async function expectShare(drawn, chance) {
  expect(Math.abs((await meanOf(drawn)) - chance)).toBeLessThanOrEqual(
    4 * Math.sqrt((chance * (1 - chance)) / drawn.size),
  );
}

describe('bernoulli', () => {
  test.each([0, 0.001, 0.3, 1])('is true with the chance %d', async (p) => {
    const drawn = device.rng(1).bernoulli(p, [COUNT]);
    expect([drawn.dtype, drawn.shape]).toEqual(['bool', [COUNT]]);
    await expectShare(drawn, p);
  });

  test('takes a buffer of chances, with its shape or broadcast', async () => {
    const [rng, chances] = [device.rng(2), [0, 0.25, 1]];
    const p = device.from(chances, { dtype: 'bf16' });
    expect([rng.bernoulli(p).shape, rng.bernoulli(0.5).shape]).toEqual([[3], []]);
    const drawn = rng.bernoulli(p, [COUNT, 3]);
    for (const [place, chance] of chances.entries()) await expectShare(drawn.slice(null, place), chance);
  });
});

describe('categorical', () => {
  test.each([
    ['bf16', 0],
    ['f32', 1e9],
    ['f64', -1e300],
  ])('draws equal %s logits of %d equally often', async (dtype, logit) => {
    const drawn = device.rng(3).categorical(device.full([COUNT, 4], logit, { dtype }));
    expect([drawn.dtype, drawn.shape]).toEqual(['i32', [COUNT]]);
    for (const place of [0, 3]) await expectShare(drawn.eq(place), 0.25);
  });

  test.each(FORMS)('%s, a row with no distribution is an error', async (_, prepare) => {
    const draw = prepare(device, (rng, logits) => rng.categorical(logits));
    for (const row of [
      [1, NaN],
      [-Infinity, -Infinity],
    ]) {
      const logits = device.from([[0, 1], row]);
      await expect(async () => draw(device.rng(3), logits).read()).rejects.toThrow(/no class can be drawn/);
    }
  });

  test('always draws an infinite logit', async () => {
    expect(
      await device
        .rng(3)
        .categorical(device.from([5, Infinity, 9]))
        .item(),
    ).toBe(1);
  });
});

describe('fork', () => {
  test('gives generators that are independent of their parent and of each other', async () => {
    const parent = device.rng(4);
    const [first, second] = [parent.fork(), parent.fork()];
    const [a, ...others] = [first, second, parent, first.fork()].map((rng) => rng.bernoulli(0.5, [COUNT]));
    for (const other of others) await expectShare(a.eq(other), 0.5);
  });

  test('advances the parent by one draw, whatever the child draws', async () => {
    const parent = device.rng(4);
    parent.fork().uniform([3]);
    expect(await valuesOf(parent.state)).toEqual([1, 0, 4, 0]);
  });

  test('draws the same again in a checkpoint', async () => {
    const x = device.ones([64]);
    const masked = checkpoint((h) => h.mul(device.rng(6).fork().bernoulli(0.5, [64])).mul(h));
    let y;
    const { grads } = valueAndGrad(() => (y = masked(x)).sum(), [x]);
    expect(await valuesOf(grads[0])).toEqual(await valuesOf(y.mul(2)));
  });
});

const draws = (rng, logits, p) => {
  const child = rng.fork();
  return [child.uniform([4]), child.categorical(logits), rng.bernoulli(p, [32]), rng.categorical(logits), child];
};

test.each(FORMS.slice(1))('%s calls draw what eager ones do', async (_, prepare) => {
  const logits = device.rng(0).normal([16, 9]);
  const [compiled, rngs] = [prepare(device, draws), [device.rng(7), device.rng(7)]];
  for (const p of [0.2, 0.7, 0.5])
    expect(await allValuesOf(compiled(rngs[0], logits, p))).toEqual(await allValuesOf(draws(rngs[1], logits, p)));
  expect(compiled.traces).toBe(1);
});

test.each(FORMS)('%s, each lane of vmap and each pass of scan draws its own', async (_, prepare) => {
  const rng = device.rng(8);
  const one = (logits) => stack([rng.fork().uniform([]).lt(0.5), rng.categorical(logits).eq(1), rng.bernoulli(0.5)]);
  const all = prepare(device, (logits) => [vmap(one)(logits), scan((_, row) => [null, one(row)], null, logits)[1]]);
  for (const drawn of all(device.zeros([400, 2])))
    for (const place of [0, 1, 2]) await expectShare(drawn.slice(null, place), 0.5);
});

test.each([
  [(rng) => rng.bernoulli(1.5, [2]), CustosError, /p must be a number from 0 to 1, not 1.5/],
  [(rng) => rng.bernoulli(NaN), CustosError, /from 0 to 1/],
  [(rng) => rng.bernoulli(device.zeros([3]), [2]), ShapeError, /bernoulli: cannot broadcast \[3\] to \[2\]/],
  [(rng) => rng.categorical(device.zeros([2, 0])), ShapeError, /one class or more/],
  [(rng) => rng.categorical(device.zeros([2], { dtype: 'i32' })), DTypeError, /float dtype/],
])('mistake %# is refused, and draws nothing', async (call, kind, message) => {
  const rng = device.rng(9);
  expect(() => call(rng)).toThrow(kind);
  expect(() => call(rng)).toThrow(message);
  expect(await valuesOf(rng.state)).toEqual([0, 0, 9, 0]);
});
