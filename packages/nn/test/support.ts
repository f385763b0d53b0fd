import { CPU } from '@custos/cpu';
import { onTestFinished } from 'vitest';

export async function open() {
  const device = await CPU.open({ threads: 1 });
  onTestFinished(() => device.dispose());
  return { device, rng: device.rng(1) };
}

export const distance = (a, b) => a.cast('f64').sub(b.cast('f64')).abs().max().item();

export const FORMS = {
  eager: (_, fn) => fn,
  compiled: (device, fn) => device.compile(fn),
  frozen: (device, fn) => device.compile(fn, { frozen: true }),
};
