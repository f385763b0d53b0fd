import { setImmediate } from 'node:timers/promises';
import { AllocFlag, Cache, OutOfMemoryError, StaleBufferError, valueAndGrad } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test('results of a loop come from two alternating sets of slots, as wrappers', async () => {
  const device = await openCpu();
  const x = device.ones([4]);
  const seen = [];
  let last;
  for (const _ of device.range(6)) {
    last = x.add(1);
    seen.push({ memory: last.ptr.memory, flag: last.ptr.flag, idx: last.ident.idx });
  }
  expect(seen[0].memory).not.toBe(seen[1].memory);
  expect(seen.slice(2)).toEqual(seen.slice(0, -2));
  expect(seen[0].flag).toBe(AllocFlag.Wrapper);
  expect([last.ptr.flag, x.ptr.flag, x.T.ptr.flag]).toEqual([AllocFlag.None, AllocFlag.None, AllocFlag.Wrapper]);
  expect(valueAndGrad(() => x.sum(), [x]).grads[0].ptr.flag).toBe(AllocFlag.BorrowedCache);
});

test('the third pass allocates nothing, with scopes, inner loops, gradients and retrieves in it', async () => {
  const device = await openCpu();
  let w = device.ones([64]);
  const step = device.compile((v) => v.cumsum().mul(0.01));
  const counts = [];
  for (const _ of device.range(6)) {
    device.scope(() => w.add(1).mul(2).sum());
    w = step(w).sub(valueAndGrad(() => w.softmax().pow(2).sum(), [w]).grads[0]);
    for (const __ of device.range(5)) device.retrieve([64]).assign(w.exp());
    device.retrieve([64]);
    counts.push(device.stats().allocations);
  }
  expect(new Set(counts.slice(1)).size).toBe(1);
});

test('a block retrieved by hand in a loop survives the next pass, and keep() takes it out', async () => {
  const device = await openCpu();
  let [previous, kept] = [];
  for (const i of device.range(6)) {
    const current = device.retrieve([1]).fill(i);
    if (previous) expect(await previous.item()).toBe(i - 1);
    if (i === 1) kept = current.keep();
    previous = current;
  }
  expect(await kept.item()).toBe(1);
});

test('blocks retrieved by hand are bounded, and trim frees those that nobody has', async () => {
  const device = await openCpu();
  for (let i = 0; i < 2000; i++) device.scope(() => void device.retrieve([256]));
  expect(device.stats().reservedBytes).toBeLessThan(300 * 1024);
  device.trim();
  expect(device.stats().reservedBytes).toBe(0);
});

test('getExistingBuf tells apart the two passes that share an ident', async () => {
  const device = await openCpu();
  const made = [];
  for (const i of device.range(3)) made.push(device.full([1], i));
  const found = made.map((buffer) => device.getExistingBuf(buffer.ident));
  expect([found[0], await found[1].item(), await found[2].item()]).toEqual([undefined, 1, 2]);
  expect(() => device.getExistingBuf({ ...made[1].ident })).toThrow(/several live buffers/);
  made[1].dispose();
  const borrowed = device.getExistingBuf({ ...made[2].ident });
  expect(await borrowed.item()).toBe(2);
  made[2].dispose();
  await expect(borrowed.item()).rejects.toThrow(StaleBufferError);
});

test('keeping a handle from getExistingBuf never frees its memory a second time', async () => {
  const device = await openCpu();
  (() => {
    using owner = device.ones([4]);
    device.getExistingBuf({ ...owner.ident }).keep();
  })();
  const successor = device.full([4], 2);
  for (let round = 0; round < 3; round++) await setImmediate(globalThis.gc());
  device.zeros([4]);
  expect(await valuesOf(successor)).toEqual([2, 2, 2, 2]);
});

