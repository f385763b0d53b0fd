import { expect, test } from 'vitest';
import { CPU } from '../../dist/index.js';

test('a fused row gives the same values where there is no room to keep them all between its passes', async () => {
  using device = await CPU.open({ engine: 'native' });
  const length = 2 ** 17;
  const values = Float64Array.from({ length }, (_, i) => Math.sin(i));
  const softmax = (row) => {
    const terms = row.map(Math.exp);
    const total = terms.reduce((sum, term) => sum + term);
    return terms.map((term) => (term / total) * length);
  };
  const twice = device.compile((x) => x.tanh().softmax(1).mul(length).softmax(1).mul(length));
  const result = await twice(device.from(values).broadcastTo([4, length]).contiguous())
    .slice(3)
    .read();
  expect(twice.explain()).toMatch(/^1 kernel/);
  const expected = softmax(softmax(values.map(Math.tanh)));
  expect(expected.reduce((worst, value, i) => Math.max(worst, Math.abs(value - result[i])), 0)).toBeLessThan(1e-10);
});
