import { CustosError, map, where, type DeviceBuffer } from '@custos/core';
import { checkNumbers, checkSizes, optionsOf } from './checks.js';

/** From the count of steps taken so far, a buffer of one float, to the learning rate of the next. */
export type Schedule = (step: DeviceBuffer) => DeviceBuffer;

export interface WarmupCosineOptions {
  readonly peak: number;
  /** The steps in which the rate rises from 0 to the peak. None by default. */
  readonly warmupSteps?: number;
  /** Of the warm-up and the decay together. */
  readonly totalSteps: number;
  /** The rate from then on. 0 by default. */
  readonly end?: number;
}

/** Rises in a line, and falls along half a cosine. */
export function warmupCosine(options: WarmupCosineOptions): Schedule {
  const op = 'warmupCosine';
  const {
    peak,
    warmupSteps = 0,
    totalSteps,
    end = 0,
  } = optionsOf(op, options, ['peak', 'warmupSteps', 'totalSteps', 'end']);
  checkNumbers(op, 'a number of 0 or more', { peak, warmupSteps, end });
  checkSizes(op, { totalSteps });
  if (totalSteps <= warmupSteps)
    throw new CustosError(`${op}: totalSteps, ${totalSteps}, must be more than warmupSteps, ${warmupSteps}`);
  return (count) =>
    map([count], (step) => {
      const done = step
        .sub(warmupSteps)
        .div(totalSteps - warmupSteps)
        .clip(0, 1);
      const falling = done
        .mul(Math.PI)
        .cos()
        .add(1)
        .mul((peak - end) / 2)
        .add(end);
      return where(step.lt(warmupSteps), step.mul(peak / (warmupSteps || 1)), falling);
    });
}

export interface StepDecayOptions {
  readonly initial: number;
  readonly every: number;
  /** 0.1 by default. */
  readonly factor?: number;
}

/** Multiplies the rate by `factor` after each `every` steps. */
export function stepDecay(options: StepDecayOptions): Schedule {
  const { initial, every, factor = 0.1 } = optionsOf('stepDecay', options, ['initial', 'every', 'factor']);
  checkNumbers('stepDecay', 'a number of 0 or more', { initial });
  checkNumbers('stepDecay', 'a number above 0', { factor });
  checkSizes('stepDecay', { every });
  return (count) => map([count], (step) => step.floorDiv(every).mul(Math.log(factor)).exp().mul(initial));
}
