import { valueAndGrad, type Device, type DeviceBuffer } from '@custos/core';
import type { Digits } from './data.js';
import { crossEntropy, WEIGHT_NAMES, type Weights } from './model.js';

const BATCH_SIZE = 128;
const RATE = 0.3;
/** Reading the loss waits for the device, so it is not done on every step. */
const STEPS_PER_REPORT = 100;

export interface Progress {
  readonly epoch: number;
  /** The share of all training that is done. */
  readonly done: number;
  readonly loss: number;
}

export interface TrainOptions {
  readonly epochs: number;
  readonly seed: number;
  readonly onProgress?: (progress: Progress) => void;
}

/** Trains `weights` in place, by plain SGD on shuffled batches. Gives the allocations of the last epoch's steps. */
export async function train(device: Device, weights: Weights, digits: Digits, options: TrainOptions): Promise<number> {
  const { epochs, seed, onProgress } = options;
  const rng = device.rng(seed);
  const steps = Math.floor(digits.labels.size / BATCH_SIZE);

  // The batch, both passes and the update are fused at the first call, and then replayed.
  using step = device.compile((batches: DeviceBuffer<'i32'>, index: number) => {
    const picks = batches.slice(index);
    const batch = { images: digits.images.take(picks, 0), labels: digits.labels.take(picks, 0) };
    const { value, grads } = valueAndGrad(() => crossEntropy(weights, batch), weights);
    for (const name of WEIGHT_NAMES) weights[name].assign(weights[name].sub(grads[name].mul(RATE)));
    return value;
  });

  let allocations = 0;
  // `range` recycles what each pass makes, so nothing here is disposed of by hand.
  for (const epoch of device.range(epochs)) {
    const batches = rng
      .permutation(digits.labels.size)
      .slice([0, steps * BATCH_SIZE])
      .reshape([steps, BATCH_SIZE]);
    const before = device.stats().allocations;
    for (const index of device.range(steps)) {
      const loss = step(batches, index);
      if ((steps - 1 - index) % STEPS_PER_REPORT !== 0) continue;
      const progress = { epoch: epoch + 1, done: (epoch + (index + 1) / steps) / epochs, loss: await loss.item() };
      onProgress?.(progress);
    }
    allocations = device.stats().allocations - before;
  }
  return allocations;
}
