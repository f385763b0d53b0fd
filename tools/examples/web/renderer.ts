/** Draws a square field straight from its GPUBuffer: no value comes back to the host. */
import type { DeviceBuffer } from '@custos/core';
import type { WGPU } from '@custos/wgpu';

const SHADER = `
override size: u32;
@group(0) @binding(0) var<storage, read> field: array<f32>;

@vertex fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
  return vec4f(f32(corner & 1u) * 4 - 1, f32(corner & 2u) * 2 - 1, 0, 1);
}

@fragment fn paint(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
  let value = field[u32(pixel.y) * size + u32(pixel.x)];
  let cool = mix(vec3f(0.07, 0.09, 0.2), vec3f(0.1, 0.55, 0.7), smoothstep(0.02, 0.2, value));
  return vec4f(mix(cool, vec3f(1, 0.93, 0.7), smoothstep(0.2, 0.38, value)), 1);
}`;

/** Gives the function that draws the field's present values. */
export function createRenderer(device: WGPU, canvas: HTMLCanvasElement, field: DeviceBuffer<'f32'>): () => void {
  const gpu = device.gpuDevice;
  const size = field.shape[0]!;
  const format = navigator.gpu.getPreferredCanvasFormat();
  const context = canvas.getContext('webgpu') as GPUCanvasContext;
  canvas.width = canvas.height = size;
  context.configure({ device: gpu, format });

  const module = gpu.createShaderModule({ code: SHADER });
  const pipeline = gpu.createRenderPipeline({
    layout: 'auto',
    vertex: { module },
    fragment: { module, constants: { size }, targets: [{ format }] },
  });

  return () => {
    // Lending also submits the steps that are queued, so the picture shows them.
    const entries = [{ binding: 0, resource: device.gpuBuffer(field) }];
    const view = context.getCurrentTexture().createView();
    const encoder = gpu.createCommandEncoder();
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, gpu.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.draw(3);
    pass.end();
    gpu.queue.submit([encoder.finish()]);
  };
}
