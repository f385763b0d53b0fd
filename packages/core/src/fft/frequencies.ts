/** Which frequency lies where in a spectrum. */
import { checkBuffers, checkChoice } from '../api/arrays/parts.js';
import type { DeviceBuffer } from '../api/buffer.js';
import { Device } from '../api/device.js';
import type { Axes } from '../api/signatures.js';
import type { Alike, AnyBuffer, Float } from '../api/types.js';
import { CustosError, ShapeError, showValue } from '../ir/errors.js';
import { checkAxes } from '../ir/shape.js';
import { hostArray } from '../ops/host-data.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';

export interface FrequencyOptions<T extends Float = Float> {
  /** The spacing of the samples. 1 by default. */
  readonly d?: number | undefined;
  readonly dtype?: T | undefined;
}

function frequencies(
  name: string,
  device: Device,
  n: number,
  options: FrequencyOptions | undefined,
  isHalf: boolean,
): never {
  if (!(device instanceof Device))
    throw new CustosError(`${name}: an open device comes first, as in ${name}(device, n)`);
  const { d = 1, dtype = 'f32' } = optionsOf(name, options, ['d', 'dtype']);
  if (!Number.isSafeInteger(n) || n < 1)
    throw new ShapeError(`${name}: needs a whole length of 1 or more, not ${showValue(n)}`);
  if (!Number.isFinite(d) || d === 0)
    throw new CustosError(`${name}: d is a finite spacing other than 0, not ${showValue(d)}`);
  checkChoice(name, 'dtype', dtype, ['f16', 'bf16', 'f32', 'f64']);
  const values = hostArray(name, 'f64', isHalf ? Math.floor(n / 2) + 1 : n);
  for (let k = 0; k < values.length; k++) values[k] = (isHalf || 2 * k < n ? k : k - n) / (n * d);
  return device.from(values, { dtype }) as never;
}

/** The frequency of each element of `fft`'s result, in cycles for each unit of `d`. */
export function fftFreq<T extends Float = 'f32'>(
  device: Device,
  n: number,
  options?: FrequencyOptions<T>,
  ...extra: []
): DeviceBuffer<NoInfer<T>> {
  checkNoMore('fftFreq', 3, extra);
  return frequencies('fftFreq', device, n, options, false);
}

/** The same for `rfft`. */
export function rfftFreq<T extends Float = 'f32'>(
  device: Device,
  n: number,
  options?: FrequencyOptions<T>,
  ...extra: []
): DeviceBuffer<NoInfer<T>> {
  checkNoMore('rfftFreq', 3, extra);
  return frequencies('rfftFreq', device, n, options, true);
}

export interface ShiftOptions {
  /** All by default. */
  readonly axes?: Axes | undefined;
}

function shifted<B extends AnyBuffer>(
  name: string,
  x: B,
  options: ShiftOptions | undefined,
  direction: number,
): Alike<B> {
  checkBuffers(name, [x]);
  const axes = checkAxes(name, optionsOf(name, options, ['axes']).axes, x.shape);
  return x.roll(
    axes.map((axis) => direction * Math.floor(x.shape[axis]! / 2)),
    axes,
  );
}

/** Moves the frequency 0 to the middle. */
export function fftShift<B extends AnyBuffer>(x: B, options?: ShiftOptions, ...extra: []): Alike<B> {
  checkNoMore('fftShift', 2, extra);
  return shifted('fftShift', x, options, 1);
}

export function ifftShift<B extends AnyBuffer>(x: B, options?: ShiftOptions, ...extra: []): Alike<B> {
  checkNoMore('ifftShift', 2, extra);
  return shifted('ifftShift', x, options, -1);
}
