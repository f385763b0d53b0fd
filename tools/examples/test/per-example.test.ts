import { valueAndGrad, vmap } from '@custos/core';
import { CPU } from '@custos/cpu';
import { crossEntropy } from '@custos/nn';
import { expect, test } from 'vitest';
import { PIXELS } from '../dist/mnist/data.js';
import { Net } from '../dist/mnist/model.js';

test.each([false, true])(
  "the demo's per-example gradients launch as much for 512 as for 2 (compiled: %s)",
  async (compiled) => {
    using device = await CPU.open();
    const net = new Net(device.rng(1));
    const gradients = ({ images, labels }) =>
      valueAndGrad(() => crossEntropy(net.forward(images), labels, { reduction: 'sum' }), net.parameters()).grads;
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
      for (const [name, total] of Object.entries(gradients(digits)))
        expect(await found[name].mean(0).sub(total.div(count)).abs().max().item()).toBeLessThan(1e-5);
    }
    expect(launches[1]).toBe(launches[0]);
  },
);
