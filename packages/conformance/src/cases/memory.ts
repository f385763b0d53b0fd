/** Lifetimes, the cache and the memory limit. Each case counts on a device of its own. */
import {
  CustosError,
  OutOfMemoryError,
  StaleBufferError,
  valueAndGrad,
  type Device,
  type DeviceBuffer,
} from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { check, holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { alone, cached, group, test } from './define.js';

function doubled(device: Device, start: number, passes: number): DeviceBuffer {
  let u: DeviceBuffer = device.from([start]);
  for (const _ of device.range(passes)) u = u.add(u);
  return u;
}

const lifetimes = [
  alone('a result lives through the next pass, and no longer', async (device) => {
    const x = device.from([1, 2]);
    const results: DeviceBuffer[] = [];
    for (const i of device.range(5)) {
      results.push((results.at(-1) ?? x).add(x));
      if (i >= 1) await holds(results[i - 1]!, [i + 1, 2 * i + 2]);
      if (i >= 2) await refuses(StaleBufferError, () => results[i - 2]!.read(), /keep\(\)/);
    }
    await holds(results[3]!, [5, 10]);
    await holds(results[4]!, [6, 12]);
  }),
  alone('history says for how many more passes a result lives', async (device) => {
    for (const history of [0, 2, 5]) {
      const made: DeviceBuffer[] = [];
      for (const i of device.range(10, 19, { history })) {
        made.unshift(device.from([i]));
        for (const [age, buffer] of made.entries()) {
          if (age <= history) await holds(buffer, [i - age]);
          else await refuses(StaleBufferError, () => buffer.read(), /history/);
        }
      }
      for (let age = 0; age <= history; age++) await holds(made[age]!, [18 - age]);
    }
  }),
  cached('a loop with a history allocates nothing once it has come round', async (device) => {
    const terms: DeviceBuffer[] = [device.from([0]), device.from([0]), device.from([1])];
    let warm = 0;
    for (const i of device.range(20, { history: 3 })) {
      if (i === 4) warm = device.stats().allocations;
      terms.push(terms.at(-1)!.add(terms.at(-2)!).add(terms.at(-3)!));
    }
    same(device.stats().allocations, warm, 'allocations');
    await holds(terms.at(-1)!, [121_415], 'the tribonacci number');
  }),
  alone('unkeep() gives a kept buffer to the current lifetime', async (device) => {
    const [x, y] = [device.from([1]), device.from([2])];
    device.scope(() => void [x.unkeep(), y.shallow().unkeep()]);
    await refuses(StaleBufferError, () => x.read(), /scope/);
    await holds(y, [2], 'the owner of a view');
  }),
  alone('keep() takes a result out of the loop', async (device) => {
    const kept: DeviceBuffer[] = [];
    let u: DeviceBuffer = device.from([1]);
    for (const i of device.range(9)) {
      u = u.add(u);
      if (i % 3 === 0) kept.push(u.keep());
    }
    same(await Promise.all(kept.map((buffer) => buffer.item())), [2, 16, 128], 'the kept values');
  }),
  alone('a later loop, or a rewound count, leaves live results alone', async (device) => {
    const [a, b] = [doubled(device, 1, 5), doubled(device, 3, 5)];
    device.setCount(0);
    const sum = a.add(b);
    device.retrieve([1]).write(Float32Array.of(-1));
    same(await Promise.all([a, b, sum].map((buffer) => buffer.item())), [32, 96, 128], 'the results');
  }),
  alone('loops nest, and break hands results on', async (device) => {
    let total: DeviceBuffer = device.from([0]);
    for (const i of device.range(100)) {
      total = total.add(doubled(device, i, 4));
      if (i === 5) break;
    }
    await holds(total, [16 * 15]);
  }),
  alone('a scope frees all but what it returns', async (device) => {
    const x = device.from([1, 2]);
    const before = device.stats().liveBytes;
    let inner = x as DeviceBuffer;
    const { results } = device.scope(() => {
      inner = x.add(x);
      return { results: [inner.add(x)] };
    });
    await refuses(StaleBufferError, () => inner.add(x));
    await holds(results[0]!, [3, 6]);
    results[0]!.dispose();
    same(device.stats().liveBytes, before, 'liveBytes');
  }),
  alone('concurrent scoped reads each get their own values', async (device) => {
    const tasks = Array.from({ length: 300 }, (_, i) => device.scope(() => doubled(device, i, 3).item()));
    same(
      await Promise.all(tasks),
      tasks.map((_, i) => 8 * i),
      'the results',
    );
  }),
  alone('a view dies with its memory, and its own end spares the owner', async (device) => {
    const owner = device.from([1, 2, 3]);
    const [shallow, tail] = [owner.shallow(), owner.slice([1])];
    shallow.slice(0).write(Float32Array.of(101));
    shallow.dispose();
    await holds(owner, [101, 2, 3]);
    owner.dispose();
    owner.dispose();
    await refuses(StaleBufferError, () => tail.read());
  }),
  alone('a gradient taken in each pass does not accumulate', async (device) => {
    const x = device.from([5]);
    for (const _ of device.range(3)) await holds(valueAndGrad(() => x.mul(2).mul(3).sum(), [x]).grads[0]!, [6]);
  }),
  alone('100,000 passes with no dispose hold flat memory', async (device) => {
    const one = device.from([1]);
    let [u, warm]: [DeviceBuffer, number] = [one, 0];
    for (const i of device.range(100_000)) {
      u = u.add(one);
      if (i === 10) warm = device.stats().peakBytes;
    }
    same(device.stats().peakBytes, warm, 'peakBytes');
    await holds(u, [100_001]);
  }),
  cached('a warm loop allocates and compiles nothing', async (device) => {
    const x = device.from(new Float32Array(600).fill(1), { shape: [20, 30] });
    const costs = (): number[] => [device.stats().allocations, device.stats().compiles];
    let warm: number[] = [];
    for (const i of device.range(8)) {
      if (i === 2) warm = costs();
      await holds(x.add(x).sum(), [1200]);
    }
    same(costs(), warm, 'allocations and compiles');
  }),
  alone('a loop of changing shapes holds bounded memory, and trim gives it back', async (device) => {
    for (const i of device.range(400)) device.empty([1000 + 7 * i]).dispose();
    const { peakBytes } = device.stats();
    check(peakBytes < 40 * 15_200, `the peak is that of a few buffers; it is ${peakBytes} bytes`);
    device.trim();
    same([device.stats().liveBytes, device.stats().reservedBytes], [0, 0], 'liveBytes and reservedBytes');
  }),
  alone('a scope refuses an async function', (device) =>
    refuses(CustosError, () => device.scope((async () => 1) as never)),
  ),
];

const TEN = new Float32Array(10).fill(1.5);

const cache = [
  cached('a rewound count retrieves the same memory', async (device) => {
    device.retrieve([10]).fill(1.5);
    device.setCount(0);
    await holds(device.retrieve([10]), TEN);
  }),
  alone('the next retrieve, or another dtype, gets other memory', async (device) => {
    const first = device.retrieve([10]);
    first.write(TEN);
    device.retrieve([10]).write(new Float32Array(10));
    device.setCount(0);
    device.retrieve([10], { dtype: 'i32' }).write(new Int32Array(10));
    await holds(first, TEN);
  }),
  cached('each device counts for itself', async (device, context) => {
    device.retrieve([10]);
    device.retrieve([10]);
    const { idx, len } = (await context.open()).retrieve([10]).ident;
    same([idx, len], [0, 10], 'the first ident of a second device');
  }),
  cached('getExistingBuf finds a live buffer, and does not own it', async (device) => {
    const x = device.from(TEN);
    const { ident } = x;
    const found = device.getExistingBuf(ident);
    check(found !== undefined, 'the buffer is found');
    await holds(found, TEN);
    found.dispose();
    await holds(x, TEN);
    x.dispose();
    check(device.getExistingBuf(ident) === undefined, 'a buffer that is gone is not found');
  }),
  test('with realloc nothing is pooled, and results are the same', async (context) => {
    const device = await context.open({ realloc: true });
    await holds(doubled(device, 1, 10), [1024]);
    const before = device.stats();
    for (let i = 0; i < 5; i++) device.from(TEN).dispose();
    same(device.stats().allocations - before.allocations, 5, 'allocations');
    same(device.stats().reservedBytes, before.reservedBytes, 'reservedBytes');
  }),
];

const limits = [
  test("new memory of every kind shows only zeros, and not another device's data", async (context) => {
    const kinds = ['device', ...(backendOf(context.device).memoryKinds ?? [])];
    const lengths = [40, 16_000, 300_000];
    const [earlier, device] = [await context.open(), await context.open()];
    const secret = (length: number, memory: string): DeviceBuffer =>
      earlier.from(new Uint8Array(length).fill(0xa5), { memory });
    const secrets = kinds.flatMap((memory) => [...lengths, ...lengths, ...lengths].map((n) => secret(n, memory)));
    await earlier.sync();
    // Some stay, or the driver could hand whole regions back to the system, which clears them.
    secrets.forEach((buffer, place) => place % 9 < 6 && buffer.dispose());
    earlier.trim();
    await earlier.sync();
    for (const length of lengths) {
      const fresh = kinds.map((memory) => device.empty([length], { dtype: 'u8', memory }));
      for (const buffer of [...fresh, device.retrieve([length], { dtype: 'u8' })]) {
        const zeros = (await buffer.read()).every((byte) => byte === 0);
        check(zeros, `${length} new bytes are all zero`);
      }
    }
  }),
  test('past memoryLimit is an OutOfMemoryError, and the device goes on', async (context) => {
    const device = await context.open({ memoryLimit: 10_000 });
    const x = device.from(new Float32Array(1000).fill(2));
    const sum = x.add(x);
    await refuses(OutOfMemoryError, () => sum.add(x), /scope/);
    sum.dispose();
    await holds(x.add(x).slice([0, 2]), [4, 4]);
    check(device.stats().peakBytes <= 10_000, 'peakBytes stays within the limit');
  }),
  test('idle memory is released before the limit refuses', async (context) => {
    const device = await context.open({ memoryLimit: 10_000 });
    for (const length of [1000, 1500, 500, 2000]) device.empty([length]).dispose();
    check(device.stats().peakBytes <= 10_000, 'peakBytes stays within the limit');
  }),
  test('a buffer past maxBufferBytes is refused', async ({ device }) => {
    await refuses(CustosError, () => device.empty([Math.floor(device.info.maxBufferBytes / 4) + 1]));
    await holds(device.from([1]), [1]);
  }),
];

export function memoryCases(): Case[] {
  return [...group('lifetimes', lifetimes), ...group('cache', cache), ...group('memory limits', limits)];
}
