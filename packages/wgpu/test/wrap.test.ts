import {
  customGrad,
  DeviceLostError,
  DTypeError,
  IndexError,
  ShapeError,
  StaleBufferError,
  valueAndGrad,
} from '@custos/core';
import { describe, expect, test } from 'vitest';
import { BufferUsage as Usage } from '../dist/runtime/flags.js';
import { WGPU } from '../dist/index.js';
import { KINDS, tryWebGPU, withDevice } from './adapter.js';

const SHARED = Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST;

function upload(gpu, array, usage = SHARED) {
  const buffer = gpu.createBuffer({ size: array.byteLength, usage });
  gpu.queue.writeBuffer(buffer, 0, array);
  return buffer;
}

/** Submits at the call, as the application would, and waits for nothing of the device's. */
async function readBack(gpu, size, encode, Type = Float32Array) {
  const staging = gpu.createBuffer({ size, usage: Usage.MAP_READ | Usage.COPY_DST });
  const encoder = gpu.createCommandEncoder();
  encode(encoder, staging);
  gpu.queue.submit([encoder.finish()]);
  await staging.mapAsync(1);
  return [...new Type(staging.getMappedRange())];
}

const download = (gpu, buffer, Type?) =>
  readBack(gpu, buffer.size, (encoder, to) => encoder.copyBufferToBuffer(buffer, 0, to, 0, buffer.size), Type);

/** Owns one triangle, of 24 bytes, that covers the first pixel of a row of four. */
function renderer(gpu) {
  const vertices = upload(gpu, Float32Array.of(-1, -1, -0.5, -1, -0.75, 3), SHARED | Usage.VERTEX);
  const module = gpu.createShaderModule({
    code: `@vertex fn place(@location(0) at: vec2f) -> @builtin(position) vec4f { return vec4f(at, 0, 1); }
      @fragment fn paint() -> @location(0) vec4f { return vec4f(1); }`,
  });
  const buffers = [{ arrayStride: 8, attributes: [{ shaderLocation: 0, offset: 0, format: 'float32x2' }] }];
  const pipeline = gpu.createRenderPipeline({
    layout: 'auto',
    vertex: { module, buffers },
    fragment: { module, targets: [{ format: 'r8unorm' }] },
  });
  // RENDER_ATTACHMENT | COPY_SRC
  const texture = gpu.createTexture({ size: [4, 1], format: 'r8unorm', usage: 0x10 | 0x1 });
  const encode = (encoder, buffer) => {
    const view = texture.createView();
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
    pass.setPipeline(pipeline);
    pass.setVertexBuffer(0, vertices);
    pass.draw(3);
    pass.end();
    encoder.copyTextureToBuffer({ texture }, { buffer }, [4, 1]);
  };
  return { vertices, draw: () => readBack(gpu, 4, encode, Uint8Array) };
}

