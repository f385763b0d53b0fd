/** `attention`'s decomposition, where it takes several blocks of queries. */
import { attention, jvp, stack, valueAndGrad, vmap, where } from '@custos/core';
import { afterAll, describe, expect, test } from 'vitest';
import { FORMS, openCpu } from './support/cpu.js';
import { expectNear, numbersOf } from './support/references.js';

const device = await openCpu({}, afterAll);
const rng = device.rng(1);
const normal = (shape, dtype = 'f64') => rng.normal(shape, { dtype });
const near = async (found, expected, tolerance = 1e-11) =>
  expectNear(await numbersOf(found), await numbersOf(expected), tolerance, 'the values');

describe('over several blocks of queries', () => {
  const [queries, keys] = [70, 33_000];
  const inputs = [normal([1, 2, queries, 1]), normal([1, 1, keys, 1]), normal([1, 1, keys, 1]), normal([keys])];
  const place = device
    .arange(queries)
    .unsqueeze(1)
    .add(keys - queries);
  const isSeen = device.arange(keys).le(place);
  const blockwise = (q, k, v, mask) => attention(q, k, v, { mask, causal: true });
  const plain = (q, k, v, mask) => where(isSeen, q.matmul(k.mT).add(mask), -Infinity).softmax().matmul(v);

  test('second derivatives, of a float mask too, are those of the plain formula', async () => {
    const measure = (attend) =>
      jvp(
        () =>
          valueAndGrad(
            () =>
              attend(...inputs)
                .sin()
                .sum(),
            inputs,
          ).grads,
        inputs,
        inputs,
      );
    const [found, expected] = [device.compile(() => measure(blockwise))(), device.scope(() => measure(plain))];
    for (const key of ['value', 'tangent']) for (const i of inputs.keys()) await near(found[key][i], expected[key][i]);
  });

  test('vmap gives what a loop does', async () => {
    const [q, ...rest] = inputs;
    const lanes = [q, q.neg()];
    await near(vmap((x) => blockwise(x, ...rest))(stack(lanes)), stack(lanes.map((x) => blockwise(x, ...rest))));
  });
});

test.each(FORMS.slice(0, 2))(
  '%s, memory does not grow with the square of the length, to the second derivative',
  async (_, form) => {
    const peakAt = async (length) => {
      const own = await openCpu();
      const x = own.ones([1, 1, length, 1], { dtype: 'f64' });
      const slopes = () => valueAndGrad(() => attention(x, x, x, { causal: true }).sum(), [x]).grads[0];
      form(own, () => jvp(slopes, [x], [x]).tangent)();
      return own.stats().peakBytes;
    };
    expect(await peakAt(4096)).toBeLessThan(1.25 * (await peakAt(2048)));
  },
);
