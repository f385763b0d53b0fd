import { DTYPES, IndexError, type DeviceBuffer } from '@custos/core';
import { backendOf, memoryOf } from '@custos/core/backend';
import { holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { generated, listed, spanning, whole } from '../data.js';
import { agreement, group, test, WIDTHS } from './define.js';

const BY_INDEX: Record<string, (x: DeviceBuffer, indices: DeviceBuffer) => DeviceBuffer> = {
  take: (x, indices) => x.take(indices, 0),
  takeAlongAxis: (x, indices) => x.takeAlongAxis(indices, 0),
  scatterAdd: (x, indices) => x.scatterAdd(indices, x.slice([0, 2]), 0),
  put: (x, indices) => {
    x.put(indices, x.slice([0, 2]).clone(), 0);
    return x;
  },
  oneHot: (_, indices) => indices.oneHot(4),
};

function outOfRange(name: string, operation: (typeof BY_INDEX)[string]): Case {
  return test(`${name} out of range is an IndexError, and touches nothing else`, async ({ device }) => {
    using compiled = device.compile(operation);
    for (const run of [operation, compiled]) {
      for (const index of [4, -5, 2 ** 31 - 1, -(2 ** 31)]) {
        const whole = device.from([1, 2, 3, 4, 5, 6, 7, 8]);
        await refuses(IndexError, () => run(whole.slice([2, 6]), device.from(Int32Array.of(0, index))).read());
        await device.sync();
        // Through the backend, since a faulty put spoils its target for readers.
        const bytes = await backendOf(device).read(memoryOf(whole).ptr, 0, 32);
        same(new Float32Array(bytes), [1, 2, 3, 4, 5, 6, 7, 8], 'the buffer around the view');
      }
    }
  });
}

export function indexingCases(thorough: boolean): Case[] {
  const sums = [
    'f32',
    'i32',
    'f64',
    'i64',
    ...(thorough ? (['u8', 'u32', 'u64', 'f16', 'bf16'] as const) : []),
  ] as const;
  return group('indexing', [
    (thorough ? DTYPES : WIDTHS).map((dtype) =>
      agreement(
        `take and put of ${dtype}, with negative indices`,
        () => [spanning(dtype, [9, 13]), listed('i32', [7, -1, 0, 3, -4]), spanning(dtype, [9, 5], 2)],
        (x, indices, values) => {
          const taken = x.take(indices, 1);
          x.put(indices, values, 1);
          return taken;
        },
      ),
    ),
    agreement(
      'take of whole rows, by a matrix of indices, and from views',
      () => [whole('f32', [50, 64], 1, 0, 999), whole('i32', [6, 7], 2, -50, 49)],
      (x, indices) => [x.take(indices.slice(0), 0), x.take(indices, 0), x.flip(0).T.take(indices.T.slice(1), 1)],
    ),
    (['u8', 'u32', 'i64'] as const).map((dtype) =>
      agreement(
        `indices of ${dtype}`,
        () => [whole('f32', [30]), whole(dtype, [77], 2, -30, 29)],
        (x, i) => x.take(i, 0),
      ),
    ),
    agreement(
      'takeAlongAxis along each axis',
      () => [whole('f32', [20, 20], 1, 0, 999), whole('i32', [20, 3], 2, -20, 19)],
      (x, indices) => [x.takeAlongAxis(indices, 1), x.takeAlongAxis(indices.T, 0)],
    ),
    agreement(
      'a gather inside a sum',
      () => [whole('f32', [128, 10]), whole('i32', [128, 1], 2, 0, 9)],
      (x, labels) => x.takeAlongAxis(labels, 1).sum(),
    ),
    agreement(
      'put keeps the last of repeated indices',
      () => [whole('f32', [5]), whole('i32', [3000], 2, -5, 4), generated('f32', [3000], (i) => i)],
      (x, indices, values) => {
        x.put(indices, values, 0);
        return [];
      },
    ),
    agreement(
      'put keeps the last of a few repeated indices, which two targets share',
      () => [
        whole('f32', [5, 3]),
        whole('f32', [5, 3], 2),
        listed('i32', [4, 1, -1, 1, 0, -4]),
        generated('f32', [6, 3], (i) => i),
      ],
      (x, y, indices, values) => [x.put(indices, values, 0).sum(), y.put(indices, values.flip(1), 0).sum()],
    ),
    sums.map((dtype) =>
      agreement(
        `scatterAdd of ${dtype} with many collisions`,
        () => [whole(dtype, [7, 3]), whole('i32', [200], 2, -7, 6), whole(dtype, [200, 3], 3, -2, 2)],
        (x, indices, values) => x.scatterAdd(indices, values, 0),
      ),
    ),
    agreement(
      'scatterAdd of a long list into few places',
      () => [whole('f32', [2, 3]), whole('i32', [6000], 2, 0, 2), whole('f32', [2, 6000], 3)],
      (x, indices, values) => x.scatterAdd(indices, values, 1),
    ),
    agreement(
      'oneHot',
      () => [whole('i32', [6, 5], 1, 0, 9)],
      (labels) => labels.oneHot(10),
    ),
    Object.entries(BY_INDEX).map(([name, operation]) => outOfRange(name, operation)),
    test('an index that needs all 64 bits, or the top bit of u32, is out of range', async (context) => {
      const { device } = context;
      const x = device.from([1, 2, 3]);
      await refuses(IndexError, () => x.take(device.from(Uint32Array.of(2 ** 32 - 1)), 0).read());
      if (context.has('i64')) await refuses(IndexError, () => x.take(device.from([2n ** 32n]), 0).read());
    }),
    test('an IndexError does not spoil a read that was called before it', async ({ device }) => {
      const x = device.from([1, 2, 3]);
      const earlier = holds(x, [1, 2, 3]);
      const later = refuses(IndexError, () => {
        x.take(device.from(Int32Array.of(9)), 0);
        return device.sync();
      });
      await Promise.all([earlier, later]);
    }),
  ]);
}
