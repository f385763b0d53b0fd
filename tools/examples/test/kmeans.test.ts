import { ShapeError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { kMeans } from '../dist/kmeans/kmeans.js';

test('finds three blobs of unit variance', async () => {
  using device = await CPU.open();
  const truth = device.from([
    [0, 0],
    [40, 0],
    [0, 20],
  ]);
  const blobs = device.rng(1).normal([1000, 3, 2]).add(truth);
  const { centres, labels, inertia } = kMeans(blobs.reshape([-1, 2]), 3, 5);
  expect(await labels.eq(device.arange(0, 3000).mod(3)).all().item()).toBeTruthy();
  expect(await centres.sub(blobs.mean(0)).abs().max().item()).toBeLessThan(1e-3);
  expect(await inertia.item()).toBeCloseTo(2, 0);
});

test('a cluster without points keeps its centre, and too many clusters are refused', async () => {
  using device = await CPU.open();
  const points = device.ones([4, 1]);
  expect(await kMeans(points, 2, 3).centres.toArray()).toEqual([[1], [1]]);
  expect(() => kMeans(points, 5, 3)).toThrow(ShapeError);
});
