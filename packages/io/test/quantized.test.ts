/** Version 1 of the quantised format. Never write the stored file anew: mend the reader. */
import { linear, quantize, Quantized } from '@custos/core';
import { expect, test } from 'vitest';
import { load, toBytes } from '../dist/index.js';
import { device } from './helpers.js';

const STORED = new URL('released/quantized/version-1.safetensors', import.meta.url);

/** As `released/quantized/make.py` defines them. */
function weightsIn(bits, groupSize) {
  const weight = (row, i) => {
    const group = Math.floor(i / groupSize);
    return 2 ** -(row + group) * ((7 * i + 3 * row) % 2 ** bits) + (group - 1.5 * row);
  };
  return [0, 1, 2].map((row) => Array.from({ length: 64 }, (_, i) => weight(row, i)));
}

test.each([
  [4, 32],
  [8, 16],
])('a stored weight in %d bits and groups of %d has its values', async (bits, groupSize) => {
  const all = await load(device, STORED);
  const state = Object.fromEntries(['levels', 'ranges', 'format'].map((key) => [key, all[`in${bits}.${key}`]]));
  const q = Quantized.from(state);
  expect([q.bits, q.groupSize, q.shape]).toEqual([bits, groupSize, [3, 64]]);
  expect(await q.dequantize().toArray()).toEqual(weightsIn(bits, groupSize));
  const columns = await linear(device.eye(64), q).T.toArray();
  expect(columns).toEqual(weightsIn(bits, groupSize).map((row) => row.map((value) => expect.closeTo(value, 3))));
});

test.each(['safetensors', 'npz'])('a Quantized goes through %s and back', async (format) => {
  const q = quantize(device.rng(1).normal([5, 48]), { bits: 4, groupSize: 24 });
  const again = Quantized.from(await load(device, await toBytes(q.state(), { format })));
  expect([again.bits, again.groupSize]).toEqual([4, 24]);
  expect(await again.dequantize().toArray()).toEqual(await q.dequantize().toArray());
});
