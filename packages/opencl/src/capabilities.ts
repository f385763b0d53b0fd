/** What core and the kernel templates are told of a device. */
import { DeviceUnavailableError, type DeviceInfo } from '@custos/core';
import { environment, GPU_LIMITS, type GpuTarget, type Limits } from '@custos/core/backend';
import type { DeviceFacts } from './addon.js';

/** Keeps a launch's global size inside 32 bits on every axis, which is all that some drivers handle. */
const MAX_THREADS_PER_AXIS = 2 ** 31;

const DTYPES = ['bool', 'i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'i64', 'u64', 'f16', 'bf16', 'f32'] as const;

export function hasExtension(facts: DeviceFacts, name: string): boolean {
  return facts.extensions.split(' ').includes(name);
}

function unifiedMemoryAllowed(): boolean {
  const setting = environment('CUSTOS_USE_UNIFIED')?.toLowerCase() ?? 'true';
  if (setting === 'true' || setting === '1') return true;
  if (setting === 'false' || setting === '0') return false;
  throw new DeviceUnavailableError(`open: CUSTOS_USE_UNIFIED=${setting} is neither true nor false`);
}

export function infoOf(facts: DeviceFacts): DeviceInfo {
  // A scatter adds f64 by a 64-bit compare-and-exchange.
  const f64 = hasExtension(facts, 'cl_khr_fp64') && hasExtension(facts, 'cl_khr_int64_base_atomics');
  return Object.freeze({
    backend: 'opencl',
    name: facts.name.trim(),
    dtypes: Object.freeze(f64 ? [...DTYPES, 'f64' as const] : DTYPES),
    unifiedMemory: unifiedMemoryAllowed() && facts.unifiedMemory,
    maxBufferBytes: facts.maxBufferBytes - (facts.maxBufferBytes % 16),
    kernelLanguage: 'opencl',
  });
}

export function isPocl(facts: DeviceFacts): boolean {
  return facts.platform === 'Portable Computing Language';
}

export function isNvidia(facts: DeviceFacts): boolean {
  return facts.platform === 'NVIDIA CUDA';
}

export function targetOf(facts: DeviceFacts): GpuTarget {
  // A CPU runs a group as a loop, and keeps every item's variables on the stack across a barrier.
  const [wanted, sharedBytes] = facts.type === 'cpu' ? [256, 16 * 1024] : [1024, 48 * 1024];
  const maxGroupSize = 2 ** Math.floor(Math.log2(Math.min(wanted, facts.maxGroupSize, facts.maxBlock[0])));
  return {
    maxGroupSize,
    maxGroups: [MAX_THREADS_PER_AXIS / maxGroupSize, 65_535, 65_535],
    sharedBytes: Math.min(facts.localBytes, sharedBytes),
    subgroupSize: isNvidia(facts) ? 32 : 0,
    computeUnits: facts.computeUnits,
  };
}

export function limitsOf(facts: DeviceFacts): Limits {
  // Each operand takes a pointer, an offset and its strides among the arguments, of which only 1 KiB is guaranteed.
  return facts.parameterBytes >= 4096 ? GPU_LIMITS : { ...GPU_LIMITS, operands: 10, scalars: 16 };
}
