import { map, where, type DeviceBuffer, type Rng } from '@custos/core';
import { checkFloats, checkNumbers, checkTraining, fixed, widened } from './checks.js';
import { rngOf, type Init } from './init.js';
import { computing, Module, type TrainingOptions } from './module.js';

/** In training, zeroes each element with the chance `p`, and scales the others to keep the mean. */
export class Dropout extends Module {
  readonly rng: Rng;
  readonly options: { readonly p: number };

  constructor(init: Init, p: number = 0.5) {
    super();
    checkNumbers('Dropout', 'a number from 0 to 1', { p });
    this.rng = rngOf(init).fork();
    this.options = fixed({ p });
  }

  /** Where nothing is dropped, it gives a view of `x`. */
  forward(x: DeviceBuffer, options: TrainingOptions): DeviceBuffer {
    const training = checkTraining('Dropout', options);
    const { p } = this.options;
    checkFloats('Dropout', 'x', x);
    if (!training || p === 0) return x.shallow();
    return computing(this, x, () =>
      map([x, this.rng.bernoulli(1 - p, x.shape)], (element, stays) =>
        where(stays, element.cast(widened(x.dtype)).mul(p < 1 ? 1 / (1 - p) : 0), 0).cast(x.dtype),
      ),
    );
  }

  /** For the `dropout` option of core's `attention`. */
  forAttention(options: TrainingOptions): { p: number; rng: Rng } | undefined {
    const { p } = this.options;
    return checkTraining('Dropout', options) && p > 0 ? { p, rng: this.rng } : undefined;
  }
}
