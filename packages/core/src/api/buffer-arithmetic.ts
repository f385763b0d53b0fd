import { isInteger, type DType } from '../ir/dtype.js';
import { holds, type IntegerType } from '../ir/host-value.js';
import type { Shape } from '../ir/shape.js';
import { ELEMENT_RULES } from '../ops/element-rules.js';
import { FORMULAS } from '../ops/formula.js';
import type { DeviceBuffer } from './buffer.js';
import { checkOperands, elementMethods, type GeluOptions } from './element-methods.js';
import type { Scalar } from './scalar.js';
import type {
  Common,
  Dim2,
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

/** An element-wise operation with one more operand, which is broadcast. */
export type BinaryOperation<Result extends keyof ResultDType<DType>> = <B extends DeviceBuffer, O extends Operand>(
  this: B,
  other: O,
) => DeviceBuffer<ResultDType<CommonDType<B['dtype'], O>>[Result], CommonShape<ShapeOf<B>, O>>;

export type UnaryOperation<Result extends keyof ResultDType<DType>> = <B extends DeviceBuffer>(
  this: B,
) => DeviceBuffer<ResultDType<B['dtype']>[Result], ShapeOf<B>>;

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
  /** Either bound may be `null`. */
  clip<B extends DeviceBuffer, L extends Operand = false, H extends Operand = false>(
    this: B,
    low: L | null,
    high?: H | null,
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
  gelu<B extends DeviceBuffer>(this: B, options?: GeluOptions): DeviceBuffer<FloatOf<B['dtype']>, ShapeOf<B>>;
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
