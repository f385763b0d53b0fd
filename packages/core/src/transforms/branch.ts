import { isInexact } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { nextLife } from '../memory/block.js';
import { GATE } from '../ops/guard.js';
import { apply, listOf, nameOf, type Context, type Operation, type Results } from '../ops/operation.js';
import type { Argument } from '../steps/sink.js';
import { View } from '../steps/view.js';
import { Transform } from './transform.js';

/** Refuses writes to memory from before it. An `Rng` writes its state. */
export class ReadOnly extends Transform {
  readonly #start = nextLife();

  constructor(
    below: Context,
    readonly why: string,
    readonly mayDraw: (state: View) => boolean = () => false,
  ) {
    super(below);
  }

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R {
    for (const place of operation.writes?.(parameters) ?? []) {
      const target = args[place] as View;
      if (target.block.life > this.#start || operation.isTrusted?.(parameters)) continue;
      if (operation.onlyDraws?.(parameters) && this.mayDraw(target)) continue;
      throw new CustosError(`${nameOf(operation, parameters)}: ${this.why}`);
    }
    return this.below.handle(operation, args, parameters);
  }
}

/**
 * Work that runs even where `taken` is false, and then fails no check and adds exactly zero to every gradient. Its NaNs
 * would pass a mask at its end, as 0 × NaN, so each value is masked where it enters.
 */
export class Branch extends Transform {
  /** What stands for each value inside. */
  readonly #inside = new Map<View, View>();

  constructor(
    below: Context,
    readonly taken: View,
  ) {
    super(below);
  }

  handle<P, R extends Results>(operation: Operation<P, R>, given: readonly Argument[], parameters: P): R {
    const { below, taken } = this;
    // A view of an outside value may outlive the branch, so it too enters only where it is used.
    if (operation.isView && this.#inside.get(given[0] as View) !== given[0])
      return below.handle(operation, given, parameters);
    const written = operation.writes?.(parameters) ?? [];
    const args = given.map((arg, place) => (arg instanceof View && !written.includes(place) ? this.#enter(arg) : arg));
    const results = operation.guard?.(below, args, parameters, taken) ?? below.handle(operation, args, parameters);
    for (const result of listOf(results)) this.#inside.set(result, result);
    return results;
  }

  #enter(x: View): View {
    if (!isInexact(x.dtype) || !this.below.follows(x)) return x;
    return this.#inside.get(x) ?? this.#inside.set(x, apply(this.below, GATE, [x, this.taken], null)).get(x)!;
  }
}
