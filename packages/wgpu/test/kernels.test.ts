import { CompileError, DTypeError, ShapeError } from '@custos/core';
import { describe, expect, test } from 'vitest';
import { KINDS, tryWebGPU, withDevice } from './adapter.js';

const saxpy = (access: string) => `
/* @group(0) @binding(7) var<storage> decoy: u32; /* nested */ } */
const WIDTH = 4u;
@group(0) @binding(0) var<storage, ${access}> x: array<f32>;
@binding(1) @group(0) var<storage, read_write> y: array<f32>; // fn other() {
@group(0) @binding(2) var<uniform> a: f32;
fn update(i: u32) { y[i] += a * x[i]; }
@compute @workgroup_size(WIDTH) fn saxpy(@builtin(global_invocation_id) id: vec3u) {
  if (id.x < arrayLength(&y)) { update(id.x); }
}`;
const one = { grid: [1] };

describe.runIf(tryWebGPU).each(KINDS)("users' kernels on a device that is %s", (kind) => {
  test.each([0, 1, 64, 65])('honour an offset of %i elements, and leave neighbours alone', (start) =>
    withDevice(kind, async (device) => {
      const x = device.arange(0, 70).cast('f32');
      const y = device.ones([70]);
      const kernel = device.kernel(saxpy('read'), { name: 'saxpy' });
      kernel.launch([x.slice([3, 6]), y.slice([start, start + 3]), { f32: 2 }], one);
      expect(await y.read()).toEqual(Float32Array.from({ length: 70 }, (_, i) => [7, 9, 11][i - start] ?? 1));
    }),
  );

  test('take bytes that are not whole words', () =>
    withDevice(kind, async (device) => {
      const source = `@group(0) @binding(0) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn flip() { words[0] = ~words[0]; words[1] = ~words[1]; }`;
      const bytes = device.from(Uint8Array.of(0, 1, 2, 3, 4, 5, 6, 7));
      device.kernel(source, { name: 'flip' }).launch([bytes.slice([1, 6])], one);
      expect(await bytes.toArray()).toEqual([0, 254, 253, 252, 251, 250, 6, 7]);
    }));

  test('take one buffer twice, unless both would be written', () =>
    withDevice(kind, async (device) => {
      const x = device.from([1, 2]);
      const args = [x, x, { f32: 2 }];
      device.kernel(saxpy('read'), { name: 'saxpy' }).launch(args, one);
      const writable = device.kernel(saxpy('read_write'), { name: 'saxpy' });
      writable.launch(args, { ...one, readOnly: [0] });
      expect(() => writable.launch(args, one)).toThrow(/arguments 0 and 1 overlap/);
      expect(await x.toArray()).toEqual([9, 18]);
    }));

  test('get each launch its own scalars', () =>
    withDevice(kind, async (device) => {
      const [x, y] = [device.ones([1]), device.zeros([1])];
      const kernel = device.kernel(saxpy('read'), { name: 'saxpy' });
      for (let a = 1; a <= 400; a++) kernel.launch([x, y, { f32: a }], one);
      expect(await y.item()).toBe(80200);
    }));

  test('are refused before the launch where they do not fit the source', () =>
    withDevice(kind, async (device) => {
      const [x, y] = [device.ones([2]), device.ones([2])];
      const kernel = device.kernel(saxpy('read'), { name: 'saxpy' });
      const a = { f32: 2 };
      expect(() => kernel.launch([x, y], one)).toThrow(
        'takes 3 arguments (x: array<f32>, y: array<f32>, a: f32), but was given 2',
      );
      expect(() => kernel.launch([x, y, a, a], one)).toThrow(/takes 3 arguments .* given 4/);
      expect(() => kernel.launch([x, y, x], one)).toThrow(/argument 2 is a buffer.* a: f32: pass a scalar/);
      expect(() => kernel.launch([a, y, a], one)).toThrow(/argument 0 is a scalar.* x: array<f32>: pass a buffer/);
      expect(() => kernel.launch([x, y, { i32: 2 }], one)).toThrow(DTypeError);
      expect(() => kernel.launch([x, y, a], { grid: [1], block: [8] })).toThrow(/\[4, 1, 1\] that the source fixes/);
      expect(() => kernel.launch([x, y, a], { grid: [2 ** 20] })).toThrow(ShapeError);
      expect(() => kernel.launch([x, y, a], { grid: [1], sharedBytes: 4 })).toThrow(/var<workgroup>/);
      expect(await y.toArray()).toEqual([1, 1]);
    }));

  test.each([
    ['a type error', saxpy('read').replace('a * x[i]', '1u * x[i]'), 'saxpy', /:7:\d+ error[^]*1u \* x\[i\]/],
    ['a missing brace', saxpy('read').replace('x[i]; }', 'x[i];'), 'saxpy', /:8:\d+ error/],
    ['a wrong name', saxpy('read'), 'daxpy', /daxpy/],
  ])('with %s give a CompileError, and lose no other work', (_, source, name, message) =>
    withDevice(kind, async (device) => {
      const [x, y] = [device.ones([2]), device.ones([2]).add(1)];
      const before = y.add(1);
      const error = await (async () => {
        device.kernel(source, { name }).launch([x, y, { f32: 2 }], one);
        x.assign(x.add(1));
        await device.sync();
      })().catch((thrown) => thrown);
      expect(error).toBeInstanceOf(CompileError);
      expect(error.message).toMatch(message);
      expect(await before.toArray()).toEqual([3, 3]);
      if (kind === 'owned') expect(await y.toArray()).toEqual([2, 2]);
      else await expect(y.read()).rejects.toThrow(CompileError);
    }),
  );
});
