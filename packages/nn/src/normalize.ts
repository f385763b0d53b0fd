import { map, type DeviceBuffer, type Expression } from '@custos/core';
import { checkFloats, checkNumbers, checkShape, optionsOf, widened } from './checks.js';

export interface NormOptions {
  /** Its axes are the last of `x`, and are those that are normalised. Without it and a bias, the last alone is. */
  readonly weight?: DeviceBuffer | null | undefined;
  readonly eps?: number | undefined;
}

export interface LayerNormOptions extends NormOptions {
  readonly bias?: DeviceBuffer | null | undefined;
}

export interface Moments {
  /** `null` where `x` is not centred. */
  readonly mean: DeviceBuffer | null;
  readonly variance: DeviceBuffer;
}

function countOf(x: DeviceBuffer, axes: readonly number[]): number {
  return axes.reduce((count, axis) => count * x.shape.at(axis)!, 1);
}

/** From sums, as core's `mean` and `variance` pay for a range that activations never need. */
export function momentsOf(x: DeviceBuffer, axes: readonly number[], centres: boolean): Moments {
  const [dtype, share] = [widened(x.dtype), 1 / countOf(x, axes)];
  const average = (terms: DeviceBuffer): DeviceBuffer => terms.sum(axes, { keepDims: true, dtype }).mul(share);
  const mean = centres ? average(x) : null;
  const squares = map([x], (element) => {
    const centred = mean ? element.cast(dtype).sub(mean) : element.cast(dtype);
    return centred.mul(centred);
  });
  return { mean, variance: average(squares) };
}

/** `(x − mean) / √(variance + eps) × weight + bias`, rounded once. All broadcast to `x`. */
export function standardize(
  x: DeviceBuffer,
  { mean, variance }: Moments,
  eps: number,
  weight: DeviceBuffer | null | undefined,
  bias: DeviceBuffer | null | undefined,
): DeviceBuffer {
  const dtype = widened(x.dtype);
  const scale = map([variance], (element) => element.cast(dtype).add(eps).rsqrt());
  return map([x], (element) => {
    let y: Expression = element.cast(dtype);
    y = (mean ? y.sub(mean) : y).mul(scale);
    if (weight) y = y.mul(weight);
    return (bias ? y.add(bias) : y).cast(x.dtype);
  });
}

/** Standardises by the moments along `axes`. */
export function normalize(
  x: DeviceBuffer,
  axes: readonly number[],
  centres: boolean,
  eps: number,
  weight: DeviceBuffer | null | undefined,
  bias: DeviceBuffer | null | undefined,
): DeviceBuffer {
  return x.device.scope(() => standardize(x, momentsOf(x, axes, centres), eps, weight, bias));
}

function lastAxes(op: string, x: DeviceBuffer, { weight, bias, eps }: LayerNormOptions): number[] {
  checkFloats(op, 'x', x, 1);
  if (eps !== undefined) checkNumbers(op, 'a number of 0 or more', { eps });
  const rank = (weight ?? bias)?.shape?.length || 1;
  for (const [name, given] of Object.entries({ weight, bias })) {
    if (given === null || given === undefined) continue;
    checkFloats(op, name, given);
    checkShape(op, `for this x, ${name}`, given.shape, x.shape.slice(-rank));
  }
  return Array.from({ length: rank }, (_, axis) => axis - rank);
}

/** Gives the last axis mean 0 and variance 1, computing in `f32` at least. `eps` is 1e-5 by default. */
export function layerNorm(x: DeviceBuffer, options?: LayerNormOptions): DeviceBuffer {
  const given = optionsOf('layerNorm', options, ['weight', 'bias', 'eps']);
  return normalize(x, lastAxes('layerNorm', x, given), true, given.eps ?? 1e-5, given.weight, given.bias);
}

/** Divides the last axis by its root mean square, computing in `f32` at least. `eps` is that dtype's by default. */
export function rmsNorm(x: DeviceBuffer, options?: NormOptions): DeviceBuffer {
  const given = optionsOf('rmsNorm', options, ['weight', 'eps']);
  const axes = lastAxes('rmsNorm', x, given);
  return normalize(x, axes, false, given.eps ?? 2 ** (x.dtype === 'f64' ? -52 : -23), given.weight, null);
}
