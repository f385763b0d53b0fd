import { TOLERANCES } from '@custos/conformance';
import { describe, expect, test } from 'vitest';
import { WGPU } from '../dist/index.js';
import { tryWebGPU } from './adapter.js';

const COUNT = 20000;
const LEAST_NORMAL = 2 ** -126;

/** Evenly spread, in an order that looks random. */
const fraction = (i: number, step = Math.SQRT2) => (i * step) % 1;
const anySize = (i: number) => (i % 2 ? -1 : 1) * 2 ** (253 * fraction(i) - 126);
const nearQuarterTurns = (i: number) => (i * Math.PI) / 2;
const nearOne = (i: number) => 1 + (fraction(i) - 0.5) * 2 ** -(i % 22);

// The places where WGSL's own functions are allowed to be far off.
const SWEEPS = [
  ...['sin', 'cos', 'tan'].flatMap((name) => [
    [name, 'of any size', anySize],
    [name, 'near quarter turns', nearQuarterTurns],
  ]),
  ['log', 'near 1', nearOne],
  ['exp', 'up to its limits', (i: number) => 175 * fraction(i) - 87],
  ...['log1p', 'expm1', 'tanh', 'atan', 'asin', 'sqrt'].map((name) => [name, 'of any size', anySize]),
  ['acos', 'near 1', nearOne],
  ['pow', 'near 1, to high powers', nearOne, (i: number) => (160 * fraction(i, Math.PI) - 80) / Math.log(nearOne(i))],
  ['atan2', 'of any size', anySize, (i: number) => anySize(7 * i + 3)],
];

function ulpsOff(actual: number, exact: number): number {
  if (Object.is(actual, Math.fround(exact)) || Math.abs(actual - exact) < LEAST_NORMAL) return 0;
  return Math.abs(actual - exact) / 2 ** (Math.floor(Math.log2(Math.abs(exact))) - 23);
}

describe.runIf(tryWebGPU)('the function library', () => {
  test.each(SWEEPS)('%s %s', async (name, _, ...generators) => {
    using device = await WGPU.open();
    const inputs = generators.map((generate) => Float32Array.from({ length: COUNT }, (_, i) => generate(i + 1)));
    const [x, ...rest] = inputs.map((values) => device.from(values));
    const actual = await x[name](...rest).read();
    const errors = Array.from(actual, (value, i) => ulpsOff(value, Math[name](...inputs.map((values) => values[i]))));
    expect(Math.max(...errors)).toBeLessThanOrEqual(TOLERANCES[name]);
  });

  test('quotients, roots, remainders and powers that f32 can hold are exact', async () => {
    using device = await WGPU.open();
    const a = device.arange(1, 4000).cast('f32');
    const b = a.flip(0);
    expect(await a.mul(b).div(b).read()).toEqual(await a.read());
    expect(await a.mul(a).sqrt().read()).toEqual(await a.read());
    expect(
      await a
        .mul(2 ** 100)
        .mod(7)
        .read(),
    ).toEqual((await a.read()).map((value) => (value * 2 ** 100) % 7));
    expect(
      await device
        .from([3, 10, -7])
        .pow(device.from([15, 7, 5]))
        .toArray(),
    ).toEqual([3 ** 15, 1e7, -(7 ** 5)]);
  });
});
