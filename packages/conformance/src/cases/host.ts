/** Making buffers, and moving data between the host and the device. */
import { CustosError, DeviceUnavailableError, DTYPES, DTypeError, ShapeError, type DType } from '@custos/core';
import { check, holds, refuses, same } from '../assert.js';
import { MissingCapability, type Case } from '../context.js';
import { group, test } from './define.js';

const creation = [
  test('from infers dtype and shape', async ({ device }) => {
    const made = [device.from([[1, 2, 3]]), device.from([true, false]), device.from(Int32Array.of(7)), device.from(5)];
    same(
      made.map(({ dtype, shape }) => [dtype, shape]),
      [
        ['f32', [1, 3]],
        ['bool', [2]],
        ['i32', [1]],
        ['f32', []],
      ],
      'the types',
    );
    same(await made[0]!.toArray(), [[1, 2, 3]], 'toArray');
    same(await made[3]!.item(), 5, 'item');
  }),
  test('from takes only the range of a subarray', async ({ device }) => {
    await holds(device.from(Float32Array.of(1, 2, 3, 4).subarray(2)), [3, 4]);
    await holds(device.adopt(Float32Array.of(1, 2, 3, 4).subarray(2)), [3, 4]);
  }),
  test('adopt gives an ordinary buffer', async ({ device }) => {
    const x = device.adopt(Float32Array.of(1, 2, 3, 4, 5, 6), { shape: [2, 3] });
    await holds(x.add(x), [2, 4, 6, 8, 10, 12]);
  }),
  test('zeros, ones and full overwrite recycled memory', async ({ device }) => {
    device.scope(() => void [0, 1, 2].map(() => device.from([7, 7, 7])));
    const made = [device.zeros([3]), device.ones([3]), device.full([3], -2.5)];
    same(
      await Promise.all(made.map((buffer) => buffer.read())),
      [
        [0, 0, 0],
        [1, 1, 1],
        [-2.5, -2.5, -2.5],
      ],
      'the values',
    );
  }),
  test('arange, linspace and eye', async ({ device }) => {
    await holds(device.arange(2, 11, 3), [2, 5, 8]);
    await holds(device.arange(3, -3, -2), [3, 1, -1]);
    await holds(device.arange(3, 3), []);
    await holds(device.linspace(-1, 1, 5), [-1, -0.5, 0, 0.5, 1]);
    await holds(device.eye(3), [1, 0, 0, 0, 1, 0, 0, 0, 1]);
  }),
];

const transfers = [
  test('host data is taken at the call', async ({ device }) => {
    const data = Float32Array.of(1, 2, 3);
    const [made, written] = [device.from(data), device.empty([3])];
    written.write(data);
    data.fill(9);
    await holds(made, [1, 2, 3]);
    await holds(written, [1, 2, 3]);
  }),
  test('a read gives the values as of the call, in an array of its own', async ({ device }) => {
    const x = device.from([1, 2, 3]);
    const first = x.read();
    x.assign(x.add(x));
    const second = x.read();
    x.write(Float32Array.of(7, 8, 9));
    (await x.read()).fill(0 as never);
    const third = x.read();
    x.dispose();
    device.from([5, 5, 5]);
    same(
      await Promise.all([first, second, third]),
      [
        [1, 2, 3],
        [2, 4, 6],
        [7, 8, 9],
      ],
      'the three reads',
    );
  }),
  test('writes and kernels take effect in order', async ({ device }) => {
    const x = device.empty([2]);
    const sums = Array.from({ length: 200 }, (_, i) => {
      x.write(Float32Array.of(i, -i));
      return x.add(x);
    });
    same(
      await Promise.all(sums.map((sum) => sum.read())),
      sums.map((_, i) => [2 * i, -2 * i]),
      'the sums',
    );
  }),
  test('reads and writes begin and end at any byte', async (context) => {
    context.needDTypes('u8');
    const expected = Uint8Array.from({ length: 23 }, (_, i) => i);
    const x = context.device.from(expected);
    for (const [start, stop] of [
      [1, 2],
      [3, 9],
      [4, 7],
      [10, 12],
      [13, 23],
    ] as const) {
      const data = new Uint8Array(stop - start).fill(100 + start);
      x.slice([start, stop]).write(data);
      expected.set(data, start);
      await holds(x.slice([start - 1, stop]), expected.slice(start - 1, stop));
    }
    await holds(x, expected);
  }),
  test('write goes through a strided view', async ({ device }) => {
    const x = device.zeros([2, 3]);
    x.T.write(Float32Array.of(1, 2, 3, 4, 5, 6));
    await holds(x, [1, 3, 5, 2, 4, 6]);
  }),
  test('ranges are copied between buffers', async ({ device }) => {
    const [source, target] = [device.from([1, 2, 6, 2, 4]), device.zeros([10])];
    target.slice([7, 10]).copyFrom(source.slice([2, 5]));
    source.slice([1, 3]).copyTo(target.slice([3, 5]));
    await holds(target, [0, 0, 0, 2, 6, 0, 0, 6, 2, 4]);
  }),
  test('a buffer moves to another device', async (context) => {
    const other = await context.open();
    const x = context.device.from([1, 2, 3]);
    const moved = await x.to(other);
    check(moved.device === other, 'the result is on the other device');
    await holds(moved, [1, 2, 3]);
    await refuses(CustosError, () => x.add(moved));
  }),
  test('withHostView lends the memory itself, after queued work', async ({ device }) => {
    if (!device.info.unifiedMemory) throw new MissingCapability('the device has no unified memory');
    const x = device.from([0, 1, 2, 3, 4]).add(1);
    let lent: ArrayLike<unknown> = [];
    await x.withHostView((view) => {
      lent = view;
      for (let i = 0; i < view.length; i++) view[i] = Number(view[i]) + 2;
    });
    same(lent.length, 0, 'the length of the view afterwards');
    await holds(x.mul(1), [3, 4, 5, 6, 7]);
  }),
  test('a device is disposed of with a write and a read pending', async (context) => {
    const device = await context.open();
    const x = device.from([1, 2, 3]);
    const pending = x.read();
    x.write(Float32Array.of(4, 5, 6));
    device.dispose();
    device.dispose();
    same(await pending, [1, 2, 3], 'the pending read');
    await refuses(CustosError, () => x.read());
    await refuses(CustosError, () => device.zeros([1]));
  }),
];

