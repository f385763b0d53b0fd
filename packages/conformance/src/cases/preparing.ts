import { CompileError, type Device, type DeviceBuffer } from '@custos/core';
import { holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { group, test } from './define.js';
import { sourcesFor } from './kernel-sources.js';

/** Adds the tail of `x` to `y` by a user's kernel, whose source `change` makes new to the device. */
function addingTail(device: Device, change: (source: string) => string): (x: DeviceBuffer, y: DeviceBuffer) => void {
  const kernel = device.kernel(change(sourcesFor(device).axpy), { name: 'add_scaled' });
  return (x, y) => kernel.launch([x.slice([64]), y, { f32: 1 }, { i32: 2 }], { grid: [1], block: [64], readOnly: [0] });
}

async function compilesNothing(device: Device, call: () => Promise<void>): Promise<void> {
  const { compiles } = device.stats();
  await call();
  same(device.stats().compiles, compiles, 'compiles');
}

export function preparingCases(): Case[] {
  return group('preparing', [
    test('kernels are ready for temporaries that are overwritten, and for arguments on one block', async ({
      device,
    }) => {
      const x = device.from([1, 2, 3, 4, 5, 6]);
      using step = device.compile((a: DeviceBuffer, b: DeviceBuffer) => {
        b.assign(a.cumsum().mul(7).abs().cumsum().sub(a).abs());
      });
      const [a, b] = [x.slice([0, 3]), x.slice([3])];
      await step.prepare(a, b);
      await compilesNothing(device, () => (step(a, b), holds(x, [1, 2, 3, 6, 26, 67])));
    }),
    test("a user's kernel is ready, on a view too", async ({ device }) => {
      using step = device.compile(addingTail(device, (source) => `${source} // prepared`));
      const [x, y] = [device.arange(66).cast('f32'), device.from([1, 2])];
      await holds(x.slice([64]), [64, 65]);
      await step.prepare(x, y);
      await compilesNothing(device, () => (step(x, y), holds(y, [65, 67])));
    }),
    test("the compiler's refusal goes to prepare, each time, and not to a read", async ({ device }) => {
      const add = addingTail(device, (source) => source.replace('scale * x', 'misspelt * x'));
      using step = device.compile((x: DeviceBuffer, y: DeviceBuffer) => add(x.neg(), y));
      const [x, y] = [device.from(new Float32Array(66)), device.from([1, 2])];
      for (let i = 0; i < 2; i++) await refuses(CompileError, () => step.prepare(x, y), /misspelt/);
      await holds(y, [1, 2]);
    }),
    test('the function may be called, prepared again or disposed of meanwhile', async ({ device }) => {
      const x = device.from([1, -2, 3, -4, 5]);
      using called = device.compile(() => x.abs().mul(x).neg().maximum(x).cumsum());
      using disposed = device.compile(() => x.abs().mul(x).neg().minimum(x));
      const pending = [called.prepare(), called.prepare(), disposed.prepare()];
      disposed.dispose();
      await holds(called(), [1, 5, 8, 24, 29]);
      await Promise.all(pending);
      await holds(called(), [1, 5, 8, 24, 29]);
      await holds(disposed(), [-1, -2, -9, -4, -25]);
    }),
  ]);
}
