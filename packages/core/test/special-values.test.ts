import { afterAll, expect, test } from 'vitest';
import NUMPY from './fixtures/special-values.json' with { type: 'json' };
import { openCpu, valuesOf } from './support/cpu.js';

const device = await openCpu({}, afterAll);
const numbers = (text) => text.split(' ').map(Number);
const ERROR = { f16: 2 ** -10, f32: 2 ** -22, f64: 2 ** -51 };

test.each(Object.keys(NUMPY))("the standard's special cases in %s, signs of zero included", async (dtype) => {
  const { x: given, ...results } = NUMPY[dtype];
  const x = device.from(numbers(given), { dtype });
  for (const [name, text] of Object.entries(results)) {
    const expected = numbers(text);
    const found = await valuesOf(expected.length === x.size ? x[name]() : x.unsqueeze(1)[name](x));
    const allowed = name === 'nextAfter' ? 0 : ERROR[dtype];
    const near = found.map((value, i) => (Math.abs(value / expected[i] - 1) < allowed ? expected[i] : value));
    expect.soft(near, name).toEqual(expected);
  }
});

test.each([
  ['f32', 10],
  ['f64', 22],
])('log10 of a power of ten is whole in %s', async (dtype, most) => {
  const exponents = Array.from({ length: 2 * most + 1 }, (_, i) => i - most);
  const powers = exponents.map((n) => Number(`1e${n}`));
  expect(await valuesOf(device.from(powers, { dtype }).log10())).toEqual(exponents);
});

test('a Scalar has the same functions', async () => {
  const fn = (x, s) => x.add(s.nextAfter(0).sub(s).copySign(1).log2()).add(s.hypot(4).logAddExp(-Infinity));
  expect(await device.compile(fn, { frozen: true })(device.zeros([]), 3).item()).toBe(-46);
});
