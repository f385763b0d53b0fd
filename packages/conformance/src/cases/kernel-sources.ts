import type { Device, DeviceInfo } from '@custos/core';
import { MissingCapability } from '../context.js';

export interface KernelSources {
  /** `add_scaled` and `subtract_scaled`, of `(x, y, scale, n)`, in blocks of 64. */
  readonly axpy: string;
  /** `places(out, base)`: each thread of a 6×4×4 grid writes `base` plus its coordinates as decimal digits. */
  readonly places: string;
  /** `reverse_blocks(x)`: reverses each 64 values through shared memory. */
  readonly reverse: string;
}

const bothSigns = (kernel: (name: string, sign: string) => string): string =>
  kernel('add_scaled', '+') + kernel('subtract_scaled', '-');

const KERNEL_SOURCES: Readonly<Record<NonNullable<DeviceInfo['kernelLanguage']>, KernelSources>> = {
  cuda: {
    axpy: bothSigns(
      (name, sign) => `
extern "C" __global__ void ${name}(const float* x, float* y, float scale, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] ${sign}= scale * x[i];
}`,
    ),
    places: `
extern "C" __global__ void places(unsigned* out, unsigned base) {
  unsigned x = blockIdx.x * 2 + threadIdx.x, y = blockIdx.y * 2 + threadIdx.y, z = blockIdx.z * 2 + threadIdx.z;
  out[x + 6 * y + 24 * z] = base + x + 10 * y + 100 * z;
}`,
    reverse: `
extern "C" __global__ void reverse_blocks(float* x) {
  __shared__ float tile[64];
  unsigned i = blockIdx.x * 64 + threadIdx.x;
  tile[threadIdx.x] = x[i];
  __syncthreads();
  x[i] = tile[63 - threadIdx.x];
}`,
  },
  opencl: {
    axpy: bothSigns(
      (name, sign) => `
kernel void ${name}(global const float* x, global float* y, float scale, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] ${sign}= scale * x[i];
}`,
    ),
    places: `
kernel void places(global uint* out, uint base) {
  uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  out[x + 6 * y + 24 * z] = base + x + 10 * y + 100 * z;
}`,
    reverse: `
kernel void reverse_blocks(global float* x) {
  local float tile[64];
  tile[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = tile[63 - get_local_id(0)];
}`,
  },
  wgsl: {
    axpy: `
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> scale: f32;
@group(0) @binding(3) var<uniform> n: i32;
${bothSigns(
  (name, sign) => `
@compute @workgroup_size(64) fn ${name}(@builtin(global_invocation_id) id: vec3u) {
  if (i32(id.x) < n) { y[id.x] ${sign}= scale * x[id.x]; }
}`,
)}`,
    places: `
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<uniform> base: u32;
@compute @workgroup_size(2, 2, 2) fn places(@builtin(global_invocation_id) id: vec3u) {
  out[id.x + 6 * id.y + 24 * id.z] = base + id.x + 10 * id.y + 100 * id.z;
}`,
    reverse: `
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
var<workgroup> tile: array<f32, 64>;
@compute @workgroup_size(64)
fn reverse_blocks(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
  tile[lane] = x[id.x];
  workgroupBarrier();
  x[id.x] = tile[63 - lane];
}`,
  },
};

export function sourcesFor({ info: { kernelLanguage } }: Device): KernelSources {
  if (kernelLanguage === null) throw new MissingCapability('the device has no kernel language');
  return KERNEL_SOURCES[kernelLanguage];
}
