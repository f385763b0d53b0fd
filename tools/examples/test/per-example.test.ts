import { valueAndGrad, vmap } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { PIXELS } from '../dist/mnist/data.js';
import { crossEntropy, randomWeights } from '../dist/mnist/model.js';

test.each([false, true])(
  "the demo's per-example gradients launch as much for 512 as for 2 (compiled: %s)",
  async (compiled) => {
    using device = await CPU.open();
    const weights = randomWeights(device, 1);
    const gradients = (digits) => valueAndGrad(() => crossEntropy(weights, digits), weights).grads;
    const each = vmap(({ images, labels }) => gradients({ images: images.unsqueeze(0), labels: labels.unsqueeze(0) }));
    const run = compiled ? device.compile(each) : each;
    const launches = [];
    for (const count of [2, 512]) {
      const rng = device.rng(count);
      const digits = {
        images: rng.integers(0, 256, [count, PIXELS], { dtype: 'u8' }),
        labels: rng.integers(0, 10, [count]),
      };
      const before = device.stats().launches;
      const found = run(digits);
      launches.push(device.stats().launches - before);
      for (const [name, mean] of Object.entries(gradients(digits)))
        expect(await found[name].mean(0).sub(mean).abs().max().item()).toBeLessThan(1e-5);
    }
    expect(launches[1]).toBe(launches[0]);
  },
);
