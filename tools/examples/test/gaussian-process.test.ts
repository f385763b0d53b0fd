import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { fit } from '../dist/gaussian-process/process.js';

test('the fit finds the noise in a series, and forecasts its cycle within the stated deviations', async () => {
  using device = await CPU.open();
  const times = device.linspace(-5, 7, 145);
  const truth = times.mul(2 * Math.PI).sin().mul(3).add(times); // prettier-ignore
  const values = truth.add(device.rng(1).normal([145]).mul(0.3));
  const before = device.stats().liveBytes;
  const { settings, losses, means, deviations } = await fit(times.slice([0, 121]), values.slice([0, 121]), times, 80);
  expect(device.stats().liveBytes).toBe(before);
  expect(losses.at(-1)).toBeLessThan(losses[0] - 0.5);
  expect(settings.noise).toBeGreaterThan(0.2);
  expect(settings.noise).toBeLessThan(0.4);
  for (const [i, value] of (await truth.toArray()).entries())
    expect(Math.abs(means[i] - value)).toBeLessThan(3 * deviations[i]);
  expect(Math.max(...deviations)).toBeLessThan(1.5);
});
