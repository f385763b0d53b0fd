import { CPU } from '@custos/cpu';
import { load, toBytes } from '@custos/io';
import { expect, test } from 'vitest';
import { loadDigits } from '../dist/mnist/data.js';
import { accuracy, randomWeights } from '../dist/mnist/model.js';
import { train } from '../dist/mnist/train.js';

test('a short training learns the digits without allocating, and its weights survive a file', async () => {
  using device = await CPU.open();
  const { images, labels } = await loadDigits(device, 'train');
  const digits = { images: images.slice([0, 6400]), labels: labels.slice([0, 6400]) };
  const unseen = await loadDigits(device, 'test');
  const weights = randomWeights(device, 1);
  expect(await accuracy(device, weights, unseen)).toBeLessThan(0.3);

  const reports = [];
  const allocations = await train(device, weights, digits, { epochs: 5, seed: 2, onProgress: (p) => reports.push(p) });
  expect(allocations).toBe(0);
  expect(reports.at(-1)).toMatchObject({ epoch: 5, done: 1 });

  const score = await accuracy(device, weights, unseen);
  expect(score).toBeGreaterThan(0.9);
  const reloaded = await load(device, await toBytes(weights, { format: 'safetensors' }));
  expect(await accuracy(device, reloaded, unseen)).toBe(score);
});
