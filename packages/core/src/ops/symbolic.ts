import type { DType } from '../ir/dtype.js';

/** The element-wise functions that gradient rules are written in. */
export type Unary =
  'neg' | 'abs' | 'sign' | 'sqrt' | 'exp' | 'expm1' | 'log' | 'sin' | 'cos' | 'tanh' | 'erf' | 'isNaN';
export type Binary = 'add' | 'sub' | 'mul' | 'div' | 'floorDiv' | 'pow' | 'maximum' | 'eq' | 'lt' | 'le' | 'and' | 'or';

/** A term of a formula that a gradient rule is writing. A number beside it takes its dtype. */
export interface Symbolic
  extends
    Record<Unary | 'sinh' | 'cosh' | 'conj' | 'realPart' | 'imagPart' | 'sigmoid' | 'sigmoidSlope', () => Symbolic>,
    Record<Binary | 'hypot' | 'complex' | 'times' | 'over', (other: Symbolic | number) => Symbolic> {
  /** That of the numbers beside it. */
  readonly dtype: DType;
  clip(low: number, high: number): Symbolic;
  /** With this as the condition. */
  where(ifTrue: Symbolic | number, ifFalse: Symbolic | number): Symbolic;
  /** The sum over the formula's axes, at every position. */
  total(): Symbolic;
  like(value: number): Symbolic;
  /** As `like`, for a number that follows from the shapes, so that another compiles nothing new. */
  count(value: number): Symbolic;
}
