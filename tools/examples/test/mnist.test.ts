import { CPU } from '@custos/cpu';
import { load, toBytes } from '@custos/io';
import { expect, test } from 'vitest';
import { loadDigits } from '../dist/mnist/data.js';
import { accuracy, Net } from '../dist/mnist/model.js';
import { train } from '../dist/mnist/train.js';

test('a short training learns the digits without allocating, and its weights survive a file', async () => {
  using device = await CPU.open();
  const { images, labels } = await loadDigits(device, 'train');
  const digits = { images: images.slice([0, 6400]), labels: labels.slice([0, 6400]) };
  const unseen = await loadDigits(device, 'test');
  const net = new Net(device.rng(1));
  expect(await accuracy(net, unseen)).toBeLessThan(0.3);

  const reports = [];
  const allocations = await train(net, digits, { epochs: 5, seed: 2, onProgress: (p) => reports.push(p) });
  expect(allocations).toBe(0);
  expect(reports.at(-1)).toMatchObject({ epoch: 5, done: 1 });

  const score = await accuracy(net, unseen);
  expect(score).toBeGreaterThan(0.9);
  const reloaded = new Net(device.rng(0));
  reloaded.load(await load(device, await toBytes(net.state(), { format: 'safetensors' })));
  expect(await accuracy(reloaded, unseen)).toBe(score);
});
