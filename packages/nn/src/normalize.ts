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

type Affine = DeviceBuffer | null | undefined;

/**
 * Times `share`, they are the mean and the variance. They are sums, as core's `mean` and `variance` pay for a range that
 * activations never need, and a row's kernel can store a sum for the backward pass as it goes.
 */
export interface Moments {
  /** `null` where `x` is not centred. */
  readonly total: DeviceBuffer | null;
  readonly squares: DeviceBuffer;
}

interface Saved extends Moments {
  readonly x: DeviceBuffer;
  readonly weight: Affine;
  readonly bias: Affine;
}

function sumOf(terms: DeviceBuffer, axes: readonly number[]): DeviceBuffer {
  return terms.sum(axes, { keepDims: true, dtype: widened(terms.dtype) });
}

function centred(
  x: DeviceBuffer,
  total: DeviceBuffer | null,
  share: number,
  fn: (offset: Expression) => Expression,
): DeviceBuffer {
  const dtype = widened(x.dtype);
  return map([x, total ?? 0], (element, sum) =>
    fn(total ? element.cast(dtype).sub(sum.cast(dtype).mul(share)) : element.cast(dtype)),
  );
}

/** `(x − mean) / √(variance + eps) × weight + bias`, rounded once. All broadcast to `x`. */
export function standardize({ x, total, squares, weight, bias }: Saved, share: number, eps: number): DeviceBuffer {
  const scale = map([squares], (sum) => sum.cast(widened(x.dtype)).mul(share).add(eps).rsqrt());
  return centred(x, total, share, (offset) => {
    const y = weight ? offset.mul(scale).mul(weight) : offset.mul(scale);
    return (bias ? y.add(bias) : y).cast(x.dtype);
  });
}

/** The cotangent of `like`, which was broadcast to the shape of `terms`. */
function summedTo(terms: DeviceBuffer, like: DeviceBuffer): DeviceBuffer {
  const added = terms.shape.length - like.shape.length;
  const axes = [...terms.shape.keys()].filter((axis) => (like.shape[axis - added] ?? 1) === 1);
  return asDType(sumOf(terms, axes).reshape(like.shape), like.dtype);
}

function cotangents(
  g: DeviceBuffer,
  saved: Saved,
  axes: readonly number[],
  share: number,
  eps: number,
): (DeviceBuffer | null)[] {
  const { x, total, squares, weight, bias } = saved;
  const dtype = widened(x.dtype);
  const scale = squares.mul(share).add(eps).rsqrt();
  const weighted = (each: Expression): Expression =>
    weight ? each.cast(dtype).mul(weight).cast(dtype) : each.cast(dtype);
  const ofUnit = (fn: (each: Expression, unit: Expression) => Expression): DeviceBuffer =>
    map([g, x, total ?? 0], (each, element, sum) =>
      fn(each, (total ? element.cast(dtype).sub(sum.mul(share)) : element.cast(dtype)).mul(scale)),
    );
  const shift = total && sumOf(map([g], weighted), axes).mul(share);
  const slope = sumOf(
    ofUnit((each, unit) => weighted(each).mul(unit)),
    axes,
  ).mul(share);
  return [
    ofUnit((each, unit) =>
      (shift ? weighted(each).sub(shift) : weighted(each)).sub(unit.mul(slope)).mul(scale).cast(x.dtype),
    ),
    weight
      ? summedTo(
          ofUnit((each, unit) => each.cast(dtype).mul(unit)),
          weight,
        )
      : null,
    bias ? summedTo(g, bias) : null,
  ];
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
  const share = 1 / axes.reduce((count, axis) => count * input.shape.at(axis)!, 1);
  let moments: Moments | undefined;
  const forward = (x: DeviceBuffer, weight: Affine, bias: Affine): { value: DeviceBuffer; saved: Saved } => {
    const total = centres ? sumOf(x, axes) : null;
    const squares = sumOf(
      centred(x, total, share, (offset) => offset.mul(offset)),
      axes,
    );
    const saved = { x, total, squares, weight, bias };
    moments ??= saved;
    return { value: standardize(saved, share, eps), saved };
  };
  const value = customGrad(forward, (g, saved) => cotangents(g, saved, axes, share, eps))(input, ...affine);
  return { value, moments: moments! };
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
