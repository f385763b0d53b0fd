/** Array functions on values at the ends of a dtype, beyond them, or out of order. */
import { readFileSync } from 'node:fs';
import { cond, convolve, einsum, IndexError, interp, valueAndGrad, vmap } from '@custos/core';
import { watchKernels } from '@custos/core/backend';
import { afterAll, describe, expect, test } from 'vitest';
import { FORMS, openCpu, valuesOf } from './support/cpu.js';

const device = await openCpu({}, afterAll);
const NUMPY = JSON.parse(readFileSync(new URL('fixtures/extreme-values.json', import.meta.url), 'utf8'));
const numbers = (words) => words.split(' ').map(Number);
const vector = (words, dtype) => device.from(Float32Array.from(numbers(words))).bitcast(dtype);
const unsigned = (values) => values.map((value) => value + 0);

describe.each(FORMS)('%s', (_, form) => {
  // The values are NumPy's in float64, rounded.
  test.each([
    ['ij,jk,kl->il', 'f16', [256, 256, 2 ** -10], 256],
    ['ij,jk,kl->il', 'f16', [2 ** -14, 2 ** -14, 2 ** 14], 2 ** -12],
    ['ij,ij,ij->ij', 'f16', [512, 512, 2 ** -10], 256],
    ['ij,kl->k', 'f16', [2 ** 15, 2 ** -10], 256],
    ['ij,jk->i', 'f16', [2 ** -10, 2 ** 15], 128],
    ['ij,ij,ij->ij', 'bf16', [17, 17, 3], 868],
  ])('einsum %s of %s %j rounds once', async (subscripts, dtype, fills, expected) => {
    const operands = fills.map((fill) => device.full([2, 2], fill, { dtype }));
    const found = form(device, () => einsum(subscripts, ...operands))();
    expect(found.dtype).toBe(dtype);
    expect(new Set(await valuesOf(found.cast('f32')))).toEqual(new Set([expected]));
  });

  test('einsum takes integers that f16 cannot hold', async () => {
    const [large, small] = [device.full([2], 2 ** 20, { dtype: 'i32' }), device.full([2], 2 ** -10, { dtype: 'f16' })];
    const found = form(device, () => einsum('i,i', large, small))();
    expect([found.dtype, await found.item()]).toEqual(['f16', 2048]);
  });

  test('convolve gives NaN and infinities only where NumPy does', async () => {
    for (const [dtype, mode, a, b, expected] of NUMPY.convolutions) {
      const found = form(device, (x, y) => convolve(x, y, { mode }))(vector(a, dtype), vector(b, dtype));
      expect(unsigned(await valuesOf(found)), `${dtype} ${mode}: ${a} * ${b}`).toEqual(unsigned(numbers(expected)));
    }
  });

  test('complex quotients are right at both ends of the range', async () => {
    const [z, w, quotients] = NUMPY.quotients;
    const found = await valuesOf(form(device, (x, y) => x.div(y))(vector(z, 'c64'), vector(w, 'c64')));
    numbers(quotients).forEach((part, i, all) => {
      if (!Number.isFinite(part)) return expect(found[i], `part ${i}`).toBe(part);
      const size = Math.min(Math.hypot(part, all[i ^ 1]), 2 ** 128);
      expect(Math.abs(found[i] - part), `part ${i}`).toBeLessThanOrEqual(size * 2 ** -21 + 2 ** -148);
    });
    const largest = device.from({ re: 1.7e308, im: 1.7e308 }, { dtype: 'c128' });
    expect(await form(device, (x) => x.div(x))(largest).item()).toEqual({ re: 1, im: 0 });
  });

  test('edges and points in a buffer must not decrease', async () => {
    const x = device.from([0.5, 1, 2.5]);
    const counts = form(device, (edges) => x.histogram(edges).counts);
    const heights = form(device, (points) => interp(x, points, points.mul(2)));
    expect(await valuesOf(counts(device.from([0, 1, 1, 3])))).toEqual([1, 0, 2]);
    expect(await valuesOf(heights(device.from([0, 1, 1, 3])))).toEqual([1, 2, 5]);
    for (const run of [counts, heights]) {
      for (const wrong of [device.from([0, 2, 1, 3]), device.from([0, NaN, 2, 3])]) {
        const error = await (async () => run(wrong).read())().catch((caught) => caught);
        expect(error).toBeInstanceOf(IndexError);
        expect(error.message).toMatch('must not decrease');
      }
    }
  });
});

test('the order is checked in each lane, and not in a branch that is not taken', async () => {
  const counts = (edges) => device.from([0.5, 1.5]).histogram(edges).counts;
  const rows = device.from([[0, 1, 2], [0, 2, 3], [0, 2, 1]]); // prettier-ignore
  expect(await valuesOf(vmap(counts)(rows.slice([0, 2])))).toEqual([1, 1, 2, 0]);
  expect(() => vmap(counts)(rows)).toThrow(IndexError);
  const [wrong, right] = [2, 0].map((row) => () => counts(rows.slice(row)));
  expect(await valuesOf(cond(device.from(false), wrong, right))).toEqual([1, 1]);
});

test('the gradient of einsum passes through steps that f16 cannot hold', async () => {
  const [a, b, c] = [256, 256, 2 ** -10].map((fill) => device.full([2, 2], fill, { dtype: 'f16' }));
  const { grads } = valueAndGrad(() => einsum('ij,jk,kl->', a, b, c), [a]);
  expect(await grads[0].toArray()).toEqual([[1, 1], [1, 1]]); // prettier-ignore
});

test('an einsum of two f16 matrices is one product, in f16 throughout', async () => {
  const own = await openCpu();
  const x = own.ones([4, 4], { dtype: 'f16' });
  const kernels = [];
  watchKernels(own, ({ kind, operands }) => kernels.push([kind, ...operands.map(({ dtype }) => dtype)]));
  einsum('ij,jk', x, x);
  expect(kernels).toEqual([[expect.stringMatching(/gemm/i), 'f16', 'f16', 'f16']]);
});
