import type { DeviceBuffer, Rng } from '@custos/core';
import { Linear, Module } from '@custos/nn';
import { CLASSES, PIXELS, type Digits } from './data.js';

/** A 784-256-10 network with a ReLU. */
export class Net extends Module {
  constructor(
    rng: Rng,
    readonly hidden: Linear = new Linear(rng, PIXELS, 256),
    readonly out: Linear = new Linear(rng, 256, CLASSES),
  ) {
    super();
  }

  forward(images: DeviceBuffer<'u8'>): DeviceBuffer {
    return this.out.forward(this.hidden.forward(images.div(255)).relu());
  }
}

/** The share of the digits that the network reads rightly. */
export function accuracy(net: Net, { images, labels }: Digits): Promise<number> {
  return images.device.scope(() => net.forward(images).argmax(1).eq(labels).mean().item());
}