test('a view that leaves a scope or is kept owns the memory; a view of an outer buffer does not', async () => {
  const device = await openCpu();
  const outer = device.ones([4]);
  const { halves, outerView } = device.scope(() => ({
    halves: new Map([[0, outer.add(1).split(2)]]),
    outerView: outer.T,
  }));
  outerView.dispose();
  const [first, second] = halves.get(0);
  first.dispose();
  expect([await valuesOf(second), device.stats().liveBytes]).toEqual([[2, 2], 32]);
  second.dispose();
  let kept;
  for (const _ of device.range(1)) kept = outer.add(1).slice([1]).keep();
  kept.dispose();
  expect(device.stats().liveBytes).toBe(16);
});

test('a stale buffer says what ended it', async () => {
  const device = await openCpu();
  const made = [];
  for (const _ of device.range(3)) made.push(device.ones([1]));
  device.scope(() => void made.push(device.ones([1])));
  made[1].dispose();
  expect(() => made[0].neg()).toThrow(/neg: .*range pass.*keep\(\)/);
  expect(() => made[1].T).toThrow(/dispose\(\)/);
  expect(() => made[3].sum()).toThrow(/scope/);
  device.dispose();
  expect(() => made[2].neg()).toThrow(/device .* was disposed of/);
});

test('of two concurrent loops the later throws, advises task, and leaves the device in order', async () => {
  const device = await openCpu();
  const task = async () => {
    for (const _ of device.range(3)) await device.ones([4]).read();
  };
  const outcomes = await Promise.allSettled([task(), task()]);
  expect(outcomes.map(({ reason }) => reason?.message)).toEqual([undefined, expect.stringMatching(/device\.task/)]);
  await task();
  expect(device.ones([1]).ptr.flag).toBe(AllocFlag.None);
});

test('garbage collection frees what nobody disposed of', async () => {
  const device = await openCpu();
  const view = (() => device.ones([8]).slice([4]))();
  (() => device.compile((x) => x.add(device.from([1])))(device.ones([1024])))();
  for (let round = 0; round < 50 && device.stats().reservedBytes > 32; round++) {
    globalThis.gc();
    await setImmediate();
    device.trim();
  }
  expect(device.stats()).toMatchObject({ liveBytes: 32, reservedBytes: 32 });
  expect(await valuesOf(view)).toEqual([1, 1, 1, 1]);
});

test('under memoryLimit, idle memory is released first, and the device outlives a refusal', async () => {
  const device = await openCpu({ memoryLimit: 4000 });
  for (const length of [1000, 900, 996]) device.zeros([length]).dispose();
  const half = device.ones([600]);
  expect(() => half.add(1)).toThrow(OutOfMemoryError);
  expect(() => half.add(1)).toThrow(/memoryLimit.*device\.scope/s);
  expect(await half.sum().item()).toBe(600);
  expect(device.stats().peakBytes).toBeLessThanOrEqual(4000);
});

test("a user's cache is the one that results come from", async () => {
  const idents = [];
  class Logging extends Cache {
    retrieve(ident, ...rest) {
      idents.push(ident);
      return super.retrieve(ident, ...rest);
    }
  }
  const device = await openCpu({ cache: (blocks) => new Logging(blocks) });
  for (const _ of device.range(2)) device.ones([3]).sum();
  expect(idents.map(({ idx, len }) => [idx, len])).toEqual([
    [0, 3],
    [1, 1],
    [0, 3],
    [1, 1],
  ]);
});

test('garbage collection goes on after a device was collected with buffers still to be freed', async () => {
  const devices = [];
  await CPU.open().then((opened) => void devices.push(opened));
  await setImmediate();
  (() => void devices[0].ones([4]))();
  globalThis.gc();
  (() => devices.pop().dispose())();
  globalThis.gc();

  const device = await openCpu();
  (() => void device.ones([1024]))();
  for (let round = 0; round < 50 && device.stats().liveBytes > 0; round++) {
    globalThis.gc();
    await setImmediate();
  }
  expect(device.stats().liveBytes).toBe(0);
});
