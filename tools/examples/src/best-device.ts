import { openFirst, type Device } from '@custos/core';
import { CPU } from '@custos/cpu';
import { CUDA } from '@custos/cuda';
import { OpenCL } from '@custos/opencl';
import { WGPU } from '@custos/wgpu';

/** A GPU if there is one, else the CPU. The environment variable CUSTOS_DEVICE forces a backend. */
export function openBestDevice(): Promise<Device> {
  return openFirst([CUDA, WGPU, OpenCL, CPU]);
}

export function describe({ info }: Device): string {
  return `${info.name} (${[info.backend, info.engine].filter(Boolean).join(', ')})`;
}
