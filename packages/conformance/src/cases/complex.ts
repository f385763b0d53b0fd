/** What a backend sees of complex numbers: operands of stride 2 that take turns in one buffer. */
import { complex, type DeviceBuffer } from '@custos/core';
import { BOTH } from '../agree.js';
import { check, same } from '../assert.js';
import type { Case } from '../context.js';
import { COMPLEX_TOLERANCE } from '../tolerances.js';
import { COMPLEX_UNARY } from './complex-table.js';
import { group, test } from './define.js';
import { agreesWithPyTorch } from './transformations.js';

const COUNT = 1001;

function chain(dtype: 'f32' | 'f64'): Case {
  return test(`a chain of arithmetic on parts of ${dtype}`, async (context) => {
    context.needDTypes(dtype);
    const { device } = context;
    const x = device.arange(COUNT, { dtype });
    const z = complex(x, x.neg().add(3));
    const run = (w: typeof z): typeof z => w.mul(w.flip()).conj().add(w);
    const expected = Array.from({ length: COUNT }, (_, i) => {
      const j = COUNT - 1 - i;
      return [i * j - (3 - i) * (3 - j) + i, -(i * (3 - j) + (3 - i) * j) + 3 - i];
    }).flat();
    same(await run(z).read(), expected, 'the eager values');
    using compiled = device.compile(run);
    const before = device.stats().launches;
    same(await compiled(z).read(), expected, 'the compiled values');
    same(device.stats().launches - before, 1, 'the launches');
  });
}

export function complexCases(thorough: boolean): Case[] {
  return group('complex', [
    (thorough ? (['f32', 'f64'] as const) : (['f32'] as const)).map(chain),
    test('a write to one part leaves the other', async ({ device }) => {
      const z = device.from([{ re: 1, im: 2 }, { re: 3, im: 4 }, { re: 5, im: 6 }]); // prettier-ignore
      using swap = device.compile((w: typeof z) => void w.imag.assign(w.real.add(w.imag)));
      swap(z);
      z.real.slice([1]).fill(0);
      same(await z.flip().read(), [0, 11, 0, 7, 1, 3], 'the parts');
    }),
    (thorough ? COMPLEX_UNARY : (['acos'] as const)).map((name) =>
      test(`${name} is as precise in c64 as its tolerance says`, async (context) => {
        context.needDTypes('f64');
        const { device } = context;
        const part = (step: number): DeviceBuffer<'f32'> =>
          device.from(
            Float32Array.from(
              { length: 4000 },
              (_, i) => (i & (step > 2 ? 1 : 2) ? 1 : -1) * 2 ** (16 * ((i * step) % 1) - 11),
            ),
          );
        const z = complex(part(Math.SQRT2), part(Math.PI));
        const [exact, found] = [z.cast('c128')[name as 'exp'](), z[name as 'exp']()];
        const error = await found.sub(exact).abs().div(exact.abs()).max().item();
        check(
          error <= COMPLEX_TOLERANCE * 2 ** -23,
          `the error, ${error / 2 ** -23} ulp, is at most ${COMPLEX_TOLERANCE}`,
        );
      }),
    ),
    test('a quotient and its derivatives', async ({ device }) => {
      for (const mode of thorough ? BOTH : (['compiled'] as const))
        await agreesWithPyTorch(device, 'complex div', 'f32', mode);
    }),
  ]);
}
