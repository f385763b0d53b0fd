// Users' own kernels.
import assert from 'node:assert/strict';
import { CompileError, DTypeError, ShapeError } from '@custos/core';
import { Compiler } from '../../dist/compiler.js';
import { describeCard, listCards, loadDriver } from '../../dist/driver.js';
import { ONE_THREAD, ramp, values, withDevice } from '../support.js';

const SCALE = 'extern "C" __global__ void scale(float* x, float by) { x[threadIdx.x] *= by; }';

const SCALE_PTX = `.version 7.0
.target sm_52
.address_size 64
.visible .entry scale(.param .u64 x, .param .f32 by) {
  .reg .u64 at; .reg .f32 value, factor;
  ld.param.u64 at, [x]; ld.param.f32 factor, [by];
  ld.f32 value, [at]; mul.f32 value, value, factor; st.f32 [at], value;
  ret;
}`;

withDevice('scalars of every size reach a template in a namespace', async (device) => {
  const source = `namespace mine { template <class T> __global__ void put(T* out, bool a, signed char b,
      unsigned short c, int d, long long e, float f, double g, unsigned short h) {
    out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e; out[5] = f; out[6] = g; out[7] = h;
  } }`;
  const out = device.zeros([9], { dtype: 'f64' });
  const scalars = [{ bool: true }, { i8: -2 }, { u16: 60000 }, { i32: -4 }, { i64: -(2n ** 40n) }, { f32: 0.5 }];
  device
    .kernel(source, { name: 'mine::put<double>' })
    .launch([out.slice([1]), ...scalars, { f64: 0.1 }, { f16: 1 }], ONE_THREAD);
  assert.deepEqual(await values(out), [0, 1, -2, 60000, -4, -(2 ** 40), 0.5, 0.1, 0x3c00]);
});

withDevice('three-dimensional grids, and dynamic shared memory past 48 KiB', async (device) => {
  const source = `__global__ void place(int* out) {
    extern __shared__ int shared[];
    int block = blockIdx.x + 2 * (blockIdx.y + 3 * blockIdx.z), thread = threadIdx.x + 2 * threadIdx.z;
    shared[15000 + thread] = 4 * block + thread;
    __syncthreads();
    out[4 * block + 3 - thread] = shared[15003 - thread];
  }`;
  const out = device.zeros([96], { dtype: 'i32' });
  const place = device.kernel(source, { name: 'place' });
  place.launch([out], { grid: [2, 3, 4], block: [2, 1, 2], sharedBytes: 60016 });
  assert.deepEqual(await values(out), [...ramp(96)]);
  for (const wrong of [{ sharedBytes: 2 ** 20 }, { block: [2048] }, { grid: [1, 70000] }]) {
    assert.throws(() => place.launch([out], { ...ONE_THREAD, ...wrong }), ShapeError);
  }
});

withDevice('PTX, a cubin and a mangled name', async (device) => {
  const driver = loadDriver();
  const { architecture } = describeCard(driver, listCards(driver)[0]);
  const cubin = Compiler.load(driver.version, architecture).compileUser(SCALE, 'scale.cu', []).image;
  const x = device.ones([1]);
  const scale = (source, name, by) => device.kernel(source, { name }).launch([x, by], ONE_THREAD);
  scale(SCALE_PTX, 'scale', { f32: 2 });
  scale(cubin, 'scale', { f32: 3 });
  scale(SCALE.replace('extern "C"', ''), '_Z5scalePff', { f32: 5 });
  assert.throws(() => scale(cubin.subarray(0, 500), 'scale', { f32: 1 }), CompileError);
  assert.throws(() => scale(cubin, 'other', { f32: 1 }), /no kernel with the symbol other/);
  assert.throws(() => scale(SCALE_PTX.replace('mul.', 'oops.'), 'scale', { f32: 1 }), /line 7/);
  if (driver.version >= 12040) assert.throws(() => scale(cubin, 'scale', { f64: 1 }), /argument 1/);
  assert.deepEqual(await values(x), [30]);
});

withDevice('wrong arguments are refused before the launch', async (device) => {
  const x = device.ones([1]);
  const scale = device.kernel(SCALE, { name: 'scale' });
  for (const wrong of [[x], [x, { f32: 2 }, x], [x, { i32: 2 }], [x, { f64: 2 }], [{ u64: 0n }, { f32: 2 }], [x, x]]) {
    assert.throws(() => scale.launch(wrong, ONE_THREAD), DTypeError);
  }
  assert.deepEqual(await values(x), [1]);
});
