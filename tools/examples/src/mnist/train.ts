import { valueAndGrad, type DeviceBuffer, type Scalar } from '@custos/core';
import { crossEntropy, SGD, warmupCosine } from '@custos/nn';
import type { Digits } from './data.js';
import type { Net } from './model.js';

const BATCH_SIZE = 128;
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

/** Trains `net` in place, by SGD on shuffled batches. Gives the allocations of the last epoch's steps. */
export async function train(net: Net, { images, labels }: Digits, options: TrainOptions): Promise<number> {
  const { epochs, seed, onProgress } = options;
  const { device } = images;
  const rng = device.rng(seed);
  const steps = Math.floor(labels.size / BATCH_SIZE);
  const parameters = net.parameters();
  using optimizer = new SGD(parameters, { lr: warmupCosine({ peak: 0.6, totalSteps: epochs * steps }) });

  const descend = (batches: DeviceBuffer<'i32'>, index: Scalar): DeviceBuffer<'f32'> => {
    const picks = batches.slice(index);
    const [x, y] = [images.take(picks, 0), labels.take(picks, 0)];
    const { value, grads } = valueAndGrad(() => crossEntropy(net.forward(x), y), parameters);
    optimizer.step(grads);
    return value as DeviceBuffer<'f32'>;
  };
  // The batch, both passes and the update are fused at the first call, and then replayed.
  using step = device.compile(descend, { frozen: true });

  let allocations = 0;
  // `range` recycles what each pass makes, so nothing here is disposed of by hand.
  for (const epoch of device.range(epochs)) {
    const batches = rng
      .permutation(labels.size)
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
