/**
 * WGSL lets `pack2x16float` round either way, flush subnormals and do anything on overflow, and drivers differ. So each
 * device is asked what it does with the values that tell these apart.
 */
import { MAP_MODE_READ, BufferUsage } from './runtime/flags.js';

const ULP = 2 ** -10;
const LEAST = 2 ** -24;

/** A value, and the nearest `f16`. */
const POSITIVE: readonly (readonly [number, number])[] = [
  [0, 0],
  [1 + ULP / 2, 1],
  [1 + ULP / 2 + 2 ** -23, 1 + ULP],
  [1 + 1.5 * ULP, 1 + 2 * ULP],
  [2 ** -140, 0],
  [LEAST / 2, 0],
  [LEAST * (0.5 + 2 ** -24), LEAST],
  [LEAST * 1.5, 2 * LEAST],
  [LEAST * 2.5, 2 * LEAST],
  [LEAST * 1023, LEAST * 1023],
  [LEAST * 1023.5, LEAST * 1024],
  [65519.99, 65504],
  [65520, Infinity],
  [1e30, Infinity],
  [Infinity, Infinity],
  [NaN, NaN],
];
const CASES = POSITIVE.flatMap(([value, nearest]) => [[value, nearest] as const, [-value, -nearest] as const]);
/** A NaN with no payload in the bits that an `f16` keeps. */
const FAINT_NAN = 0x7f800001;

const SOURCE = `
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size(${CASES.length}) fn probe(@builtin(local_invocation_index) i: u32) {
  let zero = words[${CASES.length}];
  let half = pack2x16float(vec2f(bitcast<f32>(words[i]), bitcast<f32>(zero))) ^ zero;
  words[i] = bitcast<u32>(unpack2x16float(half).x);
}`;

export async function convertsHalvesExactly(device: GPUDevice): Promise<boolean> {
  const values = Float32Array.from([...CASES.map(([value]) => value), 0]);
  new Uint32Array(values.buffer)[CASES.length - 1] = FAINT_NAN;
  const size = values.byteLength;
  const words = device.createBuffer({ size, usage: BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST });
  const staging = device.createBuffer({ size, usage: BufferUsage.MAP_READ | BufferUsage.COPY_DST });
  const module = device.createShaderModule({ code: SOURCE });
  const pipeline = device.createComputePipeline({ layout: 'auto', compute: { module, entryPoint: 'probe' } });
  const entries = [{ binding: 0, resource: { buffer: words } }];

  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(1);
  pass.end();
  encoder.copyBufferToBuffer(words, 0, staging, 0, size);
  device.queue.writeBuffer(words, 0, new Uint8Array(values.buffer));
  device.queue.submit([encoder.finish()]);
  try {
    await staging.mapAsync(MAP_MODE_READ);
    const results = new Float32Array(staging.getMappedRange());
    return CASES.every(([, nearest], i) => Object.is(results[i], nearest));
  } catch {
    // The device is lost, which its first use reports.
    return false;
  } finally {
    words.destroy();
    staging.destroy();
  }
}
