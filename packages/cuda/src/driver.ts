/** Loading the driver, and what it says of each card. */
import { DeviceUnavailableError, type DeviceDescription } from '@custos/core';
import { codeOf, messageOf, type GpuTarget } from '@custos/core/backend';
import { addon, type NativeDriver } from './native.js';

const DRIVER_FILE = process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1';

/** Values of `CUdevice_attribute`. */
export const ATTRIBUTES = {
  MAX_THREADS_PER_BLOCK: 1,
  MAX_BLOCK_DIM_Z: 4,
  MAX_GRID_DIM_X: 5,
  MAX_GRID_DIM_Y: 6,
  MAX_GRID_DIM_Z: 7,
  MAX_SHARED_MEMORY_PER_BLOCK: 8,
  WARP_SIZE: 10,
  MULTIPROCESSOR_COUNT: 16,
  COMPUTE_CAPABILITY_MAJOR: 75,
  COMPUTE_CAPABILITY_MINOR: 76,
  CONCURRENT_MANAGED_ACCESS: 89,
  MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: 97,
} as const;

export interface Card extends DeviceDescription {
  /** 90 for compute capability 9.0. */
  readonly architecture: number;
  readonly totalBytes: number;
  readonly target: GpuTarget;
  /** What a block may have when it asks at the launch. `target.sharedBytes` bounds only what its source declares. */
  readonly maxSharedBytes: number;
  readonly maxBlockDepth: number;
  /** Whether the host may touch managed memory while kernels run. Elsewhere that would end the process. */
  readonly managedMemory: boolean;
}

export function loadDriver(): NativeDriver {
  const native = addon();
  try {
    return native.loadDriver(DRIVER_FILE);
  } catch (error) {
    const problem = codeOf(error) ? 'the NVIDIA driver found no usable card' : 'no NVIDIA driver could be loaded';
    throw new DeviceUnavailableError(
      `cuda: ${problem} (${messageOf(error)}). It needs an NVIDIA card, and a driver for CUDA 12 or later (version 525 or later)`,
    );
  }
}

export function listCards(driver: NativeDriver): DeviceDescription[] {
  const release = `NVIDIA, for CUDA ${Math.floor(driver.version / 1000)}.${(driver.version % 1000) / 10}`;
  return Array.from({ length: driver.count }, (_, index) => ({
    backend: 'cuda',
    index,
    name: driver.name(index),
    driver: release,
  }));
}

export function describeCard(driver: NativeDriver, description: DeviceDescription): Card {
  const get = (name: keyof typeof ATTRIBUTES): number => driver.attribute(description.index, ATTRIBUTES[name]);
  return {
    ...description,
    architecture: get('COMPUTE_CAPABILITY_MAJOR') * 10 + get('COMPUTE_CAPABILITY_MINOR'),
    totalBytes: driver.totalBytes(description.index),
    target: {
      maxGroupSize: get('MAX_THREADS_PER_BLOCK'),
      maxGroups: [get('MAX_GRID_DIM_X'), get('MAX_GRID_DIM_Y'), get('MAX_GRID_DIM_Z')],
      sharedBytes: get('MAX_SHARED_MEMORY_PER_BLOCK'),
      subgroupSize: get('WARP_SIZE'),
      computeUnits: get('MULTIPROCESSOR_COUNT'),
    },
    maxSharedBytes: get('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN'),
    maxBlockDepth: get('MAX_BLOCK_DIM_Z'),
    managedMemory: get('CONCURRENT_MANAGED_ACCESS') !== 0,
  };
}
