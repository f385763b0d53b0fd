import type { Context, Operation, Results } from '../ops/operation.js';
import type { Argument, Sink } from '../steps/sink.js';
import type { View } from '../steps/view.js';

/** Sees each operation before the context below it does. Stacked in any order, transformations nest. */
export abstract class Transform implements Context {
  readonly sink: Sink;

  constructor(readonly below: Context) {
    this.sink = below.sink;
  }

  get replays(): boolean {
    return this.below.replays;
  }

  follows(x: View): boolean {
    return this.below.follows(x);
  }

  abstract handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R;
}

/** An operation as it was applied. */
export interface Call<Arg = Argument> {
  readonly operation: Operation<unknown, Results>;
  readonly args: Arg[];
  readonly parameters: unknown;
}
