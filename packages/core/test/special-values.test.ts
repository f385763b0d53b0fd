import { inspect } from 'node:util';
import { afterAll, expect, test } from 'vitest';
import NUMPY from './fixtures/special-values.json' with { type: 'json' };
import { openCpu, valuesOf } from './support/cpu.js';

const device = await openCpu({}, afterAll);
const numbers = (text) => text.split(' ').map(Number);
const ERROR = { f16: 2 ** -10, f32: 2 ** -22, f64: 2 ** -51 };

test.each(['f16', 'f32', 'f64'])("the standard's special cases in %s, signs of zero included", async (dtype) => {
  const { x: given, ...results } = NUMPY[dtype];
  const x = device.from(numbers(given), { dtype });
  for (const [name, text] of Object.entries(results)) {
    const expected = await valuesOf(device.from(numbers(text), { dtype }));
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

test.each(['c64', 'c128'])('branch cuts, zeros, infinities and NaN in %s are as in NumPy', async (dtype) => {
  const { x: given, ...results } = NUMPY[dtype];
  const Parts = dtype === 'c64' ? Float32Array : Float64Array;
  const parts = Parts.from(numbers(given));
  const z = device.from(parts, { dtype, shape: [parts.length / 2] });
  const wrong = [];
  for (const [name, text] of Object.entries(results)) {
    const [expected, found] = [Parts.from(numbers(text)), await z[name]().read()];
    const width = expected.length / z.size;
    found.forEach((value, i) => {
      const place = Math.floor(i / width);
      const [at, whole] = [
        parts.subarray(2 * place, 2 * place + 2),
        expected.subarray(width * place, width * place + width),
      ];
      const allowed = 8 * ERROR[z.real.dtype] * Math.max(...whole.filter(Number.isFinite).map(Math.abs), 0);
      // C leaves the sign open where a part has no value, or an angle is infinite.
      const signIsOpen =
        whole.some(Number.isNaN) ||
        at.some(Number.isNaN) ||
        (/^(exp|sin|cos|tan)/.test(name) && !at.every(Number.isFinite));
      if (Object.is(value, expected[i]) || (signIsOpen && Math.abs(value) === Math.abs(expected[i]))) return;
      if (expected[i] !== 0 || value !== 0 ? Math.abs(value - expected[i]) <= allowed : false) return;
      // Here NumPy's log1p rounds 1 + z, and its acosh departs from the standard.
      if (name === 'log1p' ? value === at[0] && at[0] !== 0 : name === 'acosh' && at[0] === 0 && Number.isNaN(at[1]))
        return;
      wrong.push(`${name}(${inspect([...at])})[${i % width}]: ${inspect(value)}, not ${inspect(expected[i])}`);
    });
  }
  expect(wrong).toEqual([]);
});
