/** The options that say where the windows of a convolution or a pool lie. */
import { CustosError, DTypeError, ShapeError, showValue } from '../ir/errors.js';
import type { ConvAxis } from '../ir/kernel.js';
import { MAX_I32 } from '../ir/kinds/rules.js';
import { showShape, type Shape } from '../ir/shape.js';
import { reachOf } from '../ops/windows.js';
import { describeValue } from '../runtime/refusals.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import { DeviceBuffer } from './buffer.js';

/** One number for all the spatial axes, or one for each. */
export type PerAxis = number | readonly number[];

/** A number, or for each spatial axis a number or `[before, after]`. `'same'` pads until only the stride changes the size. */
export type Padding = number | 'same' | readonly (number | readonly [before: number, after: number])[];

export interface WindowOptions {
  readonly stride?: PerAxis | undefined;
  readonly padding?: Padding | undefined;
  readonly dilation?: PerAxis | undefined;
}

/** @internal */
export function runtimeFor(op: string, x: unknown): Runtime {
  if (x instanceof DeviceBuffer) return runtimeOf(x);
  throw new DTypeError(`${op}: needs a buffer, not ${describeValue(x)}`);
}

export const isCount = (value: unknown, least: number): value is number =>
  Number.isInteger(value) && (value as number) >= least;

export function flag(op: string, option: string, given: unknown): boolean {
  if (typeof given === 'boolean') return given;
  throw new CustosError(`${op}: ${option} is true or false, not ${showValue(given)}`);
}

/** The entry of an option for one of `rank` axes. */
export function along(op: string, option: string, given: unknown, axis: number, rank: number, least = 1): number {
  const value: unknown = Array.isArray(given) && given.length === rank ? given[axis] : given;
  if (isCount(value, least)) return value;
  throw new ShapeError(
    `${op}: ${option} must be a whole number of ${least} or more, or one for each of the ${rank} spatial axes, not ${showValue(given)}`,
  );
}

/** `same` is the total that `'same'` stands for. An odd one leaves more at the end. */
export function paddingAlong(op: string, given: unknown, axis: number, rank: number, same: number): [number, number] {
  if (given === 'same') return [Math.max(0, same) >> 1, same - (Math.max(0, same) >> 1)];
  const entry: unknown = Array.isArray(given) ? (given.length === rank ? given[axis] : null) : given;
  if (isCount(entry, 0)) return [entry, entry];
  if (Array.isArray(entry) && entry.length === 2 && isCount(entry[0], 0) && isCount(entry[1], 0))
    return [entry[0], entry[1]];
  throw new ShapeError(
    `${op}: padding must be 'same', a whole number of 0 or more, or for each of the ${rank} spatial axes such a number or a [before, after], not ${showValue(given)}`,
  );
}

export function checkReach<Axis extends ConvAxis>(op: string, axis: Axis): Axis {
  const { input, output, size, stride, dilation, before } = axis;
  if (output * stride + size * dilation + before + input <= MAX_I32) return axis;
  throw new ShapeError(`${op}: the lengths, steps and padding of a spatial axis must add up to less than 2^31`);
}

/** The windows of `size` taps along one of the last `rank` axes of `shape`. With `ceil`, the last may hang over the end. */
export function windowsAlong(
  op: string,
  shape: Shape,
  axis: number,
  rank: number,
  size: number,
  options: WindowOptions,
  ceil = false,
): ConvAxis & { readonly after: number } {
  const input = shape[shape.length - rank + axis]!;
  const stride = along(op, 'stride', options.stride ?? 1, axis, rank);
  const dilation = along(op, 'dilation', options.dilation ?? 1, axis, rank);
  const reach = reachOf({ size, dilation });
  const same = Math.max(0, (Math.ceil(input / stride) - 1) * stride + reach - input);
  const [before, after] = paddingAlong(op, options.padding ?? 0, axis, rank, same);
  let output = (ceil ? Math.ceil : Math.floor)((before + input + after - reach) / stride) + 1;
  if (ceil && (output - 1) * stride >= before + input) output--;
  if (output < 1) {
    throw new ShapeError(
      `${op}: a window must fit the padded input, but it spans ${reach} where axis ${shape.length - rank + axis} of ${showShape(shape)} is padded to ${before + input + after}`,
    );
  }
  return checkReach(op, { input, output, size, stride, dilation, before, after });
}
