import {
  CompileError,
  customGrad,
  CustosError,
  DTypeError,
  ShapeError,
  valueAndGrad,
  type Device,
  type DeviceBuffer,
  type Scalar,
} from '@custos/core';
import { holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { group, test } from './define.js';
import { sourcesFor, type KernelSources } from './kernel-sources.js';

function own(name: string, run: (device: Device, sources: KernelSources) => Promise<void>): Case {
  return test(name, ({ device }) => run(device, sourcesFor(device)));
}

/** `y += scale × x`, or with the other name `y -= scale × x`. */
function axpy(device: Device, x: DeviceBuffer, y: DeviceBuffer, scale: number | Scalar, name = 'add_scaled'): void {
  const kernel = device.kernel(sourcesFor(device).axpy, { name });
  kernel.launch([x, y, { f32: scale }, { i32: x.size }], {
    grid: [Math.ceil(x.size / 64)],
    block: [64],
    readOnly: [0],
  });
}

const counting = (length: number): Float32Array => Float32Array.from({ length }, (_, i) => i);

export function ownKernelCases(): Case[] {
  return group('own kernels', [
    own('buffers and scalars reach the kernel, in order with other work', async (device) => {
      const x = device.from(counting(1000));
      const y = x.add(x);
      axpy(device, x, y, 3);
      await holds(
        y.add(x),
        counting(1000).map((value) => 6 * value),
      );
    }),
    own('offsets are honoured', async (device) => {
      const [x, y] = [device.from(counting(200)), device.from(new Float32Array(8))];
      axpy(device, x.slice([64, 67]), y.slice([0, 3]), 1);
      axpy(device, x.slice([1, 4]), y.slice([3, 6]), 1);
      await holds(y, [64, 65, 66, 1, 2, 3, 0, 0]);
    }),
    own('a source is compiled once, and its names are different kernels', async (device) => {
      const [x, y] = [device.from([1, 2]), device.from([0, 0])];
      axpy(device, x, y, 1);
      const before = device.stats().compiles;
      for (let i = 0; i < 999; i++) axpy(device, x, y, 1);
      same(device.stats().compiles, before, 'compiles');
      axpy(device, x, y, 100, 'subtract_scaled');
      await holds(y, [900, 1800]);
    }),
    own('the grid counts blocks, in three dimensions', async (device, { places }) => {
      const out = device.from(new Uint32Array(6 * 4 * 4));
      device.kernel(places, { name: 'places' }).launch([out, { u32: 4e9 }], { grid: [3, 2, 2], block: [2, 2, 2] });
      await holds(
        out,
        Uint32Array.from(
          { length: 96 },
          (_, i) => 4e9 + (i % 6) + 10 * (Math.floor(i / 6) % 4) + 100 * Math.floor(i / 24),
        ),
      );
    }),
    own('threads of a block share memory', async (device, { reverse }) => {
      const x = device.from(counting(128));
      device.kernel(reverse, { name: 'reverse_blocks' }).launch([x], { grid: [2], block: [64] });
      await holds(
        x,
        counting(128).map((i) => i ^ 63),
      );
    }),
    own('a source that does not compile gives the log', async (device, { axpy: source }) => {
      const x = device.from([1, 2]);
      const launch = (text: string, name: string) => () => {
        device
          .kernel(text, { name })
          .launch([x, x.clone(), { f32: 1 }, { i32: 2 }], { grid: [1], block: [64], readOnly: [0] });
        return device.sync();
      };
      await refuses(CompileError, launch(source.replace('scale * x', 'misspelt * x'), 'add_scaled'), /misspelt/);
      await refuses(CustosError, launch(source, 'absent'), /absent/);
      await holds(x.add(x), [2, 4]);
    }),
    own('a strided buffer, wrong arguments and a wrong geometry are refused', async (device, { axpy: source }) => {
      const [x, y] = [device.from([1, 2, 3, 4]), device.from([0, 0])];
      await refuses(CustosError, () => axpy(device, x.slice([null, null, 2]), y, 1), /contiguous/);
      const kernel = device.kernel(source, { name: 'add_scaled' });
      const options = { grid: [1], block: [64], readOnly: [0] };
      const args = [x, y, { f32: 1 }, { i32: 2 }];
      // A remote device refuses at the next wait.
      const launch = (...given: Parameters<typeof kernel.launch>): Promise<void> => {
        kernel.launch(...given);
        return device.sync();
      };
      for (const wrong of [
        args.slice(0, 3),
        [...args, y],
        args.with(2, { i32: 1 }),
        args.with(3, y),
        args.with(1, { f32: 1 }),
      ]) {
        await refuses(DTypeError, () => launch(wrong, options), /argument/);
      }
      for (const wrong of [{ block: [2 ** 20] }, { grid: [1, 2 ** 32] }, { sharedBytes: 2 ** 30 }]) {
        await refuses(ShapeError, () => launch(args, { ...options, ...wrong }), RegExp(Object.keys(wrong)[0]!));
      }
      await holds(x, [1, 2, 3, 4]);
      // A refusal that comes late spoils what the kernel would have written.
      await holds(y.fill(5), [5, 5]);
    }),
    own('it runs inside compile and range, with its scalar read on each call', async (device) => {
      using step = device.compile((x: DeviceBuffer, scale: number) => {
        const y = x.add(x);
        axpy(device, x, y, scale);
        return y.add(x);
      });
      let u: DeviceBuffer = device.from([1, 2]);
      for (const i of device.range(5)) u = step(u, i);
      await holds(u, [2520, 5040]);
    }),
    own('it is differentiable through customGrad, and an error without', async (device) => {
      const tripled = (x: DeviceBuffer): DeviceBuffer => {
        const y = device.zeros(x.shape);
        axpy(device, x.contiguous(), y, 3);
        return y;
      };
      const operation = customGrad(
        (x: DeviceBuffer) => ({ value: tripled(x), saved: null }),
        (cotangent) => [tripled(cotangent)],
      );
      const x = device.from([1, 2]);
      await holds(valueAndGrad(() => operation(x).mul(x).sum(), [x]).grads[0]!, [6, 12]);
      await refuses(CustosError, () => valueAndGrad(() => tripled(x).sum(), [x]));
    }),
  ]);
}
