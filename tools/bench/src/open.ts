import type { Device } from '@custos/core';
import type { DeviceName } from './contenders.js';

const CLASS_NAMES: Record<DeviceName, string> = { cpu: 'CPU', cuda: 'CUDA', opencl: 'OpenCL', wgpu: 'WGPU' };

/** Only the one backend is imported, as in a user's program. */
export async function open(name: DeviceName, options: object): Promise<Device> {
  const exported = (await import(`@custos/${name}`)) as Record<string, { open(options: object): Promise<Device> }>;
  return exported[CLASS_NAMES[name]]!.open(options);
}