describe.runIf(tryWebGPU).each(KINDS)('wrapped GPUBuffers on a device that is %s', (kind) => {
  const onDevice = (name, body) => test(name, () => withDevice(kind, (device) => body(device, device.gpuDevice)));

  onDevice('a renderer draws each frame from its own buffer, which outlives the wrapper', async (device, gpu) => {
    const { vertices, draw } = renderer(gpu);
    const points = device.wrap(device.ptrOf(vertices, 'f32'), { shape: [3, 2] });
    expect([points.ptr.flag, device.stats().allocations]).toEqual(['Wrapper', 0]);
    const step = device.from([0.5, 0]);
    const move = () => void points.assign(points.add(step));
    const frames = [await draw()];
    for (const next of [move, device.compile(move), move]) {
      next();
      frames.push(draw());
    }
    expect(await Promise.all(frames)).toEqual([0, 1, 2, 3].map((lit) => [0, 0, 0, 0].with(lit, 255)));
    points.dispose();
    if (kind === 'borrowed') device.dispose();
    expect(await draw()).toEqual([0, 0, 0, 255]);
  });

  onDevice("work is in order with the owner's writes, both ways", async (device, gpu) => {
    const buffer = upload(gpu, Float32Array.of(1, 2, 3, 4));
    const x = device.wrap(device.ptrOf(buffer, 'f32'));
    const bytes = device.wrap(device.ptrOf(buffer, 'u8'));
    await x.add(1).read();
    const first = x.add(1);
    gpu.queue.writeBuffer(buffer, 0, Float32Array.of(10, 20, 30, 40));
    const second = x.add(1);
    bytes.slice([3, 4]).write(Uint8Array.of(0xc1));
    expect(await download(gpu, buffer)).toEqual([-10, 20, 30, 40]);
    expect([await first.toArray(), await second.toArray()]).toEqual([
      [2, 3, 4, 5],
      [11, 21, 31, 41],
    ]);
  });

  test.each([
    ['f32', Float32Array, 1, 1],
    ['f32', Float32Array, 1031, 1031],
    ['u8', Uint8Array, 44, 41],
  ])('%s in a buffer that ends inside a vector (%#)', (dtype, Type, length, used) =>
    withDevice(kind, async (device) => {
      const data = Type.from({ length }, (_, i) => 1 + (i % 50));
      const buffer = upload(device.gpuDevice, data);
      const x = device.wrap(device.ptrOf(buffer, dtype), { shape: [used] });
      expect(await x.sum().item()).toBe(data.subarray(0, used).reduce((a, b) => a + b, 0));
      x.assign(x.add(x));
      expect(await download(device.gpuDevice, buffer, Type)).toEqual([...data.map((v, i) => (i < used ? 2 * v : v))]);
    }),
  );

  onDevice('two wrappers of one buffer alias: eagerly, compiled and on the tape', async (device, gpu) => {
    const buffer = upload(gpu, new Float32Array(4));
    const [a, b] = [0, 0].map(() => device.wrap(device.ptrOf(buffer, 'f32')));
    const reverse = (x, y) => {
      const before = x.mul(10);
      y.assign(x.flip(0));
      return before.add(x.mul(10));
    };
    for (const run of [reverse, device.compile(reverse), device.compile(reverse, { frozen: true })]) {
      run(device.ones([4]), device.ones([4]));
      a.write([1, 2, 3, 8]);
      expect([await run(a, b).toArray(), await a.toArray()]).toEqual([
        [90, 50, 50, 90],
        [8, 3, 2, 1],
      ]);
    }
    const w = device.ones([4]);
    const { grads } = valueAndGrad(() => [w.mul(a).sum(), b.fill(0)][0], [w]);
    expect(await grads[0].toArray()).toEqual([8, 3, 2, 1]);

    a.assign(w.take(device.from(Int32Array.of(0, 1, 2, 9)), 0));
    await expect(b.read()).rejects.toThrow(IndexError);
    a.dispose();
    expect(await b.fill(7).toArray()).toEqual([7, 7, 7, 7]);
  });

  onDevice("a gradient that arrives in the owner's buffer gets memory of its own", async (device, gpu) => {
    const buffer = upload(gpu, Float32Array.of(1, 2, 3, 4));
    const foreign = customGrad(
      (x) => ({ value: x.sum(), saved: null }),
      () => [device.wrap(device.ptrOf(buffer, 'f32'))],
    );
    const w = device.ones([4]);
    const { grads } = valueAndGrad(() => foreign(w), [w]);
    gpu.queue.writeBuffer(buffer, 0, new Float32Array(4));
    expect(await grads[0].toArray()).toEqual([1, 2, 3, 4]);
  });

  onDevice('a compiled function follows the owner from buffer to buffer', async (device, gpu) => {
    const total = device.compile((x) => x.sum(), { frozen: true });
    const totals = [1, 2, 3].map((value) => {
      const buffer = upload(gpu, new Float32Array(4).fill(value));
      using x = device.wrap(device.ptrOf(buffer, 'f32'));
      const result = total(x).item();
      buffer.destroy();
      return result;
    });
    expect([await Promise.all(totals), total.traces]).toEqual([[4, 8, 12], 1]);
  });

  onDevice("a destroyed buffer or another device's is refused, and other work is spared", async (device, gpu) => {
    using other = await WGPU.open();
    const destroyed = upload(gpu, new Float32Array(4));
    destroyed.destroy();
    for (const buffer of [destroyed, upload(other.gpuDevice, new Float32Array(4))]) {
      const before = device.ones([4]).add(1);
      const wrap = () => device.wrap(device.ptrOf(buffer, 'f32'));
      if (kind === 'owned') expect(wrap).toThrow(StaleBufferError);
      else await expect(wrap().add(1).read()).rejects.toThrow(/destroyed, invalid or another GPUDevice's/);
      expect(await before.toArray()).toEqual([2, 2, 2, 2]);
    }
  });

  onDevice('work on a buffer that was destroyed since gives no values', async (device, gpu) => {
    const buffer = upload(gpu, new Float32Array(4));
    const x = device.wrap(device.ptrOf(buffer, 'f32'));
    await x.add(1).read();
    buffer.destroy();
    await expect(x.add(1).read()).rejects.toThrow(DeviceLostError);
  });
});

test.runIf(tryWebGPU)('what cannot be wrapped is refused, with what to write', async () => {
  using device = await WGPU.open();
  using other = await WGPU.open({ device: device.gpuDevice });
  const make = (descriptor) => device.gpuDevice.createBuffer({ size: 16, usage: SHARED, ...descriptor });
  const own = device.empty([4]);
  expect(() => device.ptrOf(device.gpuBuffer(own).buffer, 'f32')).toThrow(/manages this GPUBuffer itself/);
  expect(() => device.ptrOf(make({ usage: Usage.VERTEX | Usage.COPY_DST }), 'f32')).toThrow(
    /lacks STORAGE and COPY_SRC/,
  );
  expect(() => device.ptrOf(make({ mappedAtCreation: true }), 'f32')).toThrow(/call unmap/);
  expect(() => device.ptrOf(make({ size: 6 }), 'u8')).toThrow(/multiple of 4/);
  expect(() => device.ptrOf(new Float32Array(4), 'f32')).toThrow(/needs a GPUBuffer/);
  expect(() => device.ptrOf(make(), 'f64')).toThrow(DTypeError);

  const ptr = device.ptrOf(make(), 'f16');
  expect(device.wrap(ptr, { shape: [-1, 2] }).shape).toEqual([4, 2]);
  expect(() => device.wrap(ptr, { shape: [3, 3] })).toThrow(ShapeError);
  expect(() => device.wrap(ptr, { shape: 4 })).toThrow(ShapeError);
  expect(() => device.wrap(ptr, { dtype: 'f32' })).toThrow(/dtype/);
  expect(() => device.wrap(own.ptr, { shape: [4] })).toThrow(/manages that memory itself/);
  expect(() => device.wrap(make())).toThrow(/pass what this device's ptrOf gives/);
  expect(() => other.wrap(ptr)).toThrow(/made by another device/);
  expect(device.compile(() => device.wrap(ptr))).toThrow(/wrap the memory first/);
});
