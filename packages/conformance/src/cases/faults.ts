/** Who gets the error of a failed check. A device that runs each call to its end may throw at that call instead. */
import { IndexError, type Device, type DeviceBuffer } from '@custos/core';
import { holds, refuses } from '../assert.js';
import type { Case } from '../context.js';
import { group, test } from './define.js';

interface Setting {
  readonly device: Device;
  /** 10, 20, 30. */
  readonly table: DeviceBuffer;
  /** Two indices each. */
  readonly good: DeviceBuffer;
  readonly bad: DeviceBuffer;
}

function throwsAtTheCall({ table, bad }: Setting): boolean {
  try {
    table.take(bad);
    return false;
  } catch (error) {
    if (error instanceof IndexError) return true;
    throw error;
  }
}

/** `deferred` runs where a fault waits for a reader. It must report every fault that it makes. */
function reading(name: string, deferred: (setting: Setting) => Promise<void>): Case {
  return test(name, async ({ device }) => {
    const [good, bad] = [Int32Array.of(1, 2), Int32Array.of(1, 7)].map((indices) => device.from(indices));
    const setting = { device, table: device.from([10, 20, 30]), good: good!, bad: bad! };
    if (throwsAtTheCall(setting)) {
      await holds(setting.table.take(setting.good), [20, 30]);
    } else {
      await refuses(IndexError, () => device.sync());
      await deferred(setting);
    }
    await device.sync();
  });
}

async function faulty(...buffers: DeviceBuffer[]): Promise<void> {
  for (const buffer of buffers) await refuses(IndexError, () => buffer.read());
}

export function faultCases(): Case[] {
  return group('faults', [
    reading('every read of a faulty result throws, and no other read', async ({ table, good, bad }) => {
      const [before, y, after] = [table.take(good), table.take(bad), table.take(good)];
      await Promise.all([holds(table, [10, 20, 30]), holds(before, [20, 30]), holds(after, [20, 30])]);
      await Promise.all([faulty(y), faulty(y)]);
      await faulty(y);
      await holds(before.add(after), [40, 60]);
    }),
    reading('views, results and copies of it are faulty too', async ({ device, table, good, bad }) => {
      const y = table.take(bad);
      const target = device.zeros([4]);
      target.slice([0, 2]).assign(y);
      await faulty(y.flip(), y.slice([0, 0]), table.take(good).add(y), y.sum(), y.cumsum(), y.sort(), target);
      await faulty(y.broadcastTo([2, 2]).matmul(device.ones([2, 2])), table.take(y.gt(0).cast('i32')));
      await refuses(IndexError, () => y.to(device));
      await refuses(IndexError, () => y.withHostView(() => 0));
      await faulty(y.add(1), y.add(table.take(good)));
    }),
    reading('the target of a faulty put is faulty until all of it is overwritten', async ({ table, bad }) => {
      const spoiled = (): DeviceBuffer => table.clone().put(bad, table.slice([0, 2]));
      const [filled, written] = [spoiled(), spoiled()];
      filled.slice([0, 2]).fill(0);
      written.slice([1, 3]).write([0, 0]);
      await faulty(filled, written, table.scatterAdd(bad, 1));
      await holds(filled.flip().fill(5), [5, 5, 5]);
      await holds(written.write([1, 2, 3]), [1, 2, 3]);
    }),
    reading('memory that is used again is clean', async ({ device, table, bad }) => {
      const y = table.take(bad);
      await faulty(y);
      y.dispose();
      await device.empty([2]).read();
    }),
    reading('sync rejects once, for a fault that no read has reported', async ({ device, table, bad }) => {
      const [read, unread] = [table.take(bad), table.take(bad)];
      await faulty(read);
      await refuses(IndexError, () => device.sync());
      await device.sync();
      await faulty(unread);
    }),
    reading('a compiled function keeps its results and written buffers apart', async ({ device, table, good, bad }) => {
      const [first, second] = [device.zeros([2]), device.zeros([2])];
      using run = device.compile((i: DeviceBuffer, j: DeviceBuffer, k: DeviceBuffer) => {
        const [a, b] = [table.take(i), table.take(j)];
        first.assign(a);
        second.assign(b);
        return [a.add(1), b.add(1), k.mul(2), b.sum()] as const;
      });
      const [a, b, c, total] = run(bad, good, table.slice([0, 2]));
      await Promise.all([holds(b, [21, 31]), holds(c, [20, 40]), holds(total, [50]), holds(second, [20, 30])]);
      await faulty(a, first);
      const again = run(good, bad, a);
      await Promise.all([holds(again[0], [21, 31]), holds(first, [20, 30])]);
      await faulty(again[1], again[2], again[3], second);
    }),
    reading('a fault is kept apart through thousands of checks with no read', async ({ device, table, good, bad }) => {
      const [sound, spoiled] = [device.zeros([2]), device.zeros([2])];
      const early = table.take(bad);
      for (const pass of device.range(1100)) {
        sound.assign(sound.add(table.take(good)));
        spoiled.assign(spoiled.add(table.take(pass === 500 ? bad : good)));
      }
      await holds(sound, [22_000, 33_000]);
      await faulty(spoiled, early);
    }),
  ]);
}
