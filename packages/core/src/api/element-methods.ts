/** The element-wise methods that buffers, `map`'s expressions and `Scalar`s share. */
import { CustosError, showValue } from '../ir/errors.js';
import { ELEMENT_OPS, ELEMENT_RULES, type ElementOp } from '../ops/element-rules.js';
import { optionsOf, refuseExtraArguments } from './options.js';

export interface GeluOptions {
  /** The tanh form in place of the exact one. */
  readonly approximate?: 'tanh' | boolean;
}

type Hidden = 'square' | 'cube' | 'geluTanh' | 'where';
type BinaryName =
  | 'add'
  | 'sub'
  | 'mul'
  | 'div'
  | 'floorDiv'
  | 'mod'
  | 'pow'
  | 'atan2'
  | 'minimum'
  | 'maximum'
  | 'eq'
  | 'ne'
  | 'lt'
  | 'le'
  | 'gt'
  | 'ge'
  | 'and'
  | 'or'
  | 'xor'
  | 'shl'
  | 'shr';

/** The methods without an operand, for a class whose types follow neither dtype nor shape. */
export type UnaryMethods<Self> = Record<Exclude<ElementOp, Hidden | BinaryName | 'clip' | 'gelu'>, () => Self> & {
  gelu(options?: GeluOptions): Self;
};
export type BinaryMethods<Method> = Record<BinaryName, Method>;

/** Given an operation, the function that applies it to `this` and the other operands. */
export type MethodMaker<Self> = (op: ElementOp, arity: number) => (this: Self, y?: unknown, z?: unknown) => unknown;

/** Refuses the argument that follows a method's operands, as in `round(2)`. */
export function checkOperands(op: string, arity: number, y: unknown, z: unknown): void {
  if (arity < 3 && (z !== undefined || (arity === 1 && y !== undefined))) refuseExtraArguments(op, arity - 1);
}

export function installMethods(prototype: object, methods: object): void {
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(methods))) {
    Object.defineProperty(prototype, name, { ...descriptor, enumerable: false });
  }
}

export function elementMethods<Self>(make: MethodMaker<Self>): object {
  const plain = Object.fromEntries(ELEMENT_OPS.map((op) => [op, make(op, ELEMENT_RULES[op].arity)]));
  const { square, cube, geluTanh, where: _where, ...methods } = plain as Record<ElementOp, ReturnType<typeof make>>;
  return {
    ...methods,
    pow(this: Self, exponent: unknown, extra?: unknown): unknown {
      if (extra !== undefined) refuseExtraArguments('pow', 1);
      return exponent === 2 ? square.call(this) : exponent === 3 ? cube.call(this) : methods.pow.call(this, exponent);
    },
    clip(this: Self, low: unknown, high: unknown, extra?: unknown): unknown {
      if (extra !== undefined) refuseExtraArguments('clip', 2);
      if (low === null || low === undefined) return methods.minimum.call(this, high ?? this);
      return high === null || high === undefined ? methods.maximum.call(this, low) : methods.clip.call(this, low, high);
    },
    gelu(this: Self, options?: GeluOptions, extra?: unknown): unknown {
      if (extra !== undefined) refuseExtraArguments('gelu', 1);
      const { approximate = false } = optionsOf('gelu', options, ['approximate']);
      if (approximate !== 'tanh' && typeof approximate !== 'boolean') {
        throw new CustosError(`gelu: approximate is 'tanh' or a boolean, not ${showValue(approximate)}`);
      }
      return (approximate ? geluTanh : methods.gelu).call(this);
    },
  };
}
