/** Comparing, interpolating, filtering and covariance. */
import { isInexact, type AnyDType, type DType } from '../../ir/dtype.js';
import { CustosError, ShapeError, showValue } from '../../ir/errors.js';
import { floatOf } from '../../ir/promote.js';
import { broadcastShapes, showShape } from '../../ir/shape.js';
import type { HostData } from '../../ops/host-data.js';
import { Handle } from '../../runtime/handle.js';
import { checkNoMore, optionsOf } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import type { AnyOperand, CommonDType, Operand } from '../signatures.js';
import type { AnyBuffer, FloatOf } from '../types.js';
import { flag } from '../window-options.js';
import { checkedOrder } from './bisection.js';
import { convolved } from './convolution.js';
import { finfo } from './dtypes.js';
import {
  asDType,
  bufferBeside,
  checkChoice,
  checkVector,
  choose,
  commonDType,
  composed,
  conjugate,
  gapBetween,
  workingFloat,
} from './parts.js';

export interface CloseOptions {
  /** 1e-5 by default. */
  readonly rtol?: number | undefined;
  /** 1e-8 by default. */
  readonly atol?: number | undefined;
  /** Whether NaN is close to NaN. */
  readonly equalNaN?: boolean | undefined;
}

/** Whether `|a - b| ≤ atol + rtol × |b|` everywhere. The answer is a buffer: read it with `await allClose(a, b).item()`. */
export function allClose(
  a: AnyBuffer,
  b: AnyOperand | HostData,
  options?: CloseOptions,
  ...extra: []
): DeviceBuffer<'bool', []>;
export function allClose(given: AnyBuffer, b: unknown, options?: CloseOptions, ...extra: []): DeviceBuffer {
  const [op, a] = ['allClose', given as DeviceBuffer];
  checkNoMore(op, 3, extra);
  const { rtol = 1e-5, atol = 1e-8, equalNaN = false } = optionsOf(op, options, ['rtol', 'atol', 'equalNaN']);
  if (![rtol, atol].every((tolerance) => typeof tolerance === 'number' && tolerance >= 0))
    throw new CustosError(`${op}: rtol and atol are numbers of 0 or more, not ${showValue([rtol, atol])}`);
  return composed(op, [a], () => {
    const other = bufferBeside(op, a, b);
    broadcastShapes(op, [a.shape, other.shape]);
    const common = commonDType([a, other]);
    const wide = workingFloat(common);
    const gap = isInexact(common)
      ? asDType(a, wide).sub(asDType(other, wide)).abs()
      : gapBetween(a.maximum(other), a.minimum(other), wide);
    const isNear = gap.le(asDType(other, wide).abs().mul(rtol).add(atol)).and(other.isFinite());
    const isClose = isNear.or(a.eq(other));
    return (flag(op, 'equalNaN', equalNaN) ? isClose.or(a.isNaN().and(other.isNaN())) : isClose).all();
  });
}

export interface InterpOptions {
  /** The value before the first point. By default, that point's. */
  readonly left?: Operand | undefined;
  /** The value after the last point. By default, that point's. */
  readonly right?: Operand | undefined;
}

/** At each `x`, the broken line through the points `(xp, fp)`. `xp` must not decrease. */
export function interp<X extends DType, P extends DeviceBuffer, F extends DeviceBuffer>(
  x: DeviceBuffer<X>,
  xp: P,
  fp: F,
  options?: InterpOptions,
  ...extra: []
): DeviceBuffer<FloatOf<CommonDType<CommonDType<X, P>, F>>>;
export function interp(
  x: DeviceBuffer,
  xp: DeviceBuffer,
  fp: DeviceBuffer,
  options?: InterpOptions,
  ...extra: []
): DeviceBuffer {
  const op = 'interp';
  checkNoMore(op, 4, extra);
  const { left, right } = optionsOf(op, options, ['left', 'right']);
  return composed(op, [x, xp, fp], () => {
    if (xp.ndim !== 1 || fp.ndim !== 1 || xp.size !== fp.size || xp.size === 0) {
      throw new ShapeError(
        `${op}: xp and fp are vectors of one length, 1 or more, not ${showShape(xp.shape)} and ${showShape(fp.shape)}`,
      );
    }
    const dtype = floatOf(commonDType([x, xp, fp]));
    const wide = workingFloat(dtype);
    const heights = asDType(fp, wide);
    const points = checkedOrder(op, xp);
    const start = points.slice([1, -1]).searchSorted(x, { side: 'right' });
    const end = start.add(Math.min(1, xp.size - 1));
    const [x0, x1, y0, y1] = [points.take(start), points.take(end), heights.take(start), heights.take(end)];
    const [width, run] = [gapBetween(x1, x0, wide), gapBetween(x, x0, wide)];
    const slope = y1.sub(y0).div(width);
    // An infinite height makes NaN of the line from its own end.
    const forward = slope.mul(run).add(y0);
    const backward = y1.sub(slope.mul(gapBetween(x1, x, wide)));
    const careful = choose(x.eq(x0).or(y0.eq(y1)), y0, backward);
    // The slope may overflow or underflow where the result does not. Halves keep the width finite.
    const [at, from, to] = [x, x0, x1].map((place) => asDType(place, wide).mul(0.5)) as [
      DeviceBuffer,
      DeviceBuffer,
      DeviceBuffer,
    ];
    const share = choose(width.isFinite(), run.div(width), at.sub(from).div(to.sub(from)));
    const blend = y0.mul(share.neg().add(1)).add(y1.mul(share));
    const isNormal = slope.isFinite().and(slope.abs().ge(finfo(wide).smallestNormal));
    const isLost = isNormal.not().and(y0.ne(y1)).and(blend.isFinite());
    const inside = choose(x.eq(x1), y1, choose(isLost, blend, choose(forward.isNaN(), careful, forward)));
    const outside = choose(x.lt(x0), left ?? y0, choose(x.gt(x1), right ?? y1, inside));
    return asDType(choose(x.isNaN(), NaN, outside), dtype);
  });
}

