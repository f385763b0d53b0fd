import { CompileError } from '@custos/core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { OpenCL } from '../dist/index.js';
import { withDevice } from './support.js';

const SOURCE = `
__kernel void scale(__global float* x, float by) { x[get_global_id(0)] *= by; }

__kernel __attribute__((reqd_work_group_size(2, 1, 1))) void pairs(__global float* x) { x[get_global_id(0)] = 7; }

__kernel void mirror(__global float* x, __constant float* added, __local float* dynamic) {
  __local float fixed[4];
  const int i = get_local_id(0);
  fixed[i] = x[i];
  dynamic[i] = added[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[i] = fixed[3 - i] + dynamic[3 - i];
}

__kernel void widths(__global long* out, char a, ushort b, int c, long d, uchar e) {
  out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e;
}

__kernel void vector(float4 v) {}
__kernel void early(__local float* shared, __global float* x) {}`;

withDevice("users' own kernels", () => {
  let device;
  beforeAll(async () => void (device = await OpenCL.open()));
  afterAll(() => device.dispose());
  const launch = (name, args, options = {}) =>
    device.kernel(SOURCE, { name }).launch(args, { grid: [1], block: [4], ...options });

  test.each([0, 1])('local memory of both kinds works, on a view at offset %i', async (offset) => {
    const [x, added] = [device.from([1, 2, 3, 4, 5]), device.from([10, 20, 30, 40, 50])];
    launch('mirror', [x.slice([offset, offset + 4]), added.slice([offset, offset + 4])], { sharedBytes: 16 });
    expect(await x.toArray()).toEqual(offset ? [1, 55, 44, 33, 22] : [44, 33, 22, 11, 5]);
  });

  test('scalars of every width arrive', async () => {
    const out = device.from(new BigInt64Array(5));
    launch('widths', [out, { i8: -3 }, { u16: 65535 }, { i32: -7 }, { i64: -(2n ** 60n) - 1n }, { bool: true }], {
      block: [1],
    });
    expect(await out.toArray()).toEqual([-3n, 65535n, -7n, -(2n ** 60n) - 1n, 1n]);
  });

  test('the block may come from the source', async () => {
    const x = device.from([1, 2, 3]);
    device.kernel(SOURCE, { name: 'pairs' }).launch([x], { grid: [1] });
    expect(await x.toArray()).toEqual([7, 7, 3]);
  });

  test.each([
    ['scale', (x) => [x], {}, /takes 2 arguments \(__global float\* x, float by\), but was given 1/],
    ['scale', (x) => [x, x], {}, /argument 1 is a buffer of f32.*float by: pass a scalar/],
    ['scale', () => [{ i64: 8n }, { f32: 2 }], {}, /argument 0 is a scalar of i64.*pass a buffer/],
    ['scale', (x) => [x, { i32: 2 }], {}, /argument 1 is a scalar of i32.*\{ f32: value \}/],
    ['scale', (x) => [x.bitcast('i32'), { f32: 2 }], {}, /argument 0 is a buffer of i32.*bitcast it to f32/],
    ['scale', (x) => [x, { kernelResource: 1 }], {}, /argument 1 is a resource/],
    ['scale', (x) => [x, { f32: 2 }], { block: undefined }, /give a block size/],
    ['scale', (x) => [x, { f32: 2 }], { block: [2 ** 20] }, /over the device's limits/],
    [
      'scale',
      (x) => [x, { f32: 2 }],
      { grid: [2 ** 32 + 1] },
      /grid .* is over the device's limits: \[\d+, 4294967295, 4294967295\]/,
    ],
    ['scale', (x) => [x, { f32: 2 }], { sharedBytes: 16 }, /only a last parameter that is __local/],
    ['pairs', (x) => [x], {}, /differs from the \[2, 1, 1\] that the source fixes/],
    ['mirror', (x) => [x, x], {}, /sharedBytes must be from 1 to .*__local/],
    ['mirror', (x) => [x, x], { sharedBytes: 2 ** 32 + 16 }, /sharedBytes must be from 1 to \d+, not 4294967312/],
    ['vector', () => [{ f32: 1 }], {}, /only buffers and scalars/],
    ['early', (x) => [x, x], {}, /only the last parameter can be __local/],
    ['absent', () => [], {}, /no such __kernel. It has .*scale/],
  ])('a bad launch of %s is refused before it runs (%#)', async (name, args, options, message) => {
    const x = device.from([1, 2, 3, 4]);
    expect(() => launch(name, args(x), options)).toThrow(message);
    expect(await x.toArray()).toEqual([1, 2, 3, 4]);
  });

  test("a compile error quotes the user's line", () => {
    const kernel = device.kernel('__kernel void f(__global int* x) {\n  x[0] = 1;\n  x[1] = oops;\n}', { name: 'f' });
    const run = () => kernel.launch([device.from(Int32Array.of(1, 2))], { grid: [1], block: [1] });
    expect(run).toThrow(CompileError);
    expect(run).toThrow('at line 3: x[1] = oops;');
  });

  test('a read leaves the event loop running while a kernel does', async () => {
    const source =
      '__kernel void spin(__global uint* x) { uint v = 1; for (int i = 0; i < 100000000; i++) v = v * v + i; x[0] = v; }';
    const x = device.from(Uint32Array.of(0));
    device.kernel(source, { name: 'spin' }).launch([x], { grid: [1], block: [1] });
    let done = false;
    const read = x.read().then(() => (done = true));
    await new Promise(setImmediate);
    expect(done).toBe(false);
    await read;
  });
});
