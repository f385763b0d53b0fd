import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { evolve } from '../dist/vortices/flow.js';

async function onGrid(n, run) {
  using device = await CPU.open();
  const x = device.linspace(0, 2 * Math.PI, n, { endpoint: false });
  await run(x, x.unsqueeze(1));
}

const distance = (a, b) => a.sub(b).abs().max().item();

test("Taylor and Green's vortex keeps its shape, and decays at the exact rate", () =>
  onGrid(24, async (x, y) => {
    const start = x.mul(2).sin().mul(y.mul(3).sin());
    const end = evolve(start, { viscosity: 0.02, duration: 2, steps: 20 });
    expect(await distance(end, start.mul(Math.exp(-13 * 0.02 * 2)))).toBeLessThan(1e-5);
  }));

test('a faint ripple is carried by the flow, in its direction and at its speed', () =>
  onGrid(32, async (x, y) => {
    // The vorticity −cos y is that of u = sin y. To first order, cos 8x changes by 8 sin y sin 8x, less its own flow's 1/64.
    const [flow, size, duration] = [y.cos().neg(), 0.01, 0.01];
    const start = flow.add(x.mul(8).cos().mul(size));
    const change = evolve(start, { viscosity: 0, duration, steps: 1 })
      .sub(start)
      .div(size * duration);
    const expected = y
      .sin()
      .mul(x.mul(8).sin())
      .mul(8 * (1 - 1 / 64));
    expect(await change.mul(expected).mean().div(expected.square().mean()).item()).toBeCloseTo(1, 2);
  }));

test('without viscosity, the mean square of the vorticity stays while the field changes', () =>
  onGrid(48, async (x, y) => {
    const start = x.sin().add(y.mul(2).cos()).add(x.mul(3).add(y).sin());
    const end = evolve(start, { viscosity: 0, duration: 2, steps: 50 });
    expect(await distance(end, start)).toBeGreaterThan(1);
    expect(await end.square().mean().item()).toBeCloseTo(1.5, 4);
  }));
