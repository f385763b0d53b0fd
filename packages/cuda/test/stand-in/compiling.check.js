// The real NVRTC compiles the generated kernels of every kind, and users' kernels. Nothing runs them here.
import { fft, irfft, rfft } from '@custos/core/fft';
import assert from 'node:assert/strict';
import { CompileError, DTYPES, linear, map, quantize, where } from '@custos/core';
import { ONE_THREAD, withDevice } from '../support.js';

const FLOATS = ['f16', 'bf16', 'f32', 'f64'];
const ARITHMETIC = 'add sub mul floorDiv mod pow minimum maximum'.split(' ');
const BITWISE = 'and or xor shl shr'.split(' ');
const FUNCTIONS = `neg abs sign sqrt rsqrt exp expm1 log log1p sin cos tan asin acos atan tanh erf floor ceil round
  trunc`.split(/\s+/);

function compiles(name, run) {
  withDevice(`${name} compile`, (device) => {
    run(device);
    assert.ok(device.stats().compiles > 0);
  });
}

compiles('maps with every operation in every dtype', (device) => {
  for (const dtype of DTYPES) {
    const x = device.empty([1000], { dtype });
    const float = FLOATS.includes(dtype);
    const binary = dtype === 'bool' ? BITWISE.slice(0, 3) : [...ARITHMETIC, ...(float ? ['div', 'atan2'] : BITWISE)];
    map([x, x.flip(0)], (a, b) => {
      const combined = binary.reduce((value, op) => value[op](b), a);
      return float ? FUNCTIONS.reduce((value, op) => value[op](), combined) : combined.not();
    });
    x.cast(dtype === 'f32' ? 'i64' : float ? 'u8' : 'bf16');
  }
});

compiles('maps over views, gathers, random numbers and 64-bit positions', (device) => {
  const x = device.empty([256, 256]);
  x.T.contiguous();
  x.slice([1], [1]).add(x.slice([0, -1], [0, -1]));
  where(x.lt(0), x, x.slice(0));
  x.take(device.empty([9], { dtype: 'i64' }), 0);
  device.rng(1).normal([99]);
  x.slice(0, 0)
    .broadcastTo([2 ** 33])
    .sum();
});

compiles('reductions along rows, columns and everything, and chained ones', (device) => {
  for (const dtype of ['f32', 'f16', 'i64']) {
    const x = device.empty([512, 1024], { dtype });
    [x.sum(), x.max(0), x.argmin(1), x.reshape([-1, 4]).prod(1)].forEach((result) => result.dispose());
    if (dtype !== 'i64') x.softmax();
  }
});

compiles('scatters, scans and sorts', (device) => {
  const indices = device.empty([7], { dtype: 'i32' });
  for (const dtype of ['f32', 'f64', 'u64']) {
    const x = device.empty([100_000], { dtype });
    x.scatterAdd(indices, x.slice([0, 7]), 0);
    x.cumsum();
  }
  device.empty([9], { dtype: 'i8' }).put(indices, 1, 0);
  device.empty([100_000]).argsort();
  device.empty([4, 100], { dtype: 'f64' }).topK(3);
});

compiles('checked totals, group sums and moments', (device) => {
  const indices = device.empty([700], { dtype: 'i32' });
  for (const dtype of ['f32', 'f64', 'i32', 'u64']) {
    const x = device.empty([100], { dtype });
    [x.scatterAdd(indices, 1), x.sum(), x.std()].forEach((result) => result.dispose());
  }
});

compiles('Fourier transforms, for when cuFFT is missing,', (device) => {
  irfft(rfft(device.empty([3, 4096])));
  fft(device.empty([2, 30000, 3], { dtype: 'c128' }), { axis: 1 });
});

compiles('products, for when cuBLAS is missing,', (device) => {
  for (const dtype of FLOATS) device.empty([100, 70], { dtype }).matmul(device.empty([90, 70], { dtype }).T);
});

withDevice('a norm and its three products are one kernel, and so are the writes after them', (device) => {
  const empty = (...shape) => device.empty(shape, { dtype: 'bf16' });
  const [keys, values, place] = [empty(9, 64), empty(9, 64), device.zeros([1], { dtype: 'i32' })];
  const step = device.compile((x, weights) => {
    const normed = x.mul(x.mul(x).mean(-1, { keepDims: true }).rsqrt());
    const [q, k, v] = weights.map((w) => linear(normed, w));
    keys.put(place, k.flip(1).add(k), 0);
    values.put(place, v, 0);
    return q.flip(1).add(q);
  });
  for (const stored of [(w) => w, (w) => quantize(w, { bits: 4 })]) {
    step(
      empty(1, 512),
      [512, 64, 64].map((n) => stored(empty(n, 512))),
    );
    assert.match(step.explain(), /^2 kernels/);
  }
});

withDevice("an error shows the user's own line, and a wrong name or argument is refused", (device) => {
  const x = device.empty([1]);
  const launch = (source, name, ...args) => device.kernel(source, { name }).launch([x, ...args], ONE_THREAD);
  assert.throws(() => launch('__global__ void f(float* x) {\n  *x = oops;\n}', 'f'), /f\.cu\(2\).*\n.*\*x = oops;/);
  const scale = 'template <class T> __global__ void scale(T* x, T by) { *x *= by; }';
  launch(scale, 'scale<float>', { f32: 2 });
  assert.throws(() => launch(scale, 'other'), /no __global__ function named other/);
  assert.throws(() => launch(scale, 'scale); oops('), /not the name of a function/);
  assert.throws(
    () => launch(scale, 'scale<float>', { i32: 2 }),
    /argument 1 is a scalar of i32.* 32-bit float.*{ f32: value }/,
  );
  assert.throws(() => launch(scale, 'scale<float>'), /takes 2 arguments .*, but was given 1/);
  assert.throws(() => launch(Uint8Array.of(0x7f, 0x45, 0x4c, 0x46, 2), 'scale'), CompileError);
});
