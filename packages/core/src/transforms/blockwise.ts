/** Work on a few rows at a time. Its gradient is such work too, so no derivative keeps more than one block's temporaries. */
import { VALUE_TYPE } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import { full, store, type ArrayType } from '../ops/copy.js';
import { cutsAlong, slice } from '../ops/cuts.js';
import { evaluate } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { apply, defineOperation, Direct, type Context, type Operation } from '../ops/operation.js';
import { RESHAPE } from '../ops/views.js';
import type { Argument, Sink } from '../steps/sink.js';
import { restride, View } from '../steps/view.js';
import { Batcher } from './batcher.js';
import { Tape } from './tape.js';

/** `null` is zero. */
export type Body = (context: Context, args: readonly Argument[]) => readonly (View | null)[];

/** The cotangent of each wanted argument of `body`, and `null` for the others. */
export function pulledThrough(
  context: Context,
  body: Body,
  given: readonly Argument[],
  wanted: readonly boolean[],
  seeds: readonly (View | null)[],
): (View | null)[] {
  // A tape tells values apart by their views, and one view may be several arguments.
  const args = given.map((x, place) => (wanted[place] ? apply(context, RESHAPE, [x], (x as View).shape) : x));
  const tape = new Tape(context, args.filter((_, place) => wanted[place]) as View[], false);
  try {
    const found = tape.pull(context, body(tape, args), seeds);
    return wanted.map((isWanted) => (isWanted ? found.shift()! : null));
  } finally {
    tape.release();
  }
}

/** Rows run along the last axis but one. */
interface Blocking {
  readonly name: string;
  readonly body: Body;
  readonly rows: number;
  readonly blockRows: number;
  /** For each argument, whether a block gets only its own rows of it. */
  readonly cut: readonly boolean[];
  /** A result that is not cut is the sum over the blocks. */
  readonly results: readonly (ArrayType & { readonly cut: boolean })[];
}

function lower(sink: Sink, args: readonly Argument[], blocking: Blocking): View[] {
  const { name, body, rows, blockRows, cut, results } = blocking;
  const made = results.map(({ dtype, shape, cut: isCut }) =>
    isCut ? sink.allocate(denseForm(dtype, shape)) : full(sink, name, dtype, shape, 0),
  );
  const runBlock = (part: (x: View) => View): void => {
    const parts = args.map((x, place) => (cut[place] ? part(x as View) : x));
    body(new Direct(sink), parts).forEach((value, place) => {
      const result = made[place]!;
      if (results[place]!.cut) store(sink, name, part(result), value ?? 0);
      else if (value) store(sink, name, result, evaluate(sink, [result, value], FORMULAS.add));
    });
  };
  const [count, left] = [Math.floor(rows / blockRows), rows % blockRows];
  const stacked = (x: View): View =>
    restride(x, [count, ...x.shape.with(-2, blockRows)], [blockRows * x.form.strides.at(-2)!, ...x.form.strides]);
  sink.repeat(count, (row) => runBlock((x) => row(stacked(x))));
  if (left > 0) runBlock((x) => slice(x, cutsAlong(x.shape, x.shape.length - 2, rows - left, left)));
  return made;
}

const BLOCKWISE: Operation<Blocking, readonly View[]> = defineOperation({
  name: 'blocks',
  lower,

  gradient: ({ kinds, wanted }, blocking) => ({
    reads: wanted.map((_, place) => place),
    pull(context, _, values, cotangents) {
      const count = wanted.length;
      const places = wanted.flatMap((isWanted, place) => (isWanted ? [place] : []));
      const found = apply(context, BLOCKWISE, [...values.slice(0, count), ...cotangents.map((g) => g ?? false)], {
        ...blocking,
        cut: [...blocking.cut, ...blocking.results.map(({ cut }, place) => cut && cotangents[place] !== null)],
        results: places.map((place) => {
          const [{ dtype, shape }, cut] = [kinds[place] as Form, blocking.cut[place]!];
          return { dtype: cut ? dtype : VALUE_TYPE[dtype], shape, cut };
        }),
        body(inner, args) {
          const seeds = args.slice(count).map((g) => (g instanceof View ? g : null));
          const shares = pulledThrough(inner, blocking.body, args.slice(0, count), wanted, seeds);
          return places.map((place) => shares[place]!);
        },
      });
      return wanted.map((_, place) => found[places.indexOf(place)] ?? null);
    },
  }),

  batch: ({ again, batched, size }, blocking) =>
    again({
      ...blocking,
      results: blocking.results.map((result) => ({ ...result, shape: [size, ...result.shape] })),
      body(context, args) {
        const batcher = new Batcher(context, size, false);
        const lanes = args.map((x, place) => (batched[place] ? batcher.laneOf(x as View) : x));
        return blocking.body(batcher, lanes).map((value) => value && batcher.spread(value));
      },
    }),
});

/** What `body` gives for all the rows. It must not write, draw or check. */
export function inBlocks(context: Context, args: readonly Argument[], blocking: Blocking): readonly (View | null)[] {
  return blocking.rows <= blocking.blockRows ? blocking.body(context, args) : apply(context, BLOCKWISE, args, blocking);
}
