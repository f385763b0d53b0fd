import type { Device, OpenOptions } from '@custos/core';
import { CPU, Stack } from '@custos/cpu';
import { CUDA } from '@custos/cuda';
import { Network } from '@custos/network';
import { OpenCL } from '@custos/opencl';
import { WGPU } from '@custos/wgpu';

export type Open = (options?: OpenOptions) => Promise<Device>;

export const BACKENDS: Readonly<Record<string, Open>> = {
  cpu: (options) => CPU.open({ ...options, engine: 'native' }),
  js: (options) => CPU.open({ ...options, engine: 'js' }),
  stack: (options) => Stack.open(options),
  cuda: (options) => CUDA.open(options),
  opencl: (options) => OpenCL.open(options),
  wgpu: (options) => WGPU.open(options),
  // The command runs the server, on loopback.
  network: (options) =>
    Network.open({ ...options, url: process.env['CUSTOS_NETWORK_URL']!, token: process.env['CUSTOS_NETWORK_TOKEN']! }),
};

/** Whether the device has memory of its own, which can be filled without endangering the host. */
export async function hasOwnMemory({ info }: Device): Promise<boolean> {
  if (info.backend === 'wgpu') return (await WGPU.list()).some(({ name, software }) => name === info.name && !software);
  return info.backend === 'cuda' || (info.backend === 'opencl' && !(await OpenCL.list())[0]!.software);
}
