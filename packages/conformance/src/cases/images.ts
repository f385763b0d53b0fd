/** Pools and `resize`, and their gradients, against PyTorch's. */
import { avgPool, maxPool, resize, vjp, type DeviceBuffer, type DType } from '@custos/core';
import { asBuffer, asTensor, BOTH, upload } from '../agree.js';
import { holds, same } from '../assert.js';
import type { Case } from '../context.js';
import { formatOf } from '../oracle/dtypes.js';
import { PYTORCH_IMAGES } from '../oracle/pytorch-images.js';
import { LAYOUTS, type Layout } from './conv.js';
import { group, test } from './define.js';
import { IMAGE_ROWS, imageInput, type ImageRow } from './image-table.js';
import { cotangentFor, holdsSketch } from './sketch.js';

function applied({ kind, x: _, size, ...options }: ImageRow, x: DeviceBuffer): DeviceBuffer {
  const run = { maxPool, avgPool, resize }[kind] as (x: DeviceBuffer, size: unknown, options: object) => DeviceBuffer;
  return run(x, size, options);
}

function rowCase(name: string, dtype: DType, layout: Layout): Case {
  return test(`${dtype} ${layout}, ${name}`, async (context) => {
    context.needDTypes(dtype);
    const { device } = context;
    const [row, { shape, sketches }] = [IMAGE_ROWS[name]!, PYTORCH_IMAGES[name]!];
    const [x, g] = [imageInput(row, dtype), cotangentFor(dtype, shape)].map((input) =>
      asBuffer(LAYOUTS[layout](asTensor(upload(device, input)))),
    ) as [DeviceBuffer, DeviceBuffer];
    const both = (): DeviceBuffer[] => {
      const { value, grads } = vjp(() => applied(row, x), [x], g);
      return [value, ...grads];
    };
    // A few roundings of each element. The stored sums have 12 digits.
    const roundings = dtype === 'f64' ? 1e-11 : 2 ** -formatOf(dtype).precision * (dtype === 'f32' ? 8 : 2);
    const tolerance = row.kind === 'maxPool' || ('mode' in row && row.mode === 'nearest') ? 0 : roundings;
    using compiled = device.compile(both);
    for (const mode of context.thorough ? BOTH : ['eager']) {
      const found = mode === 'eager' ? both() : compiled();
      same([found[0]!.dtype, found[0]!.shape], [dtype, shape], 'the result');
      for (const [which, what] of ['result', 'gradient'].entries())
        holdsSketch((await found[which]!.read()) as Float32Array, sketches[which]!, tolerance, `${mode}, the ${what}`);
    }
  });
}

const nonFinite = test("maxPool gives a window's gradient to its last NaN, or else its first maximum", async ({
  device,
}) => {
  const x = device.from([[[-Infinity, -Infinity, -Infinity, NaN, 1, NaN, Infinity, 7, Infinity]]]);
  const cotangent = device.from([[[1, 10, Infinity, 1000, 10_000]]]);
  const { value, grads } = vjp(() => maxPool(x, 3, { stride: 2, padding: 1 }), [x], cotangent);
  await holds(value, [-Infinity, NaN, NaN, NaN, Infinity]);
  await holds(grads[0], [1, 0, 0, 10, 0, Infinity, 0, 0, 10_000]);
});

export function imageCases(thorough: boolean): Case[] {
  const some = ['maxPool 3×3, by 2', 'avgPool hanging over the end, less the padding', 'resize up and down, linear'];
  if (!thorough) return group('images', [...some.map((name) => rowCase(name, 'f32', 'channels last')), nonFinite]);
  const others = [...some, 'maxPool 5×5, by 1', 'resize far down, cubic, antialias'];
  return group('images', [
    Object.keys(IMAGE_ROWS).map((name, i) => rowCase(name, 'f32', i % 2 === 0 ? 'channels first' : 'channels last')),
    others.flatMap((name) => [
      rowCase(name, 'f16', 'channels last'),
      rowCase(name, 'bf16', 'channels first'),
      rowCase(name, 'f64', 'unaligned, with gaps'),
      rowCase(name, 'f32', 'reversed'),
    ]),
    nonFinite,
  ]);
}
