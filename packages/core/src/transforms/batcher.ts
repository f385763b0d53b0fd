import { CustosError } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import { withRank } from '../ir/shape.js';
import { apply, listOf, nameOf, type Context, type Operation, type Results } from '../ops/operation.js';
import { BROADCAST, reshaped } from '../ops/views.js';
import type { Argument } from '../steps/sink.js';
import { firstRow, View } from '../steps/view.js';
import { Sketch } from './sketch.js';
import { Transform } from './transform.js';

function refuseShared(op: string): never {
  throw new CustosError(
    `${op}: under vmap, a lane's values cannot be written to a buffer that all the lanes share. Build the result with ` +
      'x.with(specs, values) or scatterAdd, and return it',
  );
}

/** `vmap`: it takes operations on one lane, and applies each to all the lanes at once. */
export class Batcher extends Transform {
  ended = false;

  constructor(
    below: Context,
    readonly size: number,
    readonly drawsApart: boolean,
  ) {
    super(below);
  }

  /** One lane of a view whose first axis is the lanes. */
  laneOf(whole: View): View {
    const { form, block, offset, dynamic, detachment } = firstRow(whole);
    return new View(form, block, offset, dynamic, detachment, { owner: this, whole });
  }

  isBatched(x: Argument): x is View & { readonly batch: object } {
    return x instanceof View && x.batch?.owner === this;
  }

  /** `x` as the context below knows it. */
  unwrap<A extends Argument>(x: A): A | View {
    return this.isBatched(x) ? x.batch.whole : x;
  }

  /** With a first axis for the lanes, even if they share it. */
  spread(x: View): View {
    return x.batch?.owner === this ? x.batch.whole : apply(this.below, BROADCAST, [x], [this.size, ...x.shape]);
  }

  override follows(x: View): boolean {
    return this.below.follows(this.unwrap(x));
  }

  handle<P, R extends Results>(operation: Operation<P, R>, given: readonly Argument[], parameters: P): R {
    const { below, size, drawsApart } = this;
    const batched = given.map((arg) => this.isBatched(arg));
    if (!batched.includes(true) && !(drawsApart && operation.draws?.(parameters)))
      return below.handle(operation, given, parameters);
    const results = this.#formsOf(operation, given, parameters);
    const forms = [...given.map((arg) => (arg instanceof View ? arg.form : denseForm('bool', []))), ...results];
    const args = given.map((arg) => this.unwrap(arg));
    const shared: View[] = [];
    const made = operation.batch(
      {
        ...{ context: below, size, drawsApart, args, batched, forms },
        aligned: (place, rank) =>
          batched[place]
            ? reshaped(below, args[place] as View, [size, ...withRank(forms[place]!.shape, rank)])
            : args[place]!,
        spread: (place) => this.spread(given[place] as View),
        shared: (result) => (shared.push(result), result),
        target: () => (batched[0] ? (args[0] as View) : refuseShared(nameOf(operation, parameters))),
        again: (others, operands = args) => apply(below, operation, operands, others),
      },
      parameters,
    );
    const lanes = listOf(made).map((whole, place) =>
      shared.includes(whole) ? whole : this.laneOf(reshaped(below, whole, [size, ...results[place]!.shape])),
    );
    return (made instanceof View ? lanes[0] : lanes) as R;
  }

  /** Also checks the arguments, so that an error speaks of one lane. */
  #formsOf<P>(operation: Operation<P, Results>, args: readonly Argument[], parameters: P): Form[] {
    const sketch = Sketch.beside(this.sink);
    const mark = sketch.pending.length;
    try {
      return listOf(operation.lower(sketch, args, parameters)).map(({ form }) => form);
    } finally {
      sketch.settle(mark);
    }
  }
}
