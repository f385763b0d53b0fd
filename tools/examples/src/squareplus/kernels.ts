/** One kernel in each language. Each writes the value and the slope, and steps through any length with any grid. */
export const BLOCK = 256;

const cuda = `
extern "C" __global__ void squareplus(const float* x, float* y, float* slope, unsigned n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float h = 0.5f * fabsf(x[i]);
    float root = h > 4096.0f ? h : sqrtf(h * h + 1.0f);
    float value = x[i] < 0.0f ? 1.0f / (root + h) : root + h;
    y[i] = value;
    slope[i] = 0.5f * value / root;
  }
}`;

const opencl = `
kernel void squareplus(global const float* x, global float* y, global float* slope, uint n) {
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
    float h = 0.5f * fabs(x[i]);
    float root = h > 4096.0f ? h : sqrt(h * h + 1.0f);
    float value = x[i] < 0.0f ? 1.0f / (root + h) : root + h;
    y[i] = value;
    slope[i] = 0.5f * value / root;
  }
}`;

const wgsl = `
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> slope: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;

@compute @workgroup_size(${BLOCK})
fn squareplus(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  for (var i = id.x; i < n; i += groups.x * ${BLOCK}u) {
    let h = 0.5 * abs(x[i]);
    let root = select(sqrt(h * h + 1.0), h, h > 4096.0);
    let value = select(root + h, 1.0 / (root + h), x[i] < 0.0);
    y[i] = value;
    slope[i] = 0.5 * value / root;
  }
}`;

export const SOURCES = { cuda, opencl, wgsl };
