/** Convolutions: an implicit product (`conv-tiled.ts`), unless its tiles would be nearly empty (`conv-direct.ts`). */
import type { ConvKernel } from '../../ir/kernel.js';
import { convShape } from '../../ir/kinds/conv.js';
import { threadsToFill } from './access.js';
import type { PlanContext } from './builder.js';
import { planDirectConv, planDirectWeights } from './conv-direct.js';
import { planTiledConv } from './conv-tiled.js';
import { product } from './geometry.js';
import type { GpuPlan } from './plan.js';

/** In each group. */
const FEW_CHANNELS = 4;
/** A thread may add this many terms by itself, even on a device that is mostly idle. */
const SHORT_SUM = 512;

export function planConv(kernel: ConvKernel, context: PlanContext): GpuPlan {
  const { computes, channels, filters, axes } = kernel;
  if (computes === 'weights')
    return (channels * filters <= FEW_CHANNELS ** 2 ? planDirectWeights : planTiledConv)(kernel, context);
  const [inner, own] = computes === 'output' ? [channels, filters] : [filters, channels];
  const isShort = inner * product(axes.map(({ size }) => size)) <= SHORT_SUM;
  const fillsDevice = product(convShape(kernel, computes)) >= threadsToFill(context.target);
  return (own <= FEW_CHANNELS && (isShort || fillsDevice) ? planDirectConv : planTiledConv)(kernel, context);
}
