/** A 784-256-10 network with a ReLU. */
import type { Device, DeviceBuffer } from '@custos/core';
import { CLASSES, PIXELS, type Digits } from './data.js';

const HIDDEN = 256;

export const WEIGHT_NAMES = ['w1', 'b1', 'w2', 'b2'] as const;
export type Weights = Record<(typeof WEIGHT_NAMES)[number], DeviceBuffer<'f32'>>;

/** He's initialisation. */
export function randomWeights(device: Device, seed: number): Weights {
  return device.scope(() => {
    const rng = device.rng(seed);
    return {
      w1: rng.normal([PIXELS, HIDDEN]).mul(Math.sqrt(2 / PIXELS)),
      b1: device.zeros([HIDDEN]),
      w2: rng.normal([HIDDEN, CLASSES]).mul(Math.sqrt(2 / HIDDEN)),
      b2: device.zeros([CLASSES]),
    };
  });
}

function logits({ w1, b1, w2, b2 }: Weights, images: DeviceBuffer<'u8'>): DeviceBuffer<'f32'> {
  return images.div(255).matmul(w1).add(b1).relu().matmul(w2).add(b2);
}

export function crossEntropy(weights: Weights, { images, labels }: Digits): DeviceBuffer<'f32'> {
  return logits(weights, images).logSoftmax().mul(labels.oneHot(CLASSES)).sum(1).mean().neg();
}

/** The share of the digits that the network reads rightly. */
export function accuracy(device: Device, weights: Weights, { images, labels }: Digits): Promise<number> {
  return device.scope(() => logits(weights, images).argmax(1).eq(labels).mean().item());
}
