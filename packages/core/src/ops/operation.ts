/** What an operation is, and what applies one. */
import { refuseComplex } from '../ir/errors.js';
import { hasMadeComplex, type Form } from '../ir/form.js';
import { HostScalar } from '../steps/host-scalar.js';
import type { MemoNode } from '../steps/memo.js';
import { isComplexView } from '../steps/parts.js';
import type { Argument, Sink } from '../steps/sink.js';
import { View } from '../steps/view.js';

export type Results = View | readonly View[];

/** Only `lower` touches a sink. The rules are written in operations, so that any transformation applies to them too. */
export interface Operation<P = null, R extends Results = View> {
  /** For errors. Parameters that have a `name` replace it. */
  readonly name: string;
  /** Checks the arguments, and sends steps. On a sink that runs nothing, it gives the forms of the results. */
  lower(sink: Sink, args: readonly Argument[], parameters: P): R;
  /** `null` where the results are constants. Text names what a differentiated argument is refused for. */
  readonly gradient: ((call: Differentiated, parameters: P) => Backward) | null | string;
  /** Gives each result with the lanes first. Its other axes need only be in the right order. */
  batch(lanes: Lanes<P, R>, parameters: P): R;
  /** The same results by other operations, wherever this one cannot or need not be applied. */
  decompose?(context: Context, args: readonly Argument[], parameters: P): R | undefined;
  /**
   * What it does with complex arguments: `true` where its other members take them, as a view's do, or else the same
   * results by other operations. Without it, they are a `DTypeError`.
   */
  readonly complex?: true | ComplexRule<P, R>['apply'];
  /** Parameters that give `count` more results, for the gradient to read. */
  residuals?(context: Context, args: readonly Argument[], parameters: P, wanted: readonly boolean[]): Residuals<P>;
  /** Applies it so that no check fails where `taken` is false. */
  guard?(context: Context, args: readonly Argument[], parameters: P, taken: View): R;
  /** The places of the arguments that it writes. */
  writes?(parameters: P): readonly number[];
  /** Whether it is trusted to leave alone those of them that it must not write. */
  isTrusted?(parameters: P): boolean;
  /** Whether all that it writes is the state of generators. */
  onlyDraws?(parameters: P): boolean;
  /** Whether lanes differ even where no argument does, as with random numbers. */
  draws?(parameters: P): boolean;
  /** Whether its result is elements of its argument, and no more than that. */
  readonly isView?: true;
}

/** With every member, in one order, so that V8 reads all operations as one type. */
export function defineOperation<P, R extends Results>(operation: NoInfer<Operation<P, R>>): Operation<P, R> {
  const rules = ['lower', 'gradient', 'batch', 'decompose', 'complex', 'residuals', 'guard'] as const;
  const members = ['name', ...rules, 'writes', 'isTrusted', 'onlyDraws', 'draws', 'isView'] as const;
  return Object.fromEntries(members.map((member) => [member, operation[member]])) as unknown as Operation<P, R>;
}

/** A method, so that an operation may stand for a looser one, as it may by its other members. */
export interface ComplexRule<P, R extends Results> {
  apply(context: Context, args: readonly Argument[], parameters: P, own: Operation<P, R>): R;
}

export interface Residuals<P> {
  readonly parameters: P;
  readonly count: number;
}

/** A call that a tape follows. */
export interface Differentiated {
  readonly sink: Sink;
  /** Of the arguments, and then of the results. */
  readonly kinds: readonly ArgumentKind[];
  /** For each argument, whether its cotangent is needed. */
  readonly wanted: readonly boolean[];
}

export interface Backward {
  /** The places, as in `kinds`, of the views that `pull` needs. The tape holds no others. */
  readonly reads?: readonly number[];
  /** Whether `pull` may write, as a user's rule may. */
  readonly writes?: true;
  /**
   * Gives a share for each wanted argument; the tape sums it over broadcast axes, and casts it. `g` is the first of
   * `cotangents`, those of the results. `values` has the views that `reads` names, and the numbers.
   */
  pull(context: Context, g: View, values: readonly Argument[], cotangents: readonly (View | null)[]): readonly Share[];
}

