// What `checkpoint` saves under `compile`.
import { checkpoint, scan, valueAndGrad } from '@custos/core';
import { describe, expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

const [ROWS, WIDTH, DEPTH] = [256, 16, 4];
const ACTIVATION = ROWS * WIDTH * 4;

const LAYERS = {
  products: (h, w, b) => h.matmul(w).add(b).tanh(),
  'element-wise steps': (h, w, b) => h.mul(w.slice(0)).add(b).sin(),
};

function plannedActivations(compiled) {
  return Number(compiled.explain().match(/memory plan: .*, (\d+) bytes/)[1]) / ACTIVATION;
}

async function expectClose(got, wanted) {
  const [a, b] = await Promise.all([got, wanted].map(valuesOf));
  const scale = Math.max(...b.map(Math.abs));
  expect(scale).toBeGreaterThan(0);
  expect(Math.max(...a.map((value, i) => Math.abs(value - b[i])))).toBeLessThan(1e-4 * scale);
}

describe.each([{ frozen: false }, { frozen: true }])('with %o', (options) => {
  test.each(Object.keys(LAYERS))('blocks of %s hold one input each, with an update after them', async (name) => {
    const device = await openCpu();
    const rng = device.rng(1);
    const blocks = 16;
    const x = rng.normal([ROWS, WIDTH]);
    const weights = Array.from({ length: blocks * DEPTH }, () => [
      rng
        .normal([WIDTH, WIDTH])
        .mul(0.1)
        .add(name === 'products' ? device.eye(WIDTH) : 1),
      rng.normal([WIDTH]).mul(0.1),
    ]);
    const block = (h, first) => weights.slice(first, first + DEPTH).reduce((y, [w, b]) => LAYERS[name](y, w, b), h);
    const step = (wrap) => {
      const loss = () => {
        let h = x;
        for (let place = 0; place < blocks; place++) h = wrap(block)(h, place * DEPTH);
        return h.mul(h).sum();
      };
      return valueAndGrad(loss, weights.flat()).grads.map((grad) => grad.mul(0.5));
    };
    const [plain, saving] = [(fn) => fn, checkpoint].map((wrap) => device.compile(() => step(wrap), options));
    const [wanted, got] = [step((fn) => fn), saving()];
    for (const place of [0, 1, got.length - 1]) await expectClose(got[place], wanted[place]);
    plain();
    const gradients = (blocks * DEPTH * WIDTH) / ROWS;
    expect(plannedActivations(plain)).toBeGreaterThan((blocks * DEPTH) / 2);
    expect(plannedActivations(saving)).toBeLessThan(blocks + 3 * DEPTH + gradients);
  });

  test('the gradient of a scan is two loops, whatever the length', async () => {
    const device = await openCpu();
    const rng = device.rng(2);
    const [w, b, init] = [rng.normal([WIDTH, WIDTH]).mul(0.2), rng.normal([WIDTH]), rng.normal([2, WIDTH])];
    const cell = (h, x) => LAYERS.products(h.add(x), w, b);
    const compiled = device.compile(
      (xs) => valueAndGrad(() => scan((h, x) => [cell(h, x), h], init, xs)[1].sum(), [w, xs]).grads,
      options,
    );
    const lines = [];
    for (const length of [5, 200]) {
      const xs = rng.normal([length, 2, WIDTH]);
      const unrolled = () => {
        let [h, total] = [init, device.zeros([])];
        for (let pass = 0; pass < length; pass++) [h, total] = [cell(h, xs.slice(pass)), total.add(h.sum())];
        return total;
      };
      const [got, wanted] = [compiled(xs), valueAndGrad(unrolled, [w, xs]).grads];
      for (const place of [0, 1]) await expectClose(got[place], wanted[place]);
      expect(compiled.explain().match(/loop of/g)).toHaveLength(2);
      lines.push(compiled.explain().match(/^\d+ kernels/)[0]);
    }
    expect(lines[1]).toBe(lines[0]);
  });
});
