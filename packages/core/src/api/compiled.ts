import { CustosError } from '../ir/errors.js';
import type { Device } from './device.js';
import { FrozenFunction } from '../runtime/frozen-function.js';
import { LiveFunction } from '../runtime/live-function.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Scalar } from './scalar.js';
import type { AnyBuffer } from './types.js';

/** Arguments that `compile` does not look into. */
type Opaque = AnyBuffer | Device | ArrayBufferView | string | ((...args: never[]) => unknown);

/** What a caller passes where the function takes `A`: a number for each `Scalar`. */
export type CallArgument<A> = A extends Scalar
  ? number | Scalar
  : A extends Opaque
    ? A
    : A extends object
      ? A | { [Key in keyof A]: CallArgument<A[Key]> }
      : A;

export type CallArguments<Args extends unknown[]> = Args | { [Place in keyof Args]: CallArgument<Args[Place]> };

/** `true` if there is a `Leaf` within a few levels of `A`. */
type Holds<A, Leaf, Levels extends unknown[] = [0, 0, 0, 0, 0]> = 0 extends 1 & A
  ? never
  : A extends Leaf
    ? true
    : A extends Opaque | Scalar
      ? never
      : Levels extends [unknown, ...infer Rest]
        ? A extends readonly (infer Item)[] | ReadonlySet<infer Item> | ReadonlyMap<unknown, infer Item>
          ? Holds<Item, Leaf, Rest>
          : A extends object
            ? Holds<A[keyof A], Leaf, Rest>
            : never
        : never;

/** Turns a function with a `Leaf` among its parameters into a type error that shows `Advice`. */
export type Without<Args, Leaf, Advice extends string> = true extends Holds<Args, Leaf> ? Advice : unknown;

export interface CompileOptions {
  /** Runs the function only once for each trace, and gives it `Scalar`s for numbers. */
  readonly frozen?: boolean | undefined;
}

export interface Compiled<Args extends unknown[], Result> {
  (...args: CallArguments<Args>): Result;
  /** How often the function has been traced and fused. */
  readonly traces: number;
  /** Traces for these arguments, and compiles the kernels off the event loop. Launches nothing. */
  prepare(...args: CallArguments<Args>): Promise<void>;
  /** The kernels and the memory plan of the latest call, as text. */
  explain(): string;
  /** Frees the traces. A later call traces again. */
  dispose(): void;
  [Symbol.dispose](): void;
}

/** @internal */
export function compile(
  runtime: Runtime,
  fn: (...args: unknown[]) => unknown,
  { frozen = false }: CompileOptions,
): Compiled<unknown[], unknown> {
  if (typeof frozen !== 'boolean') throw new CustosError(`compile: frozen is true or false, not ${String(frozen)}`);
  const form = frozen ? new FrozenFunction(runtime, fn) : new LiveFunction(runtime, fn);
  const { traces } = form;
  const dispose = (): void => traces.dispose();
  function compiled(this: unknown, ...args: unknown[]): unknown {
    runtime.checkOpen('compile');
    // Inside another trace or under a transformation, the operations must be seen one by one.
    return runtime.context !== runtime.plain ? form.inline(args, this) : form.call(args, this);
  }
  const members = {
    async prepare(...args: unknown[]): Promise<void> {
      runtime.checkOpen('prepare');
      runtime.refuseWhileTracing('prepare', 'prepare the outer function');
      if (runtime.context !== runtime.plain)
        throw new CustosError('prepare: not allowed under a gradient, vmap or cond');
      const { trace, inputs } = form.rehearse(args);
      await trace.prepare(inputs, () => !runtime.closed);
    },
    explain: () => traces.latest?.trace.explain() ?? 'not traced yet: call the function first',
    dispose,
    [Symbol.dispose]: dispose,
  };
  Object.defineProperty(compiled, 'traces', { get: () => traces.count });
  return Object.assign(compiled, members) as Compiled<unknown[], unknown>;
}