/** A cotangent that is zero but for a part. The tape collects them, so that many parts make one whole array. */
export interface Patch<Detail = unknown> {
  /** Patches with one key are joined together. */
  readonly key: string;
  /** The part's values, and whatever else `join` needs in memory. */
  readonly views: readonly View[];
  readonly detail: Detail;
  join(context: Context, whole: Form, base: View | null, patches: readonly Patch<Detail>[]): View;
}

/** `null` is zero. */
export type Share = View | Patch | null;

/** A call under `vmap`. */
export interface Lanes<P, R extends Results> {
  /** What lies outside the `vmap`. */
  readonly context: Context;
  readonly size: number;
  /** Whether each lane draws its own random numbers. */
  readonly drawsApart: boolean;
  /** A batched one has the lanes as its first axis. */
  readonly args: readonly Argument[];
  readonly batched: readonly boolean[];
  /** The forms of the arguments, and then of the results, in one lane. */
  readonly forms: readonly Form[];
  /** An argument that broadcasts against lanes of this rank. */
  aligned(place: number, rank: number): Argument;
  /** An argument with a first axis for the lanes, even if they share it. */
  spread(place: number): View;
  /** Marks a result that has no axis for the lanes. A generator's state must stay so, or the lanes would all draw alike. */
  shared(result: View): View;
  /** The first argument, which is written. */
  target(): View;
  /** Applies the same operation. */
  again(parameters: P, args?: readonly Argument[]): R;
}

/** A sink, or a transformation on top of one. */
export interface Context {
  readonly sink: Sink;
  /** Whether an operation may be applied again later, so that its parameters must last. */
  readonly replays: boolean;
  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R;
  /** Whether a gradient may be taken through `x`. */
  follows(x: View): boolean;
}

function needsComplexRule<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[]): boolean {
  return operation.complex !== true && operation.isView !== true && args.some(isComplexView);
}

function byComplexRule<P, R extends Results>(
  context: Context,
  operation: Operation<P, R>,
  args: readonly Argument[],
  parameters: P,
): R {
  const { complex } = operation;
  if (typeof complex === 'function') return complex(context, args, parameters, operation);
  return refuseComplex(nameOf(operation, parameters), args.find(isComplexView)!.dtype);
}

/** What it gives is held by the sink's `pending`. */
export function apply<P, R extends Results>(
  context: Context,
  operation: Operation<P, R>,
  args: readonly Argument[],
  parameters: NoInfer<P>,
): R {
  if (hasMadeComplex && needsComplexRule(operation, args)) return byComplexRule(context, operation, args, parameters);
  return operation.decompose?.(context, args, parameters) ?? context.handle(operation, args, parameters);
}

/** No transformation. */
export class Direct implements Context {
  readonly replays = false;

  constructor(readonly sink: Sink) {}

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R {
    return operation.lower(this.sink, args, parameters);
  }

  follows(): boolean {
    return false;
  }
}

export function nameOf(operation: { readonly name: string }, parameters: unknown): string {
  return (parameters as { readonly name?: string } | null)?.name ?? operation.name;
}

export function listOf(results: Results): readonly View[] {
  return results instanceof View ? [results] : results;
}

/** The batch rule of an operation on one view that leaves leading axes alone. */
export function overLeadingAxes<P, R extends Results>(lanes: Lanes<P, R>, parameters: P): R {
  return lanes.again(parameters);
}

const PASS: Backward = { pull: (_, g) => [g] };

/** The gradient of an operation that only moves or converts its first argument. */
export const passThrough = (): Backward => PASS;

/** All that a lowering needs to know of an argument: a view's form, or a number's JS type. */
export type ArgumentKind = Form | 'number' | 'bigint' | 'boolean';

export function argumentKind(arg: Argument): ArgumentKind {
  if (arg instanceof View) return arg.form;
  if (arg instanceof HostScalar) return arg.isBool ? 'boolean' : 'number';
  return typeof arg === 'number' ? 'number' : typeof arg === 'bigint' ? 'bigint' : 'boolean';
}

export function memoFor(root: MemoNode, args: readonly Argument[]): MemoNode {
  let node = root;
  for (let i = 0; i < args.length; i++) node = node.at(argumentKind(args[i]!));
  return node;
}
