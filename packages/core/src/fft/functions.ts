/** The transforms that users call, with NumPy's meaning. */
import type { DeviceBuffer } from '../api/buffer.js';
import { checkBuffers, checkChoice } from '../api/arrays/parts.js';
import type { AnyBuffer, ComplexOf, FloatOf, PartOf, ShapeOf } from '../api/types.js';
import { complexOf, partOf, type AnyDType, type DType } from '../ir/dtype.js';
import { refuseComplex, ShapeError, showValue } from '../ir/errors.js';
import { floatOf } from '../ir/promote.js';
import { allAxes, checkAxes, checkAxis, showShape } from '../ir/shape.js';
import { cloned, converted } from '../ops/copy.js';
import { applied } from '../ops/elementwise.js';
import { apply, type Context } from '../ops/operation.js';
import { withLength } from '../ops/strided-views.js';
import { fftSide, type FftTransform } from '../ir/kinds/fft.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import type { View } from '../steps/view.js';
import { FFT } from './transform.js';

/** Which direction divides by the length: the inverse, by default; or each by its root; or the forward one. */
export type Norm = 'backward' | 'ortho' | 'forward';

export interface FftOptions {
  /** The length of the signal. The input is cut short, or filled up with zeros. */
  readonly n?: number | undefined;
  /** The last by default. */
  readonly axis?: number | undefined;
  readonly norm?: Norm | undefined;
}

export interface FftnOptions {
  /** As `n`, for each axis. -1 keeps the default. */
  readonly s?: readonly number[] | undefined;
  /** By default the last two, or all, or as many of the last as `s` has. A real transform halves the last that is named. */
  readonly axes?: readonly number[] | undefined;
  readonly norm?: Norm | undefined;
}

/** The dtype of the spectrum of `T`. */
export type SpectrumOf<T extends AnyDType> = ComplexOf<FloatOf<T>>;

export interface ComplexTransform<Options> {
  <B extends AnyBuffer>(x: B): DeviceBuffer<SpectrumOf<B['dtype']>, ShapeOf<B>>;
  <T extends AnyDType>(x: DeviceBuffer<T>, options?: Options): DeviceBuffer<SpectrumOf<T>>;
}
export type FromReal<Options> = <T extends DType>(x: DeviceBuffer<T>, options?: Options) => DeviceBuffer<SpectrumOf<T>>;
export type ToReal<Options> = <T extends AnyDType>(
  x: DeviceBuffer<T>,
  options?: Options,
) => DeviceBuffer<PartOf<SpectrumOf<T>>>;

type Axis = readonly [axis: number, length: number | undefined];

function scaleOf(norm: Norm, isInverse: boolean, length: number): number {
  return norm === 'ortho' ? 1 / Math.sqrt(length) : (norm === 'backward') === isInverse ? 1 / length : 1;
}

/** With `isHermitian`, the real side is the spectrum: so the exponent has the other sign, and `norm` the other sense. */
function transformed(
  context: Context,
  name: string,
  x: View,
  transform: FftTransform,
  axes: readonly Axis[],
  norm: Norm,
  isHermitian: boolean,
): View {
  checkChoice(name, 'norm', norm, ['backward', 'ortho', 'forward']);
  const isReal = transform === 'fromReal' || transform === 'toReal';
  if (transform === 'fromReal' && x.form.isComplex) refuseComplex(name, x.dtype, 'is no real input');
  if (isReal && axes.length === 0)
    throw new ShapeError(`${name}: needs an axis to transform, in shape ${showShape(x.shape)}`);
  const others = transform === 'forward' || transform === 'fromReal' ? 'forward' : 'inverse';
  const steps = axes.map(([axis, given], place) => {
    const own = place === axes.length - 1 ? transform : others;
    const length = given ?? (own === 'toReal' ? 2 * (x.shape[axis]! - 1) : x.shape[axis]!);
    if (!Number.isSafeInteger(length) || length < 1)
      throw new ShapeError(
        `${name}: a transform needs a whole length of 1 or more, not ${showValue(length)}, for axis ${axis} of ${showShape(x.shape)}`,
      );
    return { name, transform: own, axis, length };
  });
  if (transform !== 'toReal') steps.reverse();

  const dtype = complexOf(floatOf(x.dtype));
  let z = steps.reduce((y, step) => withLength(context, y, step.axis, fftSide(step, 0).count), x);
  z = converted(context, name, z, transform === 'fromReal' ? partOf(dtype) : dtype);
  if (isHermitian && transform === 'toReal') z = applied(context, 'conj', z);
  // One step scales for all: the last, or the one from half a spectrum, which a library has to copy anyway.
  const size = steps.reduce((product, { length }) => product * length, 1);
  const scale = scaleOf(norm, (others === 'inverse') !== isHermitian, size);
  z = steps.reduce(
    (y, step, place) => apply(context, FFT, [y], { ...step, scale: place === steps.length - 1 ? scale : 1 }),
    z,
  );
  if (isHermitian && transform === 'fromReal') return applied(context, 'conj', z);
  return z === x ? cloned(context, name, x) : z;
}