export interface ConvolveOptions {
  /** Wherever the two overlap, which is the default; the middle of that, as long as the longer; or where one holds the other. */
  readonly mode?: 'full' | 'same' | 'valid' | undefined;
}

/** The convolution of two vectors, as NumPy's. Integers wrap, as in `matmul`. */
export function convolve<T extends AnyDType, B extends AnyBuffer>(
  a: DeviceBuffer<T>,
  b: B,
  options?: ConvolveOptions,
  ...extra: []
): DeviceBuffer<CommonDType<T, B>>;
export function convolve(a: DeviceBuffer, b: DeviceBuffer, options?: ConvolveOptions, ...extra: []): AnyBuffer {
  const op = 'convolve';
  checkNoMore(op, 3, extra);
  const { mode = 'full' } = optionsOf(op, options, ['mode']);
  checkChoice(op, 'mode', mode, ['full', 'same', 'valid']);
  return composed(op, [a, b], () => {
    for (const vector of [a, b]) checkVector(op, 'each buffer', vector);
    const dtype = commonDType([a, b]);
    const [signal, taps] =
      a.size >= b.size ? [asDType(a, dtype), asDType(b, dtype)] : [asDType(b, dtype), asDType(a, dtype)];
    if (taps.size === 0) throw new ShapeError(`${op}: a vector is empty`);
    const reach = taps.size - 1;
    const [before, after] = { full: [reach, reach], same: [Math.ceil(reach / 2), reach >> 1], valid: [0, 0] }[mode];
    return convolved(signal, taps, before!, after!);
  });
}

export interface CovarianceOptions {
  /** Whether each row is a variable, which is the default, or each column. */
  readonly rowVar?: boolean | undefined;
  /** Taken from the number of observations. 1 by default. */
  readonly ddof?: number | undefined;
}

/** The covariance matrix of some variables. That of one variable has no axes. */
export function cov<T extends AnyDType>(
  x: DeviceBuffer<T>,
  options?: CovarianceOptions,
  ...extra: []
): DeviceBuffer<FloatOf<T>>;
export function cov(x: DeviceBuffer, options?: CovarianceOptions, ...extra: []): AnyBuffer {
  checkNoMore('cov', 2, extra);
  if (options instanceof Handle) throw new CustosError('cov: takes one buffer; for two, pass stack([x, y])');
  const { rowVar = true, ddof = 1 } = optionsOf('cov', options, ['rowVar', 'ddof']);
  if (!Number.isFinite(ddof)) throw new CustosError(`cov: ddof must be a number, not ${showValue(ddof)}`);
  return composed('cov', [x], () => {
    if (x.ndim !== 1 && x.ndim !== 2)
      throw new ShapeError(`cov: needs a vector or a matrix, not shape ${showShape(x.view.shape)}`);
    const rows: DeviceBuffer = x.ndim === 1 ? x.unsqueeze(0) : flag('cov', 'rowVar', rowVar) ? x : x.T;
    const [wide, count] = [workingFloat(x.dtype), rows.shape[1]!];
    const least = isInexact(x.dtype) || count === 0 ? null : rows.min(1, { keepDims: true });
    const lessMean = (of: DeviceBuffer): DeviceBuffer => of.sub(of.mean(1, { keepDims: true }));
    // The second time takes out what rounding left of the mean.
    const centred = lessMean(lessMean(least ? gapBetween(rows, least, wide) : asDType(rows, wide)));
    const found = centred.matmul(conjugate(centred).T).div(Math.max(0, count - ddof));
    return asDType(found, floatOf(x.dtype)).squeeze();
  });
}
