import { isInteger, type DType } from '../ir/dtype.js';
import { holds, type IntegerType } from '../ir/host-value.js';
import type { Shape } from '../ir/shape.js';
import { ELEMENT_RULES } from '../ops/element-rules.js';
import { FORMULAS } from '../ops/formula.js';
import type { DeviceBuffer } from './buffer.js';
import { checkOperands, elementMethods, type GeluOptions } from './element-methods.js';
import type { Scalar } from './scalar.js';
import type {
  Alike,
  Broadcasts,
  Common,
  Dim2,
  Float,
  FloatOf,
  InnerSizesAgree,
  NumberOf,
  Product,
  Promoted,
  ShapeOf,
  WithValue,
} from './types.js';

/** An operand that is no buffer. A number takes the dtype of the buffer beside it. */
export type Value = number | bigint | boolean | Scalar;
export type Operand = DeviceBuffer | Value;

/** How an operation's result dtype follows from its operands' common one. */
export interface ResultDType<T extends DType> {
  same: T;
  float: FloatOf<T>;
  number: NumberOf<T>;
  bool: 'bool';
}

export type CommonDType<T extends DType, O> =
  O extends DeviceBuffer<T> ? T : O extends DeviceBuffer<infer U> ? Promoted<T, U> : WithValue<T, O>;
export type CommonShape<S extends Shape, O> = [O] extends [Value] ? S : Common<S, ShapeOf<O>>;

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

export interface ArithmeticMethods {
  add: BinaryOperation<'same'>;
  sub: BinaryOperation<'same'>;
  mul: BinaryOperation<'same'>;
  /** True division: integers become floats first. */
  div: BinaryOperation<'float'>;
  /** Rounds down. An integer over zero gives 0. */
  floorDiv: BinaryOperation<'number'>;
  /** Has the divisor's sign. An integer modulo zero gives 0. */
  mod: BinaryOperation<'number'>;
  pow: BinaryOperation<'number'>;
  atan2: BinaryOperation<'float'>;
  /** NaN propagates. */
  minimum: BinaryOperation<'same'>;
  /** NaN propagates. */
  maximum: BinaryOperation<'same'>;
  /** Either bound may be `null`, or beyond the dtype. */
  clip<B extends DeviceBuffer<KeptDTypes['same']>>(this: B, low: Value | null, high?: Value | null): Alike<B>;
  clip<B extends DeviceBuffer, L extends Operand = false, H extends Operand = false>(
    this: B,
    low: Broadcast<B, L> | null,
    high?: Broadcast<B, H> | null,
  ): DeviceBuffer<CommonDType<CommonDType<B['dtype'], L>, H>, CommonShape<CommonShape<ShapeOf<B>, L>, H>>;
  neg: UnaryOperation<'same'>;
  abs: UnaryOperation<'same'>;
  sign: UnaryOperation<'same'>;
  sqrt: UnaryOperation<'float'>;
  rsqrt: UnaryOperation<'float'>;
  exp: UnaryOperation<'float'>;
  expm1: UnaryOperation<'float'>;
  log: UnaryOperation<'float'>;
  log1p: UnaryOperation<'float'>;
  sin: UnaryOperation<'float'>;
  cos: UnaryOperation<'float'>;
  tan: UnaryOperation<'float'>;
  asin: UnaryOperation<'float'>;
  acos: UnaryOperation<'float'>;
  atan: UnaryOperation<'float'>;
  tanh: UnaryOperation<'float'>;
  erf: UnaryOperation<'float'>;
  floor: UnaryOperation<'same'>;
  ceil: UnaryOperation<'same'>;
  /** Halves go to the even neighbour. */
  round: UnaryOperation<'same'>;
  trunc: UnaryOperation<'same'>;
  eq: BinaryOperation<'bool'>;
  ne: BinaryOperation<'bool'>;
  lt: BinaryOperation<'bool'>;
  le: BinaryOperation<'bool'>;
  gt: BinaryOperation<'bool'>;
  ge: BinaryOperation<'bool'>;
  isNaN: UnaryOperation<'bool'>;
  isFinite: UnaryOperation<'bool'>;
  /** Bitwise on integers and logical on `bool`, as are `or`, `xor` and `not`. */
  and: BinaryOperation<'same'>;
  or: BinaryOperation<'same'>;
  xor: BinaryOperation<'same'>;
  not: UnaryOperation<'same'>;
  /** A count past the width shifts everything out, as in `shr`. */
  shl: BinaryOperation<'number'>;
  shr: BinaryOperation<'number'>;
  relu: UnaryOperation<'same'>;
  sigmoid: UnaryOperation<'float'>;
  gelu: UnaryOperation<'float', [options?: GeluOptions]>;
  softplus: UnaryOperation<'float'>;
  /** The product of vectors, matrices or broadcast batches of matrices. Transposed views cost no copy. */
  matmul<B extends DeviceBuffer, O extends DeviceBuffer>(
    this: B,
    other: O & InnerSizesAgree<ShapeOf<B>, ShapeOf<O>>,
  ): DeviceBuffer<CommonDType<B['dtype'], O>, Product<ShapeOf<B>, ShapeOf<O>>>;
  /** For matrices whose sizes are type parameters. */
  matmul<T extends DType, M extends number, K extends number, N extends number>(
    this: DeviceBuffer<T, Readonly<Dim2<M, K>>>,
    other: DeviceBuffer<NoInfer<T>, Readonly<Dim2<NoInfer<K>, N>>>,
  ): DeviceBuffer<T, Dim2<M, N>>;
}

function isHeldInteger(dtype: DType, value: unknown): value is number {
  return typeof value === 'number' && isInteger(dtype) && holds(dtype as IntegerType, value);
}

/** @internal */
export const ARITHMETIC_METHODS = {
  ...elementMethods<DeviceBuffer>((op, arity) => {
    const formula = FORMULAS[op];
    const { name } = formula;
    // The same answer with one step less. A compiled function does without, so that no value makes it trace again.
    const shortcut = arity === 2 && ELEMENT_RULES[op].typing === 'test' ? { ...formula, numberFits: true } : null;
    return function (y, z) {
      checkOperands(name, arity, y, z);
      const { runtime } = this;
      const x = runtime.use(name, this);
      if (arity === 1) return runtime.evaluate(formula, [x]);
      if (shortcut !== null && !runtime.sink.fuses && isHeldInteger(x.dtype, y))
        return runtime.evaluate(shortcut, [x, y]);
      if (arity === 2) return runtime.evaluate(formula, [x, runtime.argument(name, y)]);
      return runtime.evaluate(formula, [x, runtime.argument(name, y), runtime.argument(name, z)]);
    };
  }),

  matmul(this: DeviceBuffer, other: DeviceBuffer): DeviceBuffer {
    const { runtime } = this;
    return runtime.apply('matmul', 'matmul', [runtime.use('matmul', this), runtime.use('matmul', other)], null);
  },
};
