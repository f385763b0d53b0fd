import { checkpoint, hessian, jacobian, jvp, valueAndGrad, vmap } from '@custos/core';
import { describe, expect, test } from 'vitest';
import { expectClose, FORMS, openCpu } from './support/cpu.js';

const f64 = { dtype: 'f64' };
const asItIs = (fn) => fn;

describe.each(FORMS)('%s', (_, run) => {
  test('a checkpoint changes no value or derivative, and its function, draws and writes happen once', async () => {
    const device = await openCpu();
    const [x, w] = [device.rng(1).normal([2, 3], f64), device.rng(2).normal([3, 3], f64)];
    const by = (wrap, calls) => (rng, scale) => {
      const host = Float64Array.of(1, 2, 3);
      const inner = wrap((a) => a.mul(device.from(host)).sin().mul(scale));
      const block = wrap((a) => {
        calls.push(0);
        const mask = rng.uniform([3], f64);
        const early = a.matmul(w).mul(mask).mul(scale);
        scale.assign(scale.add(1));
        mask.assign(mask.add(1));
        const late = inner(inner(early.tanh()).mul(mask)).mul(early);
        host[0]++;
        return late;
      });
      const value = () => block(vmap(block)(x));
      const loss = () => value().sum();
      return [valueAndGrad(loss, [x, w]), jacobian(value, w), hessian(loss, x), jvp(value, [w], [w]), rng.state, scale];
    };
    const [saving, keeping] = [[], []];
    const fresh = () => [device.rng(3), device.full([], 0.1, f64)];
    await expectClose(run(device, by(checkpoint, saving))(...fresh()), by(asItIs, keeping)(...fresh()), 6);
    expect(saving).toEqual(keeping);
  });

  test('checkpoints save memory, and more when they nest', async () => {
    const bytes = 2 ** 18;
    const peakOf = async (outer, inner) => {
      const device = await openCpu();
      const [x, w] = [device.ones([bytes / 128, 32]), device.eye(32)];
      const repeated = (fn) => (a) => [0, 1, 2, 3].reduce((value) => fn(value), a);
      const layer = (a) => device.scope(() => a.matmul(w).sin());
      const network = repeated(outer(repeated(inner(repeated(layer)))));
      run(device, () => valueAndGrad(() => network(x).sum(), [w]).grads)();
      return device.stats().peakBytes / bytes;
    };
    const [all, some, nested] = [
      await peakOf(asItIs, asItIs),
      await peakOf(checkpoint, asItIs),
      await peakOf(checkpoint, checkpoint),
    ];
    expect(all).toBeGreaterThan(120);
    expect(some).toBeLessThan(45);
    expect(nested).toBeLessThan(30);
  });
});
