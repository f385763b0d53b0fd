import { isFloat } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import type { Block } from '../memory/block.js';
import { cloned } from '../ops/copy.js';
import { kindOf, listOf, nameOf, type Backward, type Context, type Operation, type Results } from '../ops/operation.js';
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

/** An input, or a result that was given new memory, for as long as that memory is its own. */
interface Origin {
  readonly view: View;
  readonly life: number;
}

function releaseAll(saved: Saved[]): void {
  while (saved.length > 0) {
    const value = saved.pop();
    if (value instanceof View) value.block.release();
  }
}

/** Records what depends on the inputs, by the identity of views, and holds only the memory that the rules will read. */
export class Tape extends Transform {
  readonly #variables = new Map<View, Variable>();
  readonly #entries: TapeEntry[] = [];
  /** By memory. */
  readonly #origins = new Map<Block, Origin[]>();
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
    for (const input of inputs) {
      this.#variables.set(input, new Variable(input));
      this.#addOrigin(input);
    }
  }

  override get replays(): boolean {
    return Boolean(this.#checkpoints?.region) || this.below.replays;
  }

  override follows(x: View): boolean {
    return this.#variables.has(x) || this.below.follows(x);
  }

  dependsOnInputs(x: View): boolean {
    return this.#variables.has(x);
  }

  /** Gives the function that ends the checkpoint. */
  enterCheckpoint(): () => void {
    const checkpoints = (this.#checkpoints ??= new Checkpoints());
    checkpoints.enter(this.#entries.length);
    return () => checkpoints.leave();
  }

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], given: P): R {
    const written = operation.writes?.(given);
    if (written !== undefined) for (const place of written) this.#beforeWrite(operation, given, args[place] as View);
    const { gradient } = operation;
    if (typeof gradient === 'string')
      for (const arg of args) this.refuseFollowed(nameOf(operation, given), arg, gradient);
    let parameters = given;
    let extra = 0;
    if (operation.residuals && args.some((arg) => this.#variables.has(arg as View))) {
      const wanted = args.map((arg) => this.#variables.has(arg as View));
      ({ parameters, count: extra } = operation.residuals(this.below, args, given, wanted));
    }
    const made = this.below.handle(operation, args, parameters);
    const results = listOf(made);
    if (this.#checkpoints?.region && !written?.length) {
      const saved = this.#hold(args.map((arg) => this.#save(arg, false)));
      this.#checkpoints.noteResults(
        { operation: operation as Operation<unknown, R>, args: saved, parameters },
        results,
      );
    }
    if (typeof gradient === 'function' && results.some(isDifferentiable))
      this.#record(operation, args, parameters, results);
    return extra === 0 ? made : (results.slice(0, -extra) as Results as R);
  }

  refuseFollowed(op: string, x: Argument, what: string): void {
    if (this.#find(op, x) !== null)
      throw new CustosError(
        `${op}: the tape cannot follow ${what}. Call detach() on the value first, or use customGrad`,
      );
  }

  refuseOverwrite(op: string, target: View): void {
    if (this.#originsOf(target).some(({ view }) => mayOverlap(view, target))) {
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
      if (output && seeds[place]) this.#find('valueAndGrad', output)?.add(context, seeds[place]);
    });
    for (let index = this.#entries.length - 1; index >= 0; index--) {
      const { args, results, backward, saved, region } = this.#entries[index]!;
      const mark = sink.pending.length;
      const cotangents = results.map((result) => result && result.total(context));
      if (cotangents.some((g) => g !== null)) {
        region?.restore(this.below);
        const shares = backward.pull(
          context,
          cotangents[0]!,
          region ? saved.map(valueOf) : (saved as Argument[]),
          cotangents,
        );
        for (let place = 0; place < args.length; place++) if (shares[place]) args[place]?.add(context, shares[place]!);
      }
      for (const result of results) result?.clear();
      releaseAll(saved);
      region?.leave(index - 1);
      sink.settle(mark);
    }
    const gradients = this.inputs.map((input) => this.#variables.get(input)!.total(context));
    for (const g of gradients) if (g) sink.pending.push(g.block.hold());
    for (const input of this.inputs) this.#variables.get(input)!.clear();
    return gradients;
  }

  release(): void {
    for (const saved of this.#holders) releaseAll(saved);
    for (const variable of this.#variables.values()) variable.clear();
    if (this.#checkpoints) for (const { region } of this.#entries) region?.leave(-1);
  }

  #beforeWrite<P>(operation: Operation<P, Results>, parameters: P, target: View): void {
    if (!operation.isTrusted?.(parameters)) this.refuseOverwrite(nameOf(operation, parameters), target);
    this.preserve(target);
  }

  #record<P>(operation: Operation<P, Results>, given: readonly Argument[], parameters: P, made: readonly View[]): void {
    const op = nameOf(operation, parameters);
    const args = given.map((arg) => this.#find(op, arg));
    const wanted = args.map((arg) => arg !== null);
    if (!wanted.includes(true)) return;
    const first = made[0]!;
    const viewed =
      operation.isView && first.block === args[0]!.view.block && !args[0]!.view.form.repeats ? args[0]! : null;
    const same = viewed?.views?.get(first.form);
    if (same && sameElements(same.view, first)) return void this.#variables.set(first, same);

    const values = [...given, ...made];
    const gradient = operation.gradient as Exclude<typeof operation.gradient, string | null>;
    const backward = gradient({ sink: this.sink, kinds: values.map(kindOf), wanted }, parameters);
    const saved: Saved[] = [];
    if (backward.reads) for (const place of backward.reads) saved[place] = this.#save(values[place]!, true);
    const results = made.map((result, place) => {
      if (!isDifferentiable(result)) return null;
      const isView = given.some((arg, at) => (wanted[at] || place > 0) && (arg as View).block === result.block);
      if (!isView) this.#addOrigin(result);
      const variable = new Variable(result);
      this.#variables.set(result, variable);
      return variable;
    });
    if (viewed) (viewed.views ??= new Map()).set(first.form, results[0]!);
    this.#entries.push({
      args,
      results,
      backward,
      saved: this.#hold(saved),
      region: this.#checkpoints?.region ?? null,
    });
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

  #originsOf({ block }: View): Origin[] {
    const origins = this.#origins.get(block.memory);
    return origins?.[0]!.life === block.memory.life ? origins : NO_ORIGINS;
  }

  #addOrigin(view: View): void {
    if (!this.watchesMemory) return;
    const { memory } = view.block;
    const origins = this.#originsOf(view);
    const origin = { view, life: memory.life };
    if (origins === NO_ORIGINS) this.#origins.set(memory, [origin]);
    else origins.push(origin);
  }

  /** Throws where `x` depends on the inputs and the tape did not see how. */
  #find(op: string, x: Argument): Variable | null {
    if (!(x instanceof View)) return null;
    const variable = this.#variables.get(x);
    if (variable) return variable;
    for (const { view } of this.#originsOf(x)) {
      if ((x.detachment !== null && x.detachment !== view.detachment) || !mayOverlap(view, x)) continue;
      throw new CustosError(
        `${op}: this buffer shares memory with a differentiated one, but was not derived from it inside the ` +
          'function, so its gradient would be lost. Make the view inside the function, or call detach() on it',
      );
    }
    return null;
  }
}

const NO_ORIGINS: Origin[] = [];

function isDifferentiable(x: View): boolean {
  return isFloat(x.dtype);
}

/** For what is done to a view other than by an operation. */
export function refuseFollowed(context: Context, op: string, x: View, what: string): void {
  for (const tape of tapesOf(context)) tape.refuseFollowed(op, x, what);
}

/** The tapes of a context, the innermost first. */
export function tapesOf(context: Context): Tape[] {
  return context instanceof Transform ? [...(context instanceof Tape ? [context] : []), ...tapesOf(context.below)] : [];
}
