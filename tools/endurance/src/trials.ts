/** Each trial throws at a wrong value or a leak, and gives what it measured. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { OutOfMemoryError, type Device, type DeviceBuffer } from '@custos/core';
import { hasOwnMemory, type Open } from './backends.js';

export interface Setting {
  readonly backend: string;
  readonly open: Open;
  /** A count, scaled down for a quick run. */
  readonly times: (full: number) => number;
}

const MIB = 2 ** 20;
/** What the JS heap and the allocators may add to a warm process. A leak of 100 bytes a pass would exceed it. */
const FLAT_PROCESS_BYTES = 48 * MIB;

async function settledProcessBytes(): Promise<number> {
  for (let round = 0; round < 3; round++) {
    globalThis.gc!();
    await setImmediate();
  }
  return process.memoryUsage.rss();
}

async function processGrowth(since: number): Promise<string> {
  const growth = (await settledProcessBytes()) - since;
  const shown = `process ${growth < 0 ? '' : '+'}${(growth / MIB).toFixed(1)} MiB`;
  assert.ok(growth < FLAT_PROCESS_BYTES, shown);
  return shown;
}

async function loop({ open, times }: Setting): Promise<string> {
  using device = await open();
  const passes = times(1_000_000);
  const warm = Math.ceil(passes / 10) + 2;
  let counter = device.zeros([256], { dtype: 'i32' });
  let start = { device: device.stats(), process: 0 };
  for (const pass of device.range(warm + passes)) {
    counter = counter.add(1);
    // A backend whose queue drains only between tasks needs a pause now and then.
    if (pass % 10_000 === 0) await device.sync();
    if (pass === warm) start = { device: device.stats(), process: await settledProcessBytes() };
  }
  const { allocations, reservedBytes } = device.stats();
  assert.ok(reservedBytes <= start.device.reservedBytes);
  if (!device.realloc) assert.equal(allocations, start.device.allocations);
  assert.deepEqual(new Set(await counter.read()), new Set([warm + passes]));
  return `${allocations} allocations, ${await processGrowth(start.process)}`;
}

async function plainLoop({ open, times }: Setting): Promise<string> {
  using device = await open();
  const passes = times(100_000);
  let counter = device.zeros([MIB / 64], { dtype: 'i32' });
  for (let pass = 0; pass < passes; pass++) {
    counter = counter.add(1);
    if (pass % 10_000 === 0) await device.sync();
  }
  assert.deepEqual(new Set(await counter.read()), new Set([passes]));
  const { peakBytes, allocations } = device.stats();
  assert.ok(peakBytes < 128 * MIB, `peak ${peakBytes} bytes`);
  return `${allocations} allocations, peak ${(peakBytes / MIB).toFixed(1)} MiB`;
}

async function requests({ open, times }: Setting): Promise<string> {
  using device = await open();
  const weights = device.arange(64);
  const { liveBytes } = device.stats();
  const request = async (id: number): Promise<void> => {
    for (let wait = 0; wait < id % 3; wait++) await setImmediate();
    const answer = await device.scope(() => device.from(new Int32Array(64).fill(id)).mul(weights).sum().item());
    assert.equal(answer, 2016 * id);
  };
  await Promise.all(Array.from({ length: times(10_000) }, (_, id) => request(id)));
  assert.equal(device.stats().liveBytes, liveBytes);
  return `peak ${device.stats().peakBytes} bytes`;
}

async function reopening({ open, times }: Setting): Promise<string> {
  const use = async (round: number): Promise<void> => {
    using device = await open();
    assert.equal(
      await device
        .full([MIB / 4], round, { dtype: 'i32' })
        .add(1)
        .max()
        .item(),
      round + 1,
    );
  };
  for (let round = 0; round < times(50); round++) await use(round);
  const start = await settledProcessBytes();
  for (let round = 0; round < times(500); round++) await use(round);
  return processGrowth(start);
}

async function workers({ backend, open, times }: Setting): Promise<string> {
  const start = (rounds: number): Worker =>
    new Worker(new URL('worker.js', import.meta.url), { workerData: { backend, rounds } });
  const [victim, ...others] = [start(Infinity), ...[1, 2, 3].map(() => start(times(200)))];
  const exits = others.map((worker) => once(worker, 'exit'));
  await once(victim!, 'message');
  await victim!.terminate();
  assert.deepEqual(await Promise.all(exits), [[0], [0], [0]]);
  using device = await open();
  assert.equal(await device.ones([100]).sum().item(), 100);
  return 'right';
}

async function pendingReads({ open, times }: Setting): Promise<string> {
  for (let round = 0; round < times(20); round++) {
    const device = await open();
    const reads = Array.from({ length: 50 }, (_, value) =>
      device.scope(() => device.full([50_000], value).add(round).read()),
    );
    device.dispose();
    for (const [value, values] of (await Promise.all(reads)).entries())
      assert.ok(values.every((each) => each === value + round));
  }
  return 'right';
}

/** Gives how many buffers there was room for. */
async function exhaust(device: Device, bytes: number): Promise<number> {
  const witness = device.arange(1000);
  const held: DeviceBuffer[] = [];
  assert.throws(() => {
    for (;;) held.push(device.empty([bytes / 4]));
  }, OutOfMemoryError);
  for (const buffer of held) buffer.dispose();
  // A larger size, which only the release of the idle blocks makes room for.
  assert.equal(
    await device.scope(() =>
      device
        .ones([Math.min(1.5 * bytes, device.info.maxBufferBytes) / 4])
        .max()
        .add(witness.sum())
        .item(),
    ),
    499_501,
  );
  device.trim();
  return held.length;
}

async function outOfMemory({ open, times }: Setting): Promise<string> {
  using limited = await open({ memoryLimit: 16 * MIB });
  for (let round = 0; round < times(20); round++) await exhaust(limited, MIB);
  if (!(await hasOwnMemory(limited))) return 'at memoryLimit';
  using device = await open();
  const gibibytes = await exhaust(device, Math.min(2 ** 30, device.info.maxBufferBytes));
  return `at memoryLimit, and the device's ${gibibytes} GiB`;
}

async function shapes({ open, times }: Setting): Promise<string> {
  using device = await open();
  const centre = device.compile((x: DeviceBuffer<'i32'>) => x.sub(x.max(1, { keepDims: true })).sum());
  for (const pass of device.range(50 * times(20))) {
    const [rows, columns] = [1 + 7 * (pass % 50), 300 - 5 * (pass % 50)];
    const total = centre(device.arange(rows * columns).reshape([rows, columns]));
    assert.equal(await total.item(), (-rows * columns * (columns - 1)) / 2);
  }
  assert.equal(centre.traces, 50);
  const { compiles, peakBytes } = device.stats();
  return `${compiles} compiles, peak ${(peakBytes / MIB).toFixed(1)} MiB`;
}

export const TRIALS: Readonly<Record<string, (setting: Setting) => Promise<string>>> = {
  loop,
  'plain-loop': plainLoop,
  requests,
  reopening,
  workers,
  'pending-reads': pendingReads,
  shapes,
  'out-of-memory': outOfMemory,
};
