import { customGrad, map, type DeviceBuffer, type Expression } from '@custos/core';
import { asDType, checkFloats, checkNumbers, checkShape, optionsOf, widened } from './checks.js';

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

type Affine = DeviceBuffer | null | undefined;

interface Saved {
  readonly x: DeviceBuffer;
  readonly mean: DeviceBuffer | null;
  readonly scale: DeviceBuffer;
  readonly weight: Affine;
  readonly bias: Affine;
}

/** From a sum, as core's `mean` and `variance` pay for a range that activations never need. */
function average(terms: DeviceBuffer, axes: readonly number[]): DeviceBuffer {
  const count = axes.reduce((product, axis) => product * terms.shape.at(axis)!, 1);
  return terms.sum(axes, { keepDims: true, dtype: widened(terms.dtype) }).mul(1 / count);
}

function centred(element: Expression, { dtype }: DeviceBuffer, mean: DeviceBuffer | null): Expression {
  return mean ? element.cast(widened(dtype)).sub(mean) : element.cast(widened(dtype));
}

export function scaleOf(x: DeviceBuffer, variance: DeviceBuffer, eps: number): DeviceBuffer {
  return map([variance], (element) => element.cast(widened(x.dtype)).add(eps).rsqrt());
}

/** `(x − mean) × scale × weight + bias`, rounded once. All broadcast to `x`. */
export function standardize(
  x: DeviceBuffer,
  mean: DeviceBuffer | null,
  scale: DeviceBuffer,
  weight: Affine,
  bias: Affine,
): DeviceBuffer {
  return map([x], (element) => {
    let y = centred(element, x, mean).mul(scale);
    if (weight) y = y.mul(weight);
    return (bias ? y.add(bias) : y).cast(x.dtype);
  });
}

/** The cotangent of `like`, which was broadcast to the shape of `terms`. */
function summedTo(terms: DeviceBuffer, like: DeviceBuffer): DeviceBuffer {
  const added = terms.shape.length - like.shape.length;
  const axes = [...terms.shape.keys()].filter((axis) => (like.shape[axis - added] ?? 1) === 1);
  return asDType(terms.sum(axes, { dtype: widened(terms.dtype) }).reshape(like.shape), like.dtype);
}

/**
 * Standardises by the moments along `axes`. The backward pass keeps only `x` as it is and two numbers a row, and rounds
 * once: a tape would round three shares of the cotangent that mostly cancel.
 */
export function normalize(
  input: DeviceBuffer,
  axes: readonly number[],
  centres: boolean,
  eps: number,
  ...affine: [weight: Affine, bias: Affine]
): { value: DeviceBuffer; moments: Moments } {
  let moments: Moments | undefined;
  const forward = (x: DeviceBuffer, weight: Affine, bias: Affine): { value: DeviceBuffer; saved: Saved } => {
    const mean = centres ? average(x, axes) : null;
    const variance = average(
      map([x], (element) => {
        const offset = centred(element, x, mean);
        return offset.mul(offset);
      }),
      axes,
    );
    const scale = scaleOf(x, variance, eps);
    moments ??= { mean, variance };
    return { value: standardize(x, mean, scale, weight, bias), saved: { x, mean, scale, weight, bias } };
  };
  const backward = (g: DeviceBuffer, { x, mean, scale, weight, bias }: Saved): (DeviceBuffer | null)[] => {
    const dtype = widened(x.dtype);
    const unit = (element: Expression): Expression => centred(element, x, mean).mul(scale);
    const weighted = (share: Expression): Expression =>
      weight ? share.cast(dtype).mul(weight).cast(dtype) : share.cast(dtype);
    const shift = centres ? average(map([g], weighted), axes) : null;
    const slope = average(
      map([g, x], (share, element) => weighted(share).mul(unit(element))),
      axes,
    );
    return [
      map([g, x], (share, element) =>
        (shift ? weighted(share).sub(shift) : weighted(share)).sub(unit(element).mul(slope)).mul(scale).cast(x.dtype),
      ),
      weight
        ? summedTo(
            map([g, x], (share, element) => share.cast(dtype).mul(unit(element))),
            weight,
          )
        : null,
      bias ? summedTo(g, bias) : null,
    ];
  };
  return { value: customGrad(forward, backward)(input, ...affine), moments: moments! };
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
  const axes = lastAxes('layerNorm', x, given);
  return x.device.scope(() => normalize(x, axes, true, given.eps ?? 1e-5, given.weight, given.bias).value);
}

/** Divides the last axis by its root mean square, computing in `f32` at least. `eps` is that dtype's by default. */
export function rmsNorm(x: DeviceBuffer, options?: NormOptions): DeviceBuffer {
  const given = optionsOf('rmsNorm', options, ['weight', 'eps']);
  const axes = lastAxes('rmsNorm', x, given);
  const { weight, eps = 2 ** (x.dtype === 'f64' ? -52 : -23) } = given;
  return x.device.scope(() => normalize(x, axes, false, eps, weight, null).value);
}
