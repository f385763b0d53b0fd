// The kinds of memory, copies between them, textures and surfaces.
import assert from 'node:assert/strict';
import { CustosError, StaleBufferError } from '@custos/core';
import { CUDA } from '../../dist/index.js';
import { ONE_THREAD, ramp, values, withDevice } from '../support.js';

const SHAPES = [
  { width: 24 },
  { width: 6, height: 4 },
  { width: 4, height: 3, depth: 2 },
  { width: 8, layers: 3 },
  { width: 2, height: 3, layers: 4 },
];

/** Makers of 24 × `channels` floats in each kind of memory that the device has. */
const kindsOf = (device, channels) => [
  () => device.register(new Float32Array(24 * channels + 1).subarray(1)),
  () => device.zeros([24 * channels], { memory: 'pageLocked' }),
  () => device.zeros([24 * channels]),
  () => device.zeros([24 * channels + 1]).slice([1]),
  () => device.zeros([24 * channels]).flip(0),
  () => device.zeros([24 * channels], { memory: 'managed' }),
  ...SHAPES.map((shape) => () => device.array({ ...shape, channels, dtype: 'f32' })),
];

withDevice('every pair of kinds round-trips distinct values', async (device) => {
  let start = 0;
  for (const channels of [1, 2, 4]) {
    const [sources, targets] = [0, 1].map(() => kindsOf(device, channels).map((make) => make()));
    for (const source of sources) {
      for (const target of targets) {
        for (const copy of [() => target.copyFrom(source), () => source.copyTo(target)]) {
          const data = ramp(24 * channels, (start += 100));
          const back = new Float32Array(data.length);
          source.copyFrom(data);
          await copy();
          await target.copyTo(back);
          assert.deepEqual(back, data);
        }
      }
    }
  }
});

withDevice(
  'a copy from itself, or of another size, dtype or device, is refused and changes nothing',
  async (device) => {
    const other = await CUDA.open();
    const array = (on, width, dtype) => on.array({ width, dtype });
    const wrong = [
      ...[new Float32Array(12), device.zeros([12]), array(device, 12, 'f32')],
      ...[new Int32Array(24), device.zeros([24], { dtype: 'i32' }), array(device, 24, 'i32')],
      ...[other.zeros([24]), array(other, 24, 'f32')],
    ];
    for (const make of kindsOf(device, 1)) {
      const target = make();
      target.copyFrom(ramp(24));
      for (const source of [target, ...wrong]) assert.throws(() => target.copyFrom(source), CustosError);
      assert.deepEqual(await values(target), [...ramp(24)]);
    }
    other.dispose();
  },
);

withDevice('the driver tells each kind', (device) => {
  const types = kindsOf(device, 1).map((make) => make());
  const expected = ['pageLocked', 'pageLocked', 'device', 'device', 'device', 'device', ...SHAPES.map(() => 'array')];
  assert.deepEqual(types.map(device.memoryType, device), expected);
  assert.deepEqual(
    types.map((memory) => memory.memoryType),
    expected,
  );
  const array = new Float32Array(8);
  assert.equal(device.memoryType(array), 'host');
  const registered = device.register(array);
  assert.equal(device.memoryType(array.subarray(2)), 'pageLocked');
  assert.throws(() => device.register(array), /already/);
  registered.dispose();
  assert.equal(device.memoryType(array), 'host');
  device.register(array);

  const [a, b] = [0, 1].map(() => device.zeros([8], { memory: 'managed' }));
  assert.equal(a.slice([2]).headAddress - a.headAddress, 8n);
  assert.equal(a.slice([2]).bufferId, a.bufferId);
  assert.notEqual(a.bufferId, b.bufferId);
  const { free, total } = device.memoryInfo();
  assert.ok(free > 0 && free < total);
});

withDevice('the host and kernels share registered, page-locked and managed memory', async (device) => {
  const array = ramp(1001).subarray(1);
  const kinds = [device.register(array), ...['pageLocked', 'managed'].map((memory) => device.from(array, { memory }))];
  for (const buffer of kinds) {
    let lent;
    await buffer.withHostView((view) => void (lent = view).fill(2, 0, 1));
    assert.equal(lent.length, 0);
    buffer.assign(buffer.mul(2));
    const square = buffer.reshape([100, 10]);
    assert.deepEqual(await square.T.matmul(square).read(), await square.clone().T.matmul(square.clone()).read());
    assert.deepEqual(await buffer.withHostView((view) => [view[0], view[999]]), [4, 2000]);
  }
  assert.deepEqual([array[0], array[999]], [4, 2000]);
  await assert.rejects(async () => device.zeros([1]).withHostView(() => undefined), CustosError);
});

withDevice('fill takes every dtype, in buffers of each kind and in arrays', async (device) => {
  const fills = {
    bool: 1,
    i8: -3,
    u16: 60000,
    f16: 0.5,
    bf16: -2,
    f64: 0.1,
    i64: -(2n ** 62n) + 1n,
    u64: 2n ** 63n + 1n,
  };
  for (const [dtype, value] of Object.entries(fills)) {
    const buffers = ['device', 'pageLocked', 'managed'].map((memory) => device.empty([6], { dtype, memory }));
    const array = device.array({ width: 3, channels: 2, dtype });
    assert.ok((await values(array)).every((element) => Number(element) === 0));
    for (const memory of [...buffers, array]) {
      memory.fill(value);
      assert.deepEqual(await values(memory), Array(6).fill(value));
    }
  }
});

