/** `customGrad`: a value that has been computed already is given a gradient rule. */
import { isInexact } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { defineOperation, type Context, type Operation, type Results } from '../ops/operation.js';
import { DETACH } from '../ops/views.js';
import type { Argument } from '../steps/sink.js';
import { alias, View } from '../steps/view.js';
import { Batcher } from './batcher.js';
import { conform } from './cotangents.js';
import { Transform } from './transform.js';

/** The operation's arguments are the inputs, the value, and what was saved. Its results are those but the inputs. */
export interface CustomRule {
  readonly inputs: number;
  readonly reads: readonly number[];
  pull(
    context: Context,
    values: readonly View[],
    cotangents: readonly (View | null)[],
    wanted: readonly boolean[],
  ): (View | null)[];
}

export const CUSTOM: Operation<CustomRule, readonly View[]> = defineOperation({
  name: 'customGrad',
  complex: true,
  lower: (_, args, { inputs }) => (args as readonly View[]).slice(inputs).map((x) => alias(x)),
  gradient: ({ wanted }, { reads, pull }) => ({
    reads,
    writes: true,
    pull: (context, _, values, cotangents) => pull(context, values as readonly View[], cotangents, wanted),
  }),
  batch(lanes, rule) {
    const { size, drawsApart } = lanes;
    // A float result has a cotangent in each lane.
    const isShared = lanes.batched.map(
      (isBatched, place) => !isBatched && (place < rule.inputs || !isInexact(lanes.forms[place]!.dtype)),
    );
    const args = isShared.map((shared, place) => (shared ? (lanes.args[place] as View) : lanes.spread(place)));
    isShared.push(...isShared.slice(rule.inputs));
    const forms = args.map(({ form }) => form);
    const pull: CustomRule['pull'] = (context, values, cotangents, wanted) => {
      const batcher = new Batcher(context, size, drawsApart);
      const own = values.map((x, place) => (isShared[place] ? x : batcher.laneOf(x)));
      const shares = rule.pull(
        batcher,
        own,
        cotangents.map((g) => g && batcher.laneOf(g)),
        wanted,
      );
      return shares.map((share, place) => share && conform(context, batcher.spread(share), forms[place]!));
    };
    return lanes
      .again({ ...rule, pull }, args)
      .map((x, place) => (isShared[args.length + place] ? lanes.shared(x) : x));
  },
});

/** For a backward function that is itself differentiated. What it reads of `forward` by closure would count as a constant. */
export class OnlySaved extends Transform {
  constructor(
    below: Context,
    readonly isOfForward: (x: View) => boolean,
  ) {
    super(below);
  }

  handle<P, R extends Results>(operation: Operation<P, R>, args: readonly Argument[], parameters: P): R {
    const isLost = (x: Argument): boolean =>
      x instanceof View && isInexact(x.dtype) && this.isOfForward(x) && !this.below.follows(x);
    if (operation.name !== DETACH.name && args.some(isLost))
      throw new CustosError(
        'customGrad: backward uses a buffer of forward that is not in saved, so a second derivative would miss it. ' +
          'Return it in saved, or call detach() on it if it is a constant',
      );
    return this.below.handle(operation, args, parameters);
  }
}
