import type { DType } from '../ir/dtype.js';
import { CustosError, showValue } from '../ir/errors.js';
import { checkAxes, checkAxis } from '../ir/shape.js';
import { sort, type Ordering } from '../ops/ordered.js';
import type { ReductionOp } from '../ops/reduce.js';
import type { UnaryOperation } from './buffer-arithmetic.js';
import type { DeviceBuffer } from './buffer.js';
import { optionsOf, REDUCTION_OPTIONS } from './options.js';
import type { Alike, Float, FloatOf, ShapeOf, SumOf } from './types.js';

/** One axis, several, or all of them. Negative axes count from the end. */
export type Axes = number | readonly number[] | null;

export interface ReduceOptions {
  /** Keeps each reduced axis, with length 1. */
  readonly keepDims?: boolean;
}

export interface TotalOptions<T extends DType = DType> extends ReduceOptions {
  /** What the elements are converted to, accumulated in and returned in. Integers then wrap, with no error. */
  readonly dtype?: T | undefined;
}

export interface VarianceOptions extends ReduceOptions {
  /** Taken from the count that the sum of squares is divided by. 0 by default; 1 gives the sample variance. */
  readonly ddof?: number;
}

export interface SortOptions {
  readonly descending?: boolean;
}

/** The first signature, here and in `TotalReduction`, is for floats, so that a type parameter stays one. */
export interface FloatReduction<Options> {
  <T extends Float>(this: DeviceBuffer<T>, axis?: Axes, options?: Options): DeviceBuffer<T>;
  <T extends DType>(this: DeviceBuffer<T>, axis?: Axes, options?: Options): DeviceBuffer<FloatOf<T>>;
}

export interface TotalReduction<Result extends 'sum' | 'mean'> {
  <T extends Float, U extends DType = T>(
    this: DeviceBuffer<T>,
    axis?: Axes,
    options?: TotalOptions<U>,
  ): DeviceBuffer<NoInfer<U>>;
  <T extends DType, U extends DType = Result extends 'sum' ? SumOf<T> : FloatOf<T>>(
    this: DeviceBuffer<T>,
    axis?: Axes,
    options?: TotalOptions<U>,
  ): DeviceBuffer<NoInfer<U>>;
}

export interface ReductionMethods {
  /** `bool` and integers of up to 32 bits add up in 32 bits. A total that does not fit is an `OverflowError`. */
  sum: TotalReduction<'sum'>;
  prod: TotalReduction<'sum'>;
  mean: TotalReduction<'mean'>;
  variance: FloatReduction<VarianceOptions>;
  std: FloatReduction<VarianceOptions>;
  /** NaN propagates, as in `min`. */
  max<T extends DType>(this: DeviceBuffer<T>, axis?: Axes, options?: ReduceOptions): DeviceBuffer<T>;
  min<T extends DType>(this: DeviceBuffer<T>, axis?: Axes, options?: ReduceOptions): DeviceBuffer<T>;
  /** The row-major place, among the reduced axes, of the first NaN or else the first maximum. */
  argmax(axis?: Axes, options?: ReduceOptions): DeviceBuffer<'i32'>;
  argmin(axis?: Axes, options?: ReduceOptions): DeviceBuffer<'i32'>;
  any(axis?: Axes, options?: ReduceOptions): DeviceBuffer<'bool'>;
  all(axis?: Axes, options?: ReduceOptions): DeviceBuffer<'bool'>;
  logSumExp: FloatReduction<ReduceOptions>;
  /** Along one axis, by default the last, as are the methods below. */
  softmax: UnaryOperation<'float', [axis?: number]>;
  logSoftmax: UnaryOperation<'float', [axis?: number]>;
  cumsum<B extends DeviceBuffer<Float>>(this: B, axis?: number): Alike<B>;
  cumsum<B extends DeviceBuffer, U extends DType = SumOf<B['dtype']>>(
    this: B,
    axis?: number,
    options?: Pick<TotalOptions<U>, 'dtype'>,
  ): DeviceBuffer<NoInfer<U>, ShapeOf<B>>;
  /** With the axis `null`, it runs over the flattened elements, as do `sort` and `argsort`. */
  cumsum<T extends DType, U extends DType = SumOf<T>>(
    this: DeviceBuffer<T>,
    axis: number | null,
    options?: Pick<TotalOptions<U>, 'dtype'>,
  ): DeviceBuffer<NoInfer<U>>;
  /** Stable. NaN is the greatest value. */
  sort<B extends DeviceBuffer>(this: B, axis?: number, options?: SortOptions): Alike<B>;
  sort<T extends DType>(this: DeviceBuffer<T>, axis: number | null, options?: SortOptions): DeviceBuffer<T>;
  argsort<B extends DeviceBuffer>(this: B, axis?: number, options?: SortOptions): DeviceBuffer<'i32', ShapeOf<B>>;
  argsort(axis: number | null, options?: SortOptions): DeviceBuffer<'i32'>;
  /** The `k` greatest values, largest first, and their places. */
  topK<T extends DType>(
    this: DeviceBuffer<T>,
    k: number,
    axis?: number | null,
  ): { values: DeviceBuffer<T>; indices: DeviceBuffer<'i32'> };
}

