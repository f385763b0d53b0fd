import { isInexact } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import type { Block } from '../memory/block.js';
import { cloned } from '../ops/copy.js';
import {
  argumentKind,
  listOf,
  nameOf,
  type ArgumentKind,
  type Backward,
  type Context,
  type Operation,
  type Residuals,
  type Results,
} from '../ops/operation.js';
import type { Argument } from '../steps/sink.js';
import { mayOverlap, sameElements, View } from '../steps/view.js';
import { Variable } from './cotangents.js';
import { Checkpoints, valueOf, type Region, type Saved } from './recompute.js';
import { Transform } from './transform.js';

interface TapeEntry {
  /** `null` for what the tape does not follow. */
  readonly args: readonly (Variable | null)[];
  readonly results: readonly (Variable | null)[];
  readonly backward: Backward;
  /** What `backward` reads. */
  readonly saved: Saved[];
  readonly region: Region | null;
}

function releaseAll(saved: Saved[]): void {
  for (let place = 0; place < saved.length; place++) {
    const value = saved[place];
    if (value instanceof View) value.block.release();
    saved[place] = 0;
  }
}

/** Records what depends on the inputs, by the identity of views, and holds only the memory that the rules will read. */
export class Tape extends Transform {
  readonly #variables: Variable[] = [];
  readonly #entries: TapeEntry[] = [];
  /** By memory, the origins among the first `#sorted` variables. Few functions need them. */
  #origins: Map<Block, Variable[]> | undefined;
  #sorted = 0;
  /** Every list that holds views. */
  readonly #holders: Saved[][] = [];
  /** By memory, the first `#indexed` of those. Only a write needs them. */
  #readers: Map<Block, Set<Saved[]>> | undefined;
  #indexed = 0;
  #checkpoints: Checkpoints | undefined;

  /** Without `watchesMemory`, views are different values even where they overlap. */
  constructor(
    below: Context,
    readonly inputs: readonly View[],
    readonly watchesMemory: boolean = true,
  ) {
    super(below);
    for (const input of inputs) this.#follow(input, true);
  }

  override get replays(): boolean {
    return Boolean(this.#checkpoints?.region) || this.below.replays;
  }

  override follows(x: View): boolean {
    return this.dependsOnInputs(x) || this.below.follows(x);
  }

  dependsOnInputs(x: View): boolean {
    return Variable.of(this, x) !== null;
  }

  /** Gives the function that ends the checkpoint. */
  enterCheckpoint(): () => void {
    const checkpoints = (this.#checkpoints ??= new Checkpoints());
    checkpoints.enter(this.#entries.length);
    return () => checkpoints.leave();
  }

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], given: P): R {
    const { gradient } = operation;
    const writes = operation.writes !== undefined && this.#beforeWrites(operation, args, given);
    if (typeof gradient === 'string')
      for (const arg of args) this.refuseFollowed(nameOf(operation, given), arg, gradient);
    const residuals = operation.residuals ? this.#residuals(operation, args, given) : null;
    const parameters = residuals ? residuals.parameters : given;
    const made = this.below.handle(operation, args, parameters);
    const results = listOf(made);
    if (this.#checkpoints?.region && !writes) {
      const saved = this.#hold(args.map((arg) => this.#save(arg, false)));
      this.#checkpoints.noteResults(
        { operation: operation as Operation<unknown, R>, args: saved, parameters },
        results,
      );
    }
    if (typeof gradient === 'function' && results.some(isDifferentiable))
      this.#record(operation, args, parameters, results);
    return residuals?.count ? (results.slice(0, -residuals.count) as Results as R) : made;
  }