const errors = [
  test('shapes that are negative, fractional or too large to count', async ({ device }) => {
    for (const shape of [[2, 2, 5, 5581, 8681, 49477, 384773], [-1, -1], [2.5], [NaN]]) {
      await refuses(ShapeError, () => device.zeros(shape));
      await refuses(ShapeError, () => device.zeros([4]).reshape(shape));
    }
  }),
  test('shapes that do not fit', async ({ device }) => {
    const shaped = (...shape: number[]): ReturnType<typeof device.empty> => device.empty(shape);
    await refuses(ShapeError, () => shaped(6).reshape([4, 4]));
    await refuses(ShapeError, () => shaped(2, 3).add(shaped(4)));
    await refuses(ShapeError, () => shaped(2, 3).matmul(shaped(4, 5)), /matmul.*\[2, 3\].*\[4, 5\]/);
    await refuses(ShapeError, () => shaped(2, 3).sum(2));
    await refuses(ShapeError, () => shaped(0).max());
    await refuses(CustosError, () => shaped(3).broadcastTo([2, 3]).fill(1));
  }),
  test('numbers and dtypes that do not fit', async ({ device }) => {
    const words = device.from(Int32Array.of(1, 2));
    await refuses(DTypeError, () => words.add(0.5), /cast/);
    await refuses(DTypeError, () => words.cast('u32').add(-1), /cast/);
    await refuses(DTypeError, () => words.assign(device.from([1.5, 2.5]) as never));
    await refuses(DTypeError, () => device.from([1, 2]).shl(1));
    await holds(words, [1, 2]);
  }),
  test('each dtype is either listed and usable, or refused', async (context) => {
    for (const dtype of DTYPES) {
      const make = (): DType => context.device.empty([1], { dtype }).dtype;
      if (context.has(dtype)) same(make(), dtype, 'the dtype');
      else await refuses(DTypeError, make);
    }
    for (const dtype of ['bool', 'i32', 'u32', 'f32'] as const) check(context.has(dtype), `every device has ${dtype}`);
  }),
  test('a refused copyFrom leaves the target as it was', async ({ device }) => {
    const target = device.from(new Float32Array(24).fill(3));
    await refuses(ShapeError, () => target.copyFrom(device.empty([12])));
    await refuses(DTypeError, () => target.copyFrom(device.empty([24], { dtype: 'i32' }) as never));
    await refuses(CustosError, () => target.copyFrom(target));
    await holds(target, new Float32Array(24).fill(3));
  }),
  test('an index past the last device is refused by name', (context) =>
    refuses(DeviceUnavailableError, () => context.open({ index: 9999 }), /index/i)),
];

export function hostCases(): Case[] {
  return [...group('creation', creation), ...group('transfers', transfers), ...group('errors', errors)];
}