withDevice('a bilinear texture sample matches one computed here, in each address mode', async (device) => {
  const [width, height] = [8, 4];
  const texels = Float32Array.from({ length: width * height }, (_, i) => (i * 37) % 19);
  const array = device.array({ width, height, dtype: 'f32' });
  array.copyFrom(texels);
  const sample = device.kernel(
    `__global__ void sample(cudaTextureObject_t texture, const float2* at, float* out) {
      out[threadIdx.x] = tex2D<float>(texture, at[threadIdx.x].x, at[threadIdx.x].y);
    }`,
    { name: 'sample' },
  );
  // The hardware keeps 8 bits of each weight, so these are exact.
  const points = Array.from({ length: 64 }, (_, i) => [((i * 11) % 48) / 4 - 2, ((i * 7) % 32) / 4 - 2]);
  const modulo = (i, n) => ((i % n) + n) % n;
  const modes = {
    clamp: (i, n) => Math.min(Math.max(i, 0), n - 1),
    border: (i, n) => (i >= 0 && i < n ? i : NaN),
    wrap: modulo,
    mirror: (i, n) => Math.min(modulo(i, 2 * n), 2 * n - 1 - modulo(i, 2 * n)),
  };
  for (const [address, place] of Object.entries(modes)) {
    const normalized = address === 'wrap' || address === 'mirror';
    const texel = (x, y) => texels[place(y, height) * width + place(x, width)] ?? 0;
    const expected = points.map(([x, y]) => {
      const [left, top] = [Math.floor(x - 0.5), Math.floor(y - 0.5)];
      const [a, b] = [x - 0.5 - left, y - 0.5 - top];
      const row = (at) => (1 - a) * texel(left, at) + a * texel(left + 1, at);
      return (1 - b) * row(top) + b * row(top + 1);
    });
    const at = device.from(points.map(([x, y]) => (normalized ? [x / width, y / height] : [x, y])));
    const out = device.empty([64]);
    sample.launch([array.texture({ filter: 'linear', address, normalized }), at, out], { grid: [1], block: [64] });
    assert.deepEqual(await values(out), expected, address);
  }
});

withDevice(
  'kernels find each element of an array where a copy put it, and write it through a surface',
  async (device) => {
    const accesses = [
      ['tex1D<int2>(t, x)', 'surf1Dwrite(v, s, 8 * x)'],
      ['tex2D<int2>(t, x, y)', 'surf2Dwrite(v, s, 8 * x, y)'],
      ['tex3D<int2>(t, x, y, z)', 'surf3Dwrite(v, s, 8 * x, y, z)'],
      ['tex1DLayered<int2>(t, x, z)', 'surf1DLayeredwrite(v, s, 8 * x, z)'],
      ['tex2DLayered<int2>(t, x, y, z)', 'surf2DLayeredwrite(v, s, 8 * x, y, z)'],
    ];
    for (const [i, shape] of SHAPES.entries()) {
      const source = `__global__ void shift(cudaTextureObject_t t, cudaSurfaceObject_t s) {
      int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, at = x + blockDim.x * (y + blockDim.y * z);
      int2 v = ${accesses[i][0]};
      v.x += 1000 * at;
      ${accesses[i][1]};
    }`;
      const [from, to] = [0, 1].map(() => device.array({ ...shape, channels: 2, dtype: 'i32' }));
      from.copyFrom(Int32Array.from(ramp(48)));
      const block = [shape.width, shape.height ?? 1, shape.depth ?? shape.layers ?? 1];
      device.kernel(source, { name: 'shift' }).launch([from.texture(), to.surface()], { grid: [1], block });
      assert.deepEqual(await values(to), [...ramp(48).map((value) => (value % 2 ? value : 501 * value))]);
    }
  },
);

withDevice('what an array or texture cannot be is refused, and so is one that was disposed of', (device) => {
  const wrongShapes = [
    { width: 0 },
    { channels: 3 },
    { depth: 2 },
    { height: 2, depth: 2, layers: 2 },
    { width: 2 ** 30 },
  ];
  for (const wrong of wrongShapes) assert.throws(() => device.array({ width: 2, dtype: 'f32', ...wrong }), CustosError);
  const array = device.array({ width: 2, dtype: 'i32' });
  assert.throws(() => array.texture({ filter: 'linear' }), /linear/);
  assert.throws(() => array.texture({ address: 'wrap' }), /normalized/);
  const texture = array.texture();
  const use = device.kernel('__global__ void use(cudaTextureObject_t) {}', { name: 'use' });
  use.launch([texture], ONE_THREAD);
  array.dispose();
  assert.throws(() => use.launch([texture], ONE_THREAD), StaleBufferError);
  assert.throws(() => array.fill(0), StaleBufferError);
});
