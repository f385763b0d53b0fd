import { CPU } from '@custos/cpu';
import { onTestFinished } from 'vitest';

/** A CPU device for one test. */
export async function openCpu(options = {}) {
  const device = await CPU.open(options);
  onTestFinished(() => device.dispose());
  return device;
}

export function launchesOf(device, run) {
  const before = device.stats().launches;
  run();
  return device.stats().launches - before;
}

export async function valuesOf(buffer) {
  return [...(await buffer.read())];
}
