/** The types of buffers' methods and of their arguments. */
import type { AnyDType, ComplexDType, DType } from '../ir/dtype.js';
import type { ComplexValue } from '../ir/host-value.js';
import type { Shape } from '../ir/shape.js';
import type { TypedArray } from '../ir/typed-array.js';
import type { ComplexFunction } from '../ops/complex-elements.js';
import type { DeviceBuffer } from './buffer.js';
import type { Functions, GeluOptions } from './element-methods.js';
import type { Scalar } from './scalar.js';
import type {
  Alike,
  AnyBuffer,
  Broadcasts,
  Common,
  ComplexOf,
  Float,
  FloatOf,
  NumberOf,
  PartOf,
  Promoted,
  ReadArray,
  ShapeOf,
  SumOf,
  WithValue,
} from './types.js';

/** An operand that is no buffer. A number takes the dtype of the buffer beside it. */
export type Value = number | bigint | boolean | Scalar;
export type Operand = DeviceBuffer | Value;
export type AnyOperand = AnyBuffer | Value;

/** How an operation's result dtype follows from its operands' common one. */
export interface ResultDType<T extends AnyDType> {
  same: T;
  float: FloatOf<T>;
  number: NumberOf<T>;
  bool: 'bool';
}

export type CommonDType<T extends AnyDType, O> =
  O extends DeviceBuffer<T>
    ? T
    : O extends DeviceBuffer<infer U>
      ? Promoted<T, U>
      : O extends ComplexValue
        ? ComplexOf<T>
        : WithValue<T, O>;
export type CommonShape<S extends Shape, O> = [O] extends [Value | ComplexValue] ? S : Common<S, ShapeOf<O>>;

/** The dtypes that an operation leaves as they are. Each has a signature for them, which keeps a type parameter too. */
export interface KeptDTypes {
  same: Exclude<DType, 'bool'>;
  float: Float;
  number: Exclude<DType, 'bool'>;
  bool: never;
}

/** An operand that leaves the dtype of `B` as it is. */
export type Matching<B extends DeviceBuffer> = Value | DeviceBuffer<B['dtype']>;

export type Broadcast<B, O> = O & Broadcasts<ShapeOf<B>, ShapeOf<O>>;

/** An element-wise operation with one more operand, which is broadcast. */
export interface BinaryOperation<Result extends keyof KeptDTypes> {
  <B extends DeviceBuffer<KeptDTypes[Result]>, O extends Matching<B>>(
    this: B,
    other: Broadcast<B, O>,
  ): DeviceBuffer<B['dtype'], CommonShape<ShapeOf<B>, O>>;
  <B extends DeviceBuffer, O extends Operand>(
    this: B,
    other: Broadcast<B, O>,
  ): DeviceBuffer<ResultDType<CommonDType<B['dtype'], O>>[Result], CommonShape<ShapeOf<B>, O>>;
}

/** An operation that keeps the shape. */
export interface UnaryOperation<Result extends keyof KeptDTypes, Args extends unknown[] = []> {
  <B extends DeviceBuffer<KeptDTypes[Result]>>(this: B, ...args: Args): Alike<B>;
  <B extends DeviceBuffer>(this: B, ...args: Args): DeviceBuffer<ResultDType<B['dtype']>[Result], ShapeOf<B>>;
}

// Complex numbers have signatures of their own, after the real ones, so that `x[name](y)` can still mix all the functions.

export interface ComplexBinaryOperation<Result extends keyof KeptDTypes> {
  <
    B extends DeviceBuffer<Result extends 'bool' ? never : ComplexDType>,
    O extends Value | ComplexValue | DeviceBuffer<B['dtype']>,
  >(
    this: B,
    other: Broadcast<B, O>,
  ): DeviceBuffer<B['dtype'], CommonShape<ShapeOf<B>, O>>;
  <B extends AnyBuffer, O extends AnyOperand | ComplexValue>(
    this: B,
    other: Broadcast<B, O>,
  ): DeviceBuffer<ResultDType<CommonDType<B['dtype'], O>>[Result], CommonShape<ShapeOf<B>, O>>;
}

