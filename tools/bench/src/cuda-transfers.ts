/** Ordinary against page-locked transfers on CUDA, and the gain from overlapping uploads with compute. */
import type { DeviceBuffer, Started } from '@custos/core';
import { CUDA } from '@custos/cuda';
import { markdownTable } from 'markdown-table';

const LENGTH = 2 ** 26;
const BATCHES = 8;
const SAMPLES = 7;

using device = await CUDA.open();
const rows = [['what', 'ms', 'GB/s']];

/** `run` gives the last value that it moved or computed, which must be `expected`. */
async function measure(name: string, transfers: number, expected: number, run: () => Started<number>): Promise<void> {
  const times: number[] = [];
  for (let sample = 0; sample <= SAMPLES; sample++) {
    await device.sync();
    const start = performance.now();
    const value = await device.scope(run);
    if (sample > 0) times.push(performance.now() - start);
    if (value !== expected) throw new Error(`${name} gave ${value}, not ${expected}`);
  }
  const median = times.sort((a, b) => a - b)[SAMPLES >> 1]!;
  rows.push([name, median.toFixed(1), transfers ? ((transfers * LENGTH * 4) / median / 1e6).toFixed(1) : '']);
}

const last = (buffer: DeviceBuffer<'f32'>): Promise<number> => buffer.slice(-1).item();

const ordinary = new Float32Array(LENGTH).fill(1);
const pageLocked = device.full([LENGTH], 2, { memory: 'pageLocked' });
const registered = device.register(new Float32Array(LENGTH).fill(3));
const slots = [device.empty([LENGTH]), device.empty([LENGTH])] as const;

await measure('upload, ordinary', 1, 1, () => last(slots[0].copyFrom(ordinary)));
await measure('upload, registered', 1, 3, () => last(slots[0].copyFrom(registered)));
await measure('upload, page-locked', 1, 2, () => last(slots[0].copyFrom(pageLocked)));
await measure('download, into a new array', 1, 2, () => slots[0].read().then((values) => values.at(-1)!));
await measure('download, page-locked', 1, 2, () => last(pageLocked.copyFrom(slots[0])));

const weights = device.ones([2048, 2048]);
const uploads = device.stream();

function pipeline(upload: (slot: DeviceBuffer<'f32'>) => unknown): Promise<number> {
  const total = device.zeros([]);
  for (const batch of device.range(BATCHES)) {
    const slot = slots[batch % 2]!;
    upload(slot);
    total.assign(total.add(slot.reshape([-1, 2048]).matmul(weights).max()));
  }
  return total.item();
}

const copy = (slot: DeviceBuffer<'f32'>): unknown => slot.copyFrom(pageLocked);
const total = BATCHES * 2 * 2048;
await measure(`${BATCHES} uploads and products, on one stream`, 0, total, () => pipeline(copy));
await measure(`${BATCHES} uploads and products, on two streams`, 0, total, () =>
  pipeline((slot) => uploads.run(() => copy(slot))),
);
await measure('the products alone', 0, total, () => pipeline(() => undefined));

console.log(`${device.info.name}, ${(LENGTH * 4) / 2 ** 20} MiB a transfer, median of ${SAMPLES}\n`);
console.log(markdownTable(rows, { align: ['l', 'r', 'r'] }));
