/**
 * Scalar expressions. A kernel holds a flat list of nodes, and `args` name earlier nodes by position.
 * The arguments of an arithmetic node all have one type, and backends convert nothing implicitly.
 * Every float node is rounded by itself: a multiplication and an addition are not contracted where the kernel
 * language can forbid it, so that fused and unfused code agree.
 */
import type { HostValue, NarrowType, ValueType } from './dtype.js';

/** Float to float. `round` goes to even. */
export const FLOAT_FUNCTIONS = [
  'sqrt',
  'rsqrt',
  'exp',
  'expm1',
  'log',
  'log1p',
  'sin',
  'cos',
  'tan',
  'asin',
  'acos',
  'atan',
  'tanh',
  'erf',
  'floor',
  'ceil',
  'round',
  'trunc',
] as const;

/** `neg` and `abs` take floats and integers, which wrap. `not` is bitwise on integers and logical on `bool`. */
export const UNARY_OPS = [...FLOAT_FUNCTIONS, 'neg', 'abs', 'not'] as const;

/**
 * - `add`, `sub`, `mul`: floats, and integers, which wrap.
 * - `div`, `rem`: as C's `/` and `%` or `fmod`. On integers a zero divisor gives 0, and the most negative value over
 *   -1 gives itself, remainder 0.
 * - `pow`: as C's on floats. On integers it wraps; a negative exponent gives 0, except for the bases 1 and -1.
 * - `atan2`: floats.
 * - `min`, `max`: floats and integers. NaN propagates.
 * - `and`, `or`, `xor`: integers and `bool`.
 * - `shl`, `shr`: integers. The count is read as unsigned, and one past the width shifts everything out. `shr` of a
 *   signed type fills with the sign.
 */
export const BINARY_OPS = [
  'add',
  'sub',
  'mul',
  'div',
  'rem',
  'pow',
  'atan2',
  'min',
  'max',
  'and',
  'or',
  'xor',
  'shl',
  'shr',
] as const;

/** Floats and integers to `bool`. With a NaN, only `ne` is true. */
export const COMPARISONS = ['eq', 'ne', 'lt', 'le'] as const;

/**
 * - `sum`, `prod`: floats and integers. A float sum's error stays near that of pairwise summation.
 * - `max`, `min`: every type, `bool` too. NaN propagates.
 * - `argmax`, `argmin`: floats and integers to `i32`: the row-major place among the reduced axes of the first NaN,
 *   else of the first extreme.
 */
export const REDUCERS = ['sum', 'prod', 'max', 'min', 'argmax', 'argmin'] as const;

/** What a failed check means to the user. Backends treat them all alike: see `Checked`. */
export const FAULTS = [
  'index',
  'oneHot',
  'sum',
  'prod',
  'cumsum',
  'cumprod',
  'scatterAdd',
  'keyLength',
  'categorical',
  'order',
] as const;

export type Fault = (typeof FAULTS)[number];
export type UnaryOp = (typeof UNARY_OPS)[number];
export type BinaryOp = (typeof BINARY_OPS)[number];
export type Comparison = (typeof COMPARISONS)[number];
export type Reducer = (typeof REDUCERS)[number];

interface NodeBase {
  /** The type of the node's own value. */
  readonly type: ValueType;
  readonly args: readonly number[];
}

/** The operand's element at the current position, widened to its value type. Any byte but 0 is a true `bool`. */
export interface LoadNode extends NodeBase {
  readonly op: 'load';
  readonly operand: number;
}

/** The command's scalar number `slot`. */
export interface ScalarNode extends NodeBase {
  readonly op: 'scalar';
  readonly slot: number;
}

/** A value that `type` holds exactly. It may be NaN, an infinity or -0. */
export interface ConstNode extends NodeBase {
  readonly op: 'const';
  readonly value: HostValue;
}

/** `start + Σ coordinate × stride` as `i32`, `u32` or `i64`, wrapping. The numbers are launch parameters. */
export interface PositionNode extends NodeBase {
  readonly op: 'position';
  readonly start: number;
  readonly strides: readonly number[];
}

/**
 * An `i32` or `i64` index into an axis of `extent` elements (a launch parameter, at least 1). A negative one wraps once. One
 * that is then out of range gives -1 and fails this check.
 */
export interface CheckIndexNode extends NodeBase {
  readonly op: 'checkIndex';
  readonly extent: number;
  readonly fault: Fault;
}

/** Gives its first argument. The check fails where the second, a `bool`, is true. */
export interface FailIfNode extends NodeBase {
  readonly op: 'failIf';
  readonly fault: Fault;
}

/**
 * As `load`, `index × stride` elements further on. The argument is always a `checkIndex` node; where that gave -1,
 * the value is 0 and no memory is touched. `stride` is a launch parameter.
 */
export interface GatherNode extends NodeBase {
  readonly op: 'gather';
  readonly operand: number;
  readonly stride: number;
}

/** Rounds an `f32` to the nearest `f16` or `bf16`, or wraps an `i32` or `u32` to 8 or 16 bits. The type stays. */
export interface NarrowNode extends NodeBase {
  readonly op: 'narrow';
  readonly to: NarrowType;
}

/** One word of Philox 4×32-10. The six `u32` arguments are the counter's four words, then the key's two. */
export interface PhiloxNode extends NodeBase {
  readonly op: 'philox';
  readonly word: 0 | 1 | 2 | 3;
}

/** The argument reduced over the row. Only in reduce kernels. */
export interface ReduceNode extends NodeBase {
  readonly op: 'reduce';
  readonly reducer: Reducer;
  /** Makes an integer `sum` a check, which fails where the exact total does not fit. Partial sums may wrap. */
  readonly fault?: Fault;
}

/**
 * - `cast`: between any two different types. Float to integer truncates and saturates, NaN to 0. Integer to integer
 *   wraps. To `bool` is `≠ 0`, so NaN is true.
 * - `bitcast`: between different types of one width, `bool` excepted.
 * - `select`: a `bool`, then the values for true and for false.
 */
export interface ArithmeticNode extends NodeBase {
  readonly op: UnaryOp | BinaryOp | Comparison | 'cast' | 'bitcast' | 'select';
}

export type Node =
  | LoadNode
  | ScalarNode
  | ConstNode
  | PositionNode
  | CheckIndexNode
  | FailIfNode
  | GatherNode
  | NarrowNode
  | PhiloxNode
  | ReduceNode
  | ArithmeticNode;