export interface ComplexUnaryOperation<Result extends keyof KeptDTypes> {
  <B extends DeviceBuffer<Result extends 'bool' ? never : ComplexDType>>(this: B): Alike<B>;
  <B extends AnyBuffer>(this: B): DeviceBuffer<ResultDType<B['dtype']>[Result], ShapeOf<B>>;
}

/** From complex numbers to real ones. */
export type Measure<Result extends keyof KeptDTypes> = <B extends AnyBuffer>(
  this: B,
) => DeviceBuffer<PartOf<ResultDType<B['dtype']>[Result]>, ShapeOf<B>>;

/** By a function's typing. */
interface ResultOf {
  any: 'same';
  signed: 'same';
  bitwise: 'same';
  number: 'number';
  shift: 'number';
  float: 'float';
  test: 'bool';
}

export type ResultFor<Name extends keyof Functions> = ResultOf[Functions[Name]['typing']];

/** A method for each element-wise function. */
export type ElementMethods = {
  [Name in keyof Functions as Exclude<Name, 'clip' | 'gelu'>]: Functions[Name]['arity'] extends 1
    ? UnaryOperation<ResultFor<Name>> &
        (Name extends 'abs' | 'angle'
          ? Measure<ResultFor<Name>>
          : Name extends ComplexFunction
            ? ComplexUnaryOperation<ResultFor<Name>>
            : unknown)
    : BinaryOperation<ResultFor<Name>> &
        (Name extends ComplexFunction ? ComplexBinaryOperation<ResultFor<Name>> : unknown);
};

export interface IrregularElementMethods {
  /** Either bound may be `null`, or beyond the dtype. */
  clip<B extends DeviceBuffer<KeptDTypes['same']>>(this: B, low: Value | null, high?: Value | null): Alike<B>;
  clip<B extends DeviceBuffer, L extends Operand = false, H extends Operand = false>(
    this: B,
    low: Broadcast<B, L> | null,
    high?: Broadcast<B, H> | null,
  ): DeviceBuffer<CommonDType<CommonDType<B['dtype'], L>, H>, CommonShape<CommonShape<ShapeOf<B>, L>, H>>;
  gelu: UnaryOperation<'float', [options?: GeluOptions]>;
}

/** One axis, several, or all of them. Negative axes count from the end. */
export type Axes = number | readonly number[] | null;

export interface ReduceOptions {
  /** Keeps each reduced axis, with length 1. */
  readonly keepDims?: boolean;
}

export interface TotalOptions<T extends AnyDType = DType> extends ReduceOptions {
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
  <T extends AnyDType, U extends AnyDType = Result extends 'sum' ? SumOf<T> : FloatOf<T>>(
    this: DeviceBuffer<T>,
    axis?: Axes,
    options?: TotalOptions<U>,
  ): DeviceBuffer<NoInfer<U>>;
}

/** `variance` and `std`. Those of complex numbers are real. */
export interface Spread extends FloatReduction<VarianceOptions> {
  <T extends ComplexDType>(this: DeviceBuffer<T>, axis?: Axes, options?: VarianceOptions): DeviceBuffer<PartOf<T>>;
}

/** A reduction that gives the buffer's own dtype, or `To`. */
export type PlainReduction<To extends DType = never, Takes extends AnyDType = DType> = <T extends Takes>(
  this: DeviceBuffer<T>,
  axis?: Axes,
  options?: ReduceOptions,
) => DeviceBuffer<[To] extends [never] ? T : To>;

/** Integers, on the device or the host. Negative ones count from the end. */
export type Indices = DeviceBuffer | number | Scalar | TypedArray | readonly Indices[];

export type SliceBound = number | Scalar | null | undefined;

/**
 * An index, which drops the axis; `null` for all of it; `[start, stop, step]`, any part of which may be left off; or
 * `'...'` for all the axes that the other specs leave.
 */
export type SliceSpec = SliceBound | readonly SliceBound[] | '...';

/** Memory that is no buffer and copies to and from buffers itself, such as a CUDA array. */
export interface CopyPartner<T extends DType> {
  readonly dtype: T;
  copyFrom(source: DeviceBuffer<T>): unknown;
  copyTo(target: DeviceBuffer<T>): unknown;
}

/** The typed array that `read` gives for a dtype, over any kind of memory. */
export type HostArray<T extends DType> = Extract<TypedArray, Pick<ReadArray[T], typeof Symbol.toStringTag>>;
