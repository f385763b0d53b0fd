import { backendOf, validateKernel, watchKernels } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { onTestFinished } from 'vitest';

/** A CPU device for one test. Every kernel that it is handed is validated. */
export async function openCpu(options = {}) {
  const device = await CPU.open(options);
  onTestFinished(() => device.dispose());
  const { info, limits, runs } = backendOf(device);
  watchKernels(device, (kernel) => validateKernel(kernel, { ...info, limits, runs }));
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
