import { DTypeError, valueAndGrad, vjp } from '@custos/core';
import { CPU } from '@custos/cpu';
import { CUDA } from '@custos/cuda';
import { OpenCL } from '@custos/opencl';
import { WGPU } from '@custos/wgpu';
import { expect, test } from 'vitest';
import { squareplus } from '../dist/squareplus/index.js';

const required = process.env.CUSTOS_REQUIRE?.split(',') ?? [];

/** x = y - 1/y inverts the function, so these are exact pairs. */
const outputs = [1e-15, 1e-3, 0.25, 0.5, 1, 2, 4, 1e3, 1e30];
const inputs = outputs.map((y) => y - 1 / y);
const slopes = outputs.map((y) => 1 / (1 + y ** -2));

async function expectNear(buffer, expected) {
  const ratios = Array.from(await buffer.read(), (value, i) => value / expected[i]);
  expect(ratios).toEqual(expected.map(() => expect.closeTo(1, 5)));
}

for (const Backend of [CPU, CUDA, OpenCL, WGPU]) {
  const present = required.includes(Backend.backend) || (await Backend.list()).length > 0;
  if (!present) console.warn(`Not tried: squareplus on ${Backend.backend}. Install its driver to test it.`);

  test.runIf(present)(`squareplus and its gradient on ${Backend.backend}`, async () => {
    using device = await Backend.open();
    const x = device.from(inputs);
    await expectNear(squareplus(x), outputs);
    await expectNear(squareplus(x.flip(0)), outputs.toReversed());
    await expectNear(
      vjp(() => squareplus(x), [x], device.full(x.shape, 3)).grads[0],
      slopes.map((slope) => 3 * slope),
    );

    const gradient = device.compile((at) => valueAndGrad(() => squareplus(at).sum(), [at]).grads[0]);
    await expectNear(gradient(x), slopes);
    await expectNear(gradient(x.flip(0).clone()), slopes.toReversed());

    expect(
      await squareplus(device.zeros([1000, 3]))
        .sum()
        .item(),
    ).toBe(3000);
    expect(squareplus(device.zeros([0, 3])).shape).toEqual([0, 3]);
    expect(() => squareplus(x.cast('i32'))).toThrow(DTypeError);
  });
}
