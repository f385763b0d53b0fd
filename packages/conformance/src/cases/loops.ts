/** A compiled loop replays its commands at offsets that move with each pass. */
import { IndexError, OverflowError, scan, type DeviceBuffer } from '@custos/core';
import { holds, refuses } from '../assert.js';
import type { Case } from '../context.js';
import { group, test } from './define.js';
import { sourcesFor } from './kernel-sources.js';

/** More passes than are recorded together, and some over. */
const LENGTH = 70;

function runningSums(xs: DeviceBuffer, reverse: boolean): DeviceBuffer {
  const step = (sum: DeviceBuffer, x: DeviceBuffer): [DeviceBuffer, DeviceBuffer] => [sum.add(x), sum];
  return scan(step, xs.slice(0).mul(0) as DeviceBuffer, xs, { reverse })[1];
}

export function loopCases(): Case[] {
  return group('loops', [
    (['f32', 'u8'] as const).map((dtype) =>
      test(`rows of ${dtype} that are not aligned, forwards and backwards`, async ({ device }) => {
        const values = Array.from({ length: 3 * LENGTH + 1 }, (_, i) => i % 4);
        const xs = device.from(values, { dtype }).slice([1, null]).reshape([LENGTH, 3]);
        using compiled = device.compile(runningSums);
        const rows = values.slice(1);
        for (const reverse of [false, true]) {
          const isEarlier = (j: number, i: number): boolean => (reverse ? j > i : j < i) && j % 3 === i % 3;
          const expected = rows.map((_, i) => rows.reduce((sum, value, j) => sum + (isEarlier(j, i) ? value : 0), 0));
          await holds(compiled(xs, reverse), expected);
        }
      }),
    ),
    test("a user's kernel gets each row", async ({ device }) => {
      const axpy = device.kernel(sourcesFor(device).axpy, { name: 'add_scaled' });
      const total = device.zeros([2]);
      using addUp = device.compile((xs: DeviceBuffer) => {
        const step = (none: null, x: DeviceBuffer): [null, null] => {
          axpy.launch([x, total, { f32: 2 }, { i32: 2 }], { grid: [1], block: [64], readOnly: [0] });
          return [none, null];
        };
        scan(step, null, xs);
      });
      addUp(device.from([1, 2, 3, 4, 5, 6]).reshape([3, 2]));
      await holds(total, [18, 24]);
    }),
    test('a check that fails in one pass stays failed', async ({ device }) => {
      const table = device.from([10, 20, 30]);
      using total = device.compile((indices: DeviceBuffer<'i32'>) => {
        const step = (sum: DeviceBuffer, index: DeviceBuffer<'i32'>): [DeviceBuffer, null] => [
          sum.add(table.take(index)),
          null,
        ];
        return scan(step, device.zeros([]) as DeviceBuffer, indices)[0];
      });
      await holds(total(device.from(Int32Array.of(0, 2, 1))), [60]);
      await refuses(IndexError, () => total(device.from(Int32Array.of(0, 3, 1))).read());
    }),
    test("one pass's overflow does not cancel another's", async ({ device }) => {
      const [zero, indices] = [device.from(Int32Array.of(0)), device.from(Int32Array.of(0, 0))];
      using totals = device.compile(
        (pairs: DeviceBuffer<'i32'>) => scan((none, pair) => [none, zero.scatterAdd(indices, pair)], null, pairs)[1],
      );
      await holds(totals(device.from(Int32Array.of(1, 2, 3, 4)).reshape([2, 2])), [3, 7]);
      await refuses(OverflowError, () =>
        totals(device.from(Int32Array.of(2e9, 2e9, -2e9, -2e9)).reshape([2, 2])).read(),
      );
    }),
  ]);
}