function reduction(
  op: ReductionOp,
): (this: DeviceBuffer, axis?: Axes, options?: VarianceOptions & TotalOptions) => DeviceBuffer {
  return function (axis, options) {
    const { keepDims = false, ddof = 0, dtype } = optionsOf(op, options, REDUCTION_OPTIONS);
    const x = this.runtime.use(op, this);
    if (!Number.isFinite(ddof)) throw new CustosError(`${op}: ddof must be a number, not ${showValue(ddof)}`);
    const axes = checkAxes(op, axis, x.shape);
    if (axes.length > 1) axes.sort((a, b) => a - b);
    return this.runtime.apply('reduce', op, [x], { op, axes, keepDims, ddof, dtype });
  };
}

function normalization(op: ReductionOp): (this: DeviceBuffer, axis?: number) => DeviceBuffer {
  const reduce = reduction(op);
  return function (axis = -1) {
    return reduce.call(this, checkAxis(op, axis, this.view.shape));
  };
}

function flattened<R>(buffer: DeviceBuffer, run: (flat: DeviceBuffer) => R): R {
  return buffer.device.scope(() => run(buffer.reshape([buffer.size])));
}

type SortRequest = Omit<Ordering, 'count' | 'axis'> & { readonly axis: number | null };

function sorted(buffer: DeviceBuffer, request: SortRequest, count?: number): DeviceBuffer[] {
  if (request.axis === null) return flattened(buffer, (flat) => sorted(flat, { ...request, axis: 0 }, count));
  const { runtime } = buffer;
  const { op, outputs } = request;
  const x = runtime.use(op, buffer);
  const axis = checkAxis(op, request.axis, x.shape);
  // The gradient of sorted values is that of taking them by their places.
  const followed = outputs[0] === 'values' && runtime.tape?.follows(op, x);
  return runtime.withSink((sink) => {
    const needed = followed ? (['values', 'indices'] as const) : outputs;
    const results = sort(sink, x, { ...request, axis, outputs: needed, count: count ?? x.shape[axis]! });
    if (followed) runtime.record('gather', op, [x, results[1]!], results[0]!, { op, how: 'along', axis });
    return outputs.map((_, place) => runtime.own(results[place]!));
  });
}

const REDUCTIONS = [
  'sum',
  'prod',
  'mean',
  'variance',
  'std',
  'max',
  'min',
  'argmax',
  'argmin',
  'any',
  'all',
  'logSumExp',
] as const;

/** @internal */
export const REDUCTION_METHODS = {
  ...Object.fromEntries(REDUCTIONS.map((op) => [op, reduction(op)])),
  softmax: normalization('softmax'),
  logSoftmax: normalization('logSoftmax'),

  cumsum(this: DeviceBuffer, axis: number | null = -1, options?: TotalOptions): DeviceBuffer {
    const { dtype } = optionsOf('cumsum', options, REDUCTION_OPTIONS);
    if (axis === null) return flattened(this, (flat) => flat.cumsum(0, { dtype }));
    const x = this.runtime.use('cumsum', this);
    return this.runtime.apply('cumsum', 'cumsum', [x], { axis: checkAxis('cumsum', axis, x.shape), dtype });
  },

  sort(this: DeviceBuffer, axis: number | null = -1, options?: SortOptions): DeviceBuffer {
    const { descending } = optionsOf('sort', options, ['descending']);
    return sorted(this, { op: 'sort', axis, outputs: ['values'], descending: Boolean(descending) })[0]!;
  },

  argsort(this: DeviceBuffer, axis: number | null = -1, options?: SortOptions): DeviceBuffer {
    const { descending } = optionsOf('argsort', options, ['descending']);
    return sorted(this, { op: 'argsort', axis, outputs: ['indices'], descending: Boolean(descending) })[0]!;
  },

  topK(this: DeviceBuffer, k: number, axis: number | null = -1): { values: DeviceBuffer; indices: DeviceBuffer } {
    const [values, indices] = sorted(
      this,
      { op: 'topK', axis, outputs: ['values', 'indices'], descending: true },
      k ?? NaN,
    );
    return { values: values!, indices: indices! };
  },
};