  refuseFollowed(op: string, x: Argument, what: string): void {
    if (this.#find(x, { name: op }) !== null)
      throw new CustosError(
        `${op}: the tape cannot follow ${what}. Call detach() on the value first, or use customGrad`,
      );
  }

  refuseOverwrite(op: string, target: View): void {
    if (this.#overlapsOrigin(target, false)) {
      throw new CustosError(
        `${op}: cannot write to a value that is being differentiated. Use x.with(specs, values), or write after valueAndGrad returns`,
      );
    }
  }

  /** Copies whatever a rule will read of `target`, which is about to be written. */
  preserve(target: View): void {
    this.#checkpoints?.noteWrite(target);
    const readers = (this.#readers ??= new Map<Block, Set<Saved[]>>());
    for (const saved of this.#holders.slice(this.#indexed)) {
      for (const value of saved) {
        const memory = value instanceof View ? value.block.memory : null;
        if (memory) readers.set(memory, (readers.get(memory) ?? new Set<Saved[]>()).add(saved));
      }
    }
    this.#indexed = this.#holders.length;
    const copies = new Map<View, View>();
    const { memory } = target.block;
    for (const saved of readers.get(memory) ?? []) {
      saved.forEach((value, place) => {
        if (!(value instanceof View) || !mayOverlap(value, target)) return;
        if (!copies.has(value)) copies.set(value, cloned(this.below, 'gradient', value));
        (saved[place] = copies.get(value)!).block.hold();
        value.block.release();
      });
      if (!saved.some((value) => value instanceof View && value.block.memory === memory))
        readers.get(memory)!.delete(saved);
    }
  }

  /**
   * The backward pass, which uses the tape up. `context` is `below`, or lies on top of it. Gives each input's cotangent,
   * left pending in the sink, or `null` for zero.
   */
  pull(context: Context, outputs: readonly (View | null)[], seeds: readonly (View | null)[]): (View | null)[] {
    const { sink } = context;
    outputs.forEach((output, place) => {
      if (output && seeds[place]) this.#find(output, { name: 'valueAndGrad' })?.add(context, seeds[place]);
    });
    for (let index = this.#entries.length - 1; index >= 0; index--) {
      const { args, results, backward, saved, region } = this.#entries[index]!;
      const mark = sink.pending.length;
      const cotangents = new Array<View | null>(results.length);
      let isReached = false;
      for (let place = 0; place < results.length; place++) {
        cotangents[place] = results[place]?.total(context) ?? null;
        isReached ||= cotangents[place] !== null;
      }
      if (isReached) {
        region?.restore(this.below);
        const values = region ? saved.map(valueOf) : (saved as Argument[]);
        const inner = backward.writes ? new Preserving(context, this, region) : context;
        const shares = backward.pull(inner, cotangents[0]!, values, cotangents);
        for (let place = 0; place < args.length; place++) if (shares[place]) args[place]?.add(context, shares[place]!);
      }
      for (let place = 0; place < results.length; place++) results[place]?.clear();
      releaseAll(saved);
      region?.leave(index - 1);
      sink.settle(mark);
    }
    const gradients = this.inputs.map((input) => Variable.of(this, input)!.total(context));
    for (const g of gradients) if (g) sink.pending.push(g.block.hold());
    for (const input of this.inputs) Variable.of(this, input)!.clear();
    return gradients;
  }

  release(): void {
    while (this.#holders.length > 0) releaseAll(this.#holders.pop()!);
    while (this.#variables.length > 0) this.#variables.pop()!.end();
    if (this.#checkpoints) for (const { region } of this.#entries) region?.leave(-1);
  }

  #residuals<P>(operation: Operation<P, Results>, args: readonly Argument[], parameters: P): Residuals<P> | null {
    const wanted = args.map((arg) => this.#find(arg, operation, parameters) !== null);
    return wanted.includes(true) ? operation.residuals!(this.below, args, parameters, wanted) : null;
  }

  /** Whether there are any. */
  #beforeWrites<P>(operation: Operation<P, Results>, args: readonly Argument[], parameters: P): boolean {
    const places = operation.writes!(parameters);
    for (const place of places) {
      if (!operation.isTrusted?.(parameters)) this.refuseOverwrite(nameOf(operation, parameters), args[place] as View);
      this.preserve(args[place] as View);
    }
    return places.length > 0;
  }

  // Plain loops over lists of known length: this is most of what a gradient costs the host.
  #record<P>(operation: Operation<P, Results>, given: readonly Argument[], parameters: P, made: readonly View[]): void {
    const count = given.length;
    const args = new Array<Variable | null>(count);
    const wanted = new Array<boolean>(count);
    const kinds = new Array<ArgumentKind>(count + made.length);
    let isFollowed = false;
    for (let place = 0; place < count; place++) {
      const arg = given[place]!;
      args[place] = this.#find(arg, operation, parameters);
      wanted[place] = args[place] !== null;
      isFollowed ||= wanted[place]!;
      kinds[place] = argumentKind(arg);
    }
    if (!isFollowed) return;
    const first = made[0]!;
    const viewed =
      operation.isView && first.block === args[0]!.view.block && !args[0]!.view.form.repeats ? args[0]! : null;
    const same = viewed?.views?.get(first.form);
    if (same && sameElements(same.view, first)) return void (this.#follow(first, false).equal = same);

    const results = new Array<Variable | null>(made.length);
    for (let place = 0; place < made.length; place++) {
      const result = made[place]!;
      let isView = false;
      for (let at = 0; at < count; at++)
        isView ||= (wanted[at]! || place > 0) && (given[at] as View).block === result.block;
      kinds[count + place] = result.form;
      results[place] = isDifferentiable(result) ? this.#follow(result, !isView) : null;
    }
    if (viewed) (viewed.views ??= new Map()).set(first.form, results[0]!);
    const gradient = operation.gradient as Exclude<typeof operation.gradient, string | null>;
    const backward = gradient({ sink: this.sink, kinds, wanted }, parameters);
    const { reads } = backward;
    const saved = reads?.length ? this.#hold(new Array<Saved>(kinds.length)) : NOTHING;
    for (let i = 0; reads !== undefined && i < reads.length; i++) {
      const place = reads[i]!;
      saved[place] = this.#save(place < count ? given[place]! : made[place - count]!, true);
    }
    this.#entries.push({ args, results, backward, saved, region: this.#checkpoints?.region ?? null });
  }

  #save(x: Argument, isRead: boolean): Saved {
    const forgotten = this.#checkpoints?.forget(x, isRead);
    if (!forgotten && x instanceof View) x.block.hold();
    return forgotten ?? x;
  }

  #hold(saved: Saved[]): Saved[] {
    if (saved.length > 0) this.#holders.push(saved);
    return saved;
  }

  #follow(view: View, isOrigin: boolean): Variable {
    const variable = new Variable(this, view);
    this.#variables.push(variable);
    const { memory } = view.block;
    if (isOrigin && this.watchesMemory) variable.originLife = memory.followedLife = memory.life;
    return variable;
  }

  /** What is read is a value of its own if it differs from the origin by a `detach()`, or by the lanes of a `vmap`. */
  #overlapsOrigin(x: View, isRead: boolean): boolean {
    const { memory } = x.block;
    if (memory.followedLife !== memory.life) return false;
    const origins = (this.#origins ??= new Map<Block, Variable[]>());
    for (const variable of this.#variables.slice(this.#sorted)) {
      if (variable.originLife === 0) continue;
      const { memory: own } = variable.view.block;
      const known = origins.get(own);
      // Those of an earlier life are gone.
      if (known?.[0]!.originLife === variable.originLife) known.push(variable);
      else origins.set(own, [variable]);
    }
    this.#sorted = this.#variables.length;
    const isApart = ({ detachment, batch }: View): boolean =>
      isRead && ((x.detachment !== null && x.detachment !== detachment) || x.batch?.owner !== batch?.owner);
    return (origins.get(memory) ?? []).some(
      ({ view, originLife }) => originLife === memory.life && !isApart(view) && mayOverlap(view, x),
    );
  }

  /** Throws where `x` depends on the inputs and the tape did not see how. */
  #find(x: Argument, operation: { readonly name: string }, parameters: unknown = null): Variable | null {
    if (!(x instanceof View)) return null;
    const variable = Variable.of(this, x);
    if (variable !== null || !this.#overlapsOrigin(x, true)) return variable;
    throw new CustosError(
      `${nameOf(operation, parameters)}: this buffer shares memory with a differentiated one, but was not derived from ` +
        'it inside the function, so its gradient would be lost. Make the view inside the function, or call detach() on it',
    );
  }
}

/** Keeps the writes of one rule from what the rules after it will read. */
class Preserving extends Transform {
  constructor(
    below: Context,
    readonly tape: Tape,
    readonly region: Region | null,
  ) {
    super(below);
  }

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R {
    for (const place of operation.writes?.(parameters) ?? []) {
      this.tape.preserve(args[place] as View);
      this.region?.preserve(this.tape.below, args[place] as View);
    }
    return this.below.handle(operation, args, parameters);
  }
}

const NOTHING: Saved[] = [];

function isDifferentiable(x: View): boolean {
  return isInexact(x.dtype);
}

/** For what is done to a view other than by an operation. */
export function refuseFollowed(context: Context, op: string, x: View, what: string): void {
  for (const tape of tapesOf(context)) tape.refuseFollowed(op, x, what);
}

/** The tapes of a context, the innermost first. */
export function tapesOf(context: Context): Tape[] {
  return context instanceof Transform ? [...(context instanceof Tape ? [context] : []), ...tapesOf(context.below)] : [];
}
