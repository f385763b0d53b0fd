/** The element-wise methods that buffers, `map`'s expressions and `Scalar`s share. */
import { CustosError, showValue } from '../ir/errors.js';
import { ELEMENT_FUNCTIONS, ELEMENT_RULES, type ElementOp } from '../ops/elements.js';
import { optionsOf, refuseExtraArguments } from '../runtime/options.js';

export interface GeluOptions {
  /** The tanh form in place of the exact one. */
  readonly approximate?: 'tanh' | boolean;
}

/** @internal How a buffer or an expression carries out an operation whose first operand is a `Scalar`. */
export const APPLY: unique symbol = Symbol('apply');

export type Functions = typeof ELEMENT_FUNCTIONS;

/** For a class whose types follow neither dtype nor shape. `Binary` is the method with one operand. */
export type UntypedMethods<Self, Binary> = {
  [Name in keyof Functions as Exclude<Name, 'clip' | 'gelu'>]: Functions[Name]['arity'] extends 1 ? () => Self : Binary;
} & { gelu(options?: GeluOptions): Self };

/** @internal Given an operation, the function that applies it to `this` and the other operands. */
export type MethodMaker<Self> = (op: ElementOp, arity: number) => (this: Self, y?: unknown, z?: unknown) => unknown;

/** Refuses the argument that follows a method's operands, as in `round(2)`. */
export function checkOperands(op: string, arity: number, y: unknown, z: unknown): void {
  if (arity < 3 && (z !== undefined || (arity === 1 && y !== undefined))) refuseExtraArguments(op, arity - 1);
}

/** @internal Methods that hand all their operands, `this` first, to `run`. */
export function passingTo<Self>(run: (op: ElementOp, operands: readonly unknown[]) => unknown): MethodMaker<Self> {
  return (op, arity) =>
    function (y, z) {
      checkOperands(op, arity, y, z);
      return run(op, [this, y, z].slice(0, arity));
    };
}

export function installMethods(prototype: object, methods: object): void {
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(methods))) {
    if (name !== 'constructor') Object.defineProperty(prototype, name, { ...descriptor, enumerable: false });
  }
}

/** @internal */
export function elementMethods<Self>(make: MethodMaker<Self>): object {
  type Method = ReturnType<typeof make>;
  const methodFor = (op: ElementOp): Method => make(op, ELEMENT_RULES[op].arity);
  const names = Object.keys(ELEMENT_FUNCTIONS) as ElementOp[];
  const methods = Object.fromEntries(names.map((op) => [op, methodFor(op)])) as Record<ElementOp, Method>;
  const [square, cube, geluTanh] = [methodFor('powTwo'), methodFor('cube'), methodFor('geluTanh')];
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
