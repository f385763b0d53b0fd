/** What conformance leaves out of `attention`: its errors, layout, empty axes, lanes and dropout. */
import { attention, checkpoint, concat, scan, stack, valueAndGrad, vmap } from '@custos/core';
import { CustosError, DTypeError, IndexError, ShapeError } from '@custos/core';
import { afterAll, describe, expect, test } from 'vitest';
import { FORMS, launchesOf, openCpu } from './support/cpu.js';
import { expectNear, numbersOf } from './support/references.js';

const device = await openCpu({}, afterAll);
const rng = device.rng(1);
const normal = (shape, dtype = 'f64') => rng.normal(shape, { dtype });
const near = async (found, expected, tolerance = 1e-11) =>
  expectNear(await numbersOf(found), await numbersOf(expected), tolerance, 'the values');

describe('bad input', () => {
  const [q, k] = [device.zeros([2, 4, 3, 8]), device.zeros([2, 2, 5, 8])];
  const given = (options) => () => attention(q, k, k, options);
  // prettier-ignore
  test.each([
    [ShapeError, /needs the axes \[batch, heads, length, size\]: q is \[4, 3, 8\]/, () => attention(q.slice(0), k, k)],
    [ShapeError, /batches must be equal/, () => attention(q.slice([1]), k, k)],
    [ShapeError, /k's heads must divide q's/, () => attention(q.slice(null, [1]), k, k)],
    [ShapeError, /same heads and length/, () => attention(q, k, k.slice(null, null, [1]))],
    [ShapeError, /same size/, () => attention(q.slice(null, null, null, [1]), k, k)],
    [DTypeError, /one float dtype, not f32, f16 and f32/, () => attention(q, k.cast('f16'), k)],
    [DTypeError, /needs a buffer/, () => attention(q, k)],
    [ShapeError, /the mask: cannot broadcast \[5, 3\] to \[2, 4, 3, 5\]/, given({ mask: device.zeros([5, 3]) })],
    [DTypeError, /a mask is bool, or floats/, given({ mask: device.zeros([5], { dtype: 'i32' }) })],
    [DTypeError, /keyLength must be i32, not f32/, given({ keyLength: device.zeros([2]) })],
    [DTypeError, /keyLength must be a number or an i32 buffer/, given({ keyLength: true })],
    [ShapeError, /queryOffset: cannot broadcast \[3\] to \[2\]/, given({ queryOffset: device.zeros([3], { dtype: 'i32' }) })],
    [IndexError, /from 0 to 5, not 2.5/, given({ keyLength: 2.5 })],
    [IndexError, /queryOffset must be a whole number/, given({ queryOffset: NaN })],
    [CustosError, /needs a queryOffset/, given({ keyLength: 2, causal: true })],
    [CustosError, /needs a queryOffset/, given({ keyLength: 2, window: 2 })],
    [CustosError, /window must be a whole number, 1 or more, not 0/, given({ window: 0 })],
    [CustosError, /scale must be a finite number/, given({ scale: 1e39 })],
    [CustosError, /causal must be true or false/, given({ causal: 1 })],
    [CustosError, /Did you mean causal/, given({ isCausal: true })],
    [CustosError, /p must be a number from 0 to 1/, given({ dropout: { p: 2, rng } })],
    [CustosError, /rng must be an Rng/, given({ dropout: { p: 0.5 } })],
  ])('%# is refused', (kind, message, call) => {
    expect(call).toThrow(kind);
    expect(call).toThrow(message);
  });
});

describe.each(['f32', 'f64'])('in %s', (dtype) => {
  test('putting the heads back within the tokens copies nothing', () => {
    const x = normal([2, 5, 3, 4], dtype).permute([0, 2, 1, 3]);
    const result = attention(x, x, x);
    expect(launchesOf(device, () => result.permute([0, 2, 1, 3]).reshape([2, 5, 12]))).toBe(0);
  });

  test.each([0, 1, 2, 3, 4, 5])('length %i of the six may be 0', async (empty) => {
    const [batch, heads, queries, keys, size, valueSize] = [2, 2, 3, 4, 2, 3].with(empty, 0);
    const ones = (shape) => device.ones(shape, { dtype });
    const inputs = [
      ones([batch, heads, queries, size]),
      ones([batch, 1, keys, size]),
      ones([batch, 1, keys, valueSize]),
    ];
    const { value, grads } = valueAndGrad(() => attention(...inputs, { causal: true }).sum(), inputs);
    const total = keys > 0 ? batch * heads * queries * valueSize : 0;
    expect(attention(...inputs).shape).toEqual([batch, heads, queries, valueSize]);
    expect(await value.item()).toBeCloseTo(total, 4);
    expect(await Promise.all(grads.map((g) => g.sum().item()))).toEqual([0, 0, total].map((x) => expect.closeTo(x, 4)));
  });

  test('scan and checkpoint give the gradients of a plain loop', async () => {
    const [x, keys] = [normal([1, 2, 5, 4], dtype), normal([3, 1, 1, 5, 4], dtype)];
    const layer = (h, k) => attention(h, k, k, { causal: true });
    const slopes = (run) => concat(valueAndGrad(() => run().sin().sum(), [x, keys]).grads, null);
    const loop = (each) => () => [0, 1, 2].reduce((h, index) => each(h, keys.slice(index)), x);
    for (const run of [loop(checkpoint(layer)), () => scan((h, k) => [layer(h, k), null], x, keys)[0]])
      for (const [, form] of FORMS) await near(form(device, () => slopes(run))(), slopes(loop(layer)), 1e-5);
  });

  test('lanes may share any argument', async () => {
    const args = [
      [2, 2, 3, 4],
      [2, 1, 5, 4],
      [2, 1, 5, 4],
      [2, 1, 1, 5],
    ].map((shape) => normal([3, ...shape], dtype));
    args.push(device.from([5, 2, 0, 3, 1, 4], { shape: [3, 2], dtype: 'i32' }));
    const slopes = (q, k, v, mask, keyLength) =>
      valueAndGrad(() => attention(q, k, v, { mask, keyLength }).sin().sum(), [k]).grads[0];
    for (const own of args.keys()) {
      const lane = (index) => args.map((x, place) => x.slice(place === own ? index : 0));
      const mapped = vmap(slopes, { inAxes: args.map((_, place) => (place === own ? 0 : null)) });
      await near(
        mapped(...lane(0).with(own, args[own])),
        stack([0, 1, 2].map((index) => slopes(...lane(index)))),
        1e-5,
      );
    }
  });
});

test('dropout zeroes weights and scales the rest, and the gradient sees the same ones', async () => {
  const [q, v] = [device.zeros([1, 1, 64, 1]), device.eye(64).reshape([1, 1, 64, 64])];
  const weights = (p) => attention(q, q, v, { dropout: { p, rng } });
  const { aux, grads } = valueAndGrad(() => ((kept) => ({ value: kept.sum(), aux: kept }))(weights(0.25)), [v]);
  expect(new Set(await aux.mul(48).round().read())).toEqual(new Set([0, 1]));
  expect(await aux.eq(0).mean().item()).toBeCloseTo(0.25, 1);
  await near(grads[0].slice(0, 0, null, 0), aux.sum([0, 1, 2]), 1e-5);
  expect(await weights(0.25).eq(aux).all().item()).toBeFalsy();
  expect(await weights(1).abs().max().item()).toBe(0);
});