function overOneAxis<Signature>(name: string, transform: FftTransform, isHermitian: boolean = false): Signature {
  return ((x: DeviceBuffer, options?: FftOptions, ...extra: []) => {
    checkNoMore(name, 2, extra);
    checkBuffers(name, [x]);
    const { n, axis = -1, norm = 'backward' } = optionsOf(name, options, ['n', 'axis', 'norm']);
    const axes: Axis[] = [[checkAxis(name, axis, x.shape), n]];
    return x.runtime.make(name, (context) =>
      transformed(context, name, x.runtime.use(name, x), transform, axes, norm, isHermitian),
    );
  }) as Signature;
}

function overAxes<Signature>(name: string, transform: FftTransform, usual?: readonly number[]): Signature {
  return ((x: DeviceBuffer, options?: FftnOptions, ...extra: []) => {
    checkNoMore(name, 2, extra);
    checkBuffers(name, [x]);
    const { s, axes: named = usual, norm = 'backward' } = optionsOf(name, options, ['s', 'axes', 'norm']);
    const count = Array.isArray(s) ? s.length : x.shape.length;
    const chosen = checkAxes(name, named ?? allAxes(count).map((place) => place - count), x.shape);
    if (s !== undefined && !(Array.isArray(s) && s.length === chosen.length))
      throw new ShapeError(
        `${name}: s needs a length for each of the axes ${showShape(chosen)}, and is ${showValue(s)}`,
      );
    const axes = chosen.map((axis, place): Axis => [axis, s?.[place] === -1 ? undefined : s?.[place]]);
    return x.runtime.make(name, (context) =>
      transformed(context, name, x.runtime.use(name, x), transform, axes, norm, false),
    );
  }) as Signature;
}

const LAST_TWO = [-2, -1];

/** The discrete Fourier transform along one axis, of any length. */
export const fft: ComplexTransform<FftOptions> = overOneAxis('fft', 'forward');
export const ifft: ComplexTransform<FftOptions> = overOneAxis('ifft', 'inverse');
/** The frequencies from 0 to `⌊n / 2⌋` of a real signal. */
export const rfft: FromReal<FftOptions> = overOneAxis('rfft', 'fromReal');
/** The inverse of `rfft`. Without `n`, the signal's length is even. */
export const irfft: ToReal<FftOptions> = overOneAxis('irfft', 'toReal');
/** The real spectrum of a signal with Hermitian symmetry, from its first half. */
export const hfft: ToReal<FftOptions> = overOneAxis('hfft', 'toReal', true);
export const ihfft: FromReal<FftOptions> = overOneAxis('ihfft', 'fromReal', true);

export const fft2: ComplexTransform<FftnOptions> = overAxes('fft2', 'forward', LAST_TWO);
export const ifft2: ComplexTransform<FftnOptions> = overAxes('ifft2', 'inverse', LAST_TWO);
export const rfft2: FromReal<FftnOptions> = overAxes('rfft2', 'fromReal', LAST_TWO);
export const irfft2: ToReal<FftnOptions> = overAxes('irfft2', 'toReal', LAST_TWO);
export const fftn: ComplexTransform<FftnOptions> = overAxes('fftn', 'forward');
export const ifftn: ComplexTransform<FftnOptions> = overAxes('ifftn', 'inverse');
export const rfftn: FromReal<FftnOptions> = overAxes('rfftn', 'fromReal');
export const irfftn: ToReal<FftnOptions> = overAxes('irfftn', 'toReal');
