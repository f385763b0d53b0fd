/** `scan`: a loop as one operation, whose rules are loops too. So no transformation of it grows with its length. */
import { VALUE_TYPE } from '../ir/dtype.js';
import { CustosError } from '../ir/errors.js';
import { denseForm, type Form } from '../ir/form.js';
import { allAxes } from '../ir/shape.js';
import { cloned, copy, filled, store } from '../ops/copy.js';
import { flipCuts, slice } from '../ops/cuts.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import {
  apply,
  defineOperation,
  Direct,
  type Backward,
  type Context,
  type Lanes,
  type Operation,
} from '../ops/operation.js';
import { moveAxis } from '../ops/views.js';
import type { Argument, Sink } from '../steps/sink.js';
import { firstRow, sameElements, type View } from '../steps/view.js';
import { Batcher } from './batcher.js';
import { Branch } from './branch.js';
import { Routine } from './routine.js';
import { Tape } from './tape.js';

/** The operation's arguments are the carries, the inputs, and what the body closes over. Its results are the carries and the outputs. */
interface Scanning {
  /** From the carries and a row of each input, to the carries and a row of each output. */
  readonly body: Routine;
  readonly carries: number;
  readonly inputs: number;
  readonly length: number;
  readonly reverse: boolean;
  /** For the tape that records it: the arguments that it follows, and the carries that it follows in some pass. */
  readonly follows?: readonly boolean[];
}

type Body = (context: Routine, carry: readonly View[], rows: readonly View[]) => readonly View[];

function partsOf<T>(args: readonly T[], { carries, inputs }: Scanning): [carry: T[], xs: T[], captured: T[]] {
  return [args.slice(0, carries), args.slice(carries, carries + inputs), args.slice(carries + inputs)];
}

export function traceBody(context: Context, init: readonly View[], xs: readonly View[], body: Body): Routine {
  const forms = [...init.map(({ dtype, shape }) => denseForm(dtype, shape)), ...xs.map((x) => firstRow(x).form)];
  return new Routine(context, forms, (inner, args) => body(inner, args.slice(0, init.length), args.slice(init.length)));
}

export function scanned(
  context: Context,
  init: readonly View[],
  xs: readonly View[],
  { length, reverse }: Pick<Scanning, 'length' | 'reverse'>,
  body: Routine,
): readonly View[] {
  const args = [...init, ...xs, ...body.captured];
  // Nothing else need hold what was closed over.
  for (const { block } of body.captured) context.sink.pending.push(block.hold());
  return apply(context, SCAN, args, { body, carries: init.length, inputs: xs.length, length, reverse });
}

function lower(sink: Sink, args: readonly Argument[], scanning: Scanning): View[] {
  const { body, carries, length, reverse } = scanning;
  const [init, xs, captured] = partsOf(args as readonly View[], scanning);
  const carry = init.map((x) => copy(sink, 'scan', x));
  const ys = body.outputs.slice(carries).map(({ dtype, shape }) => sink.allocate(denseForm(dtype, [length, ...shape])));
  const [sources, targets] = [xs, ys].map((list) => list.map((x) => (reverse ? slice(x, flipCuts(x.shape, [0])) : x)));
  const blocks = new Set(carry.map(({ block }) => block));
  const direct = new Direct(sink);
  if (length > 0) {
    sink.repeat(length, (row) => {
      const outputs = body.run(direct, [...carry, ...sources!.map(row), ...captured]);
      targets!.forEach((y, place) => store(sink, 'scan', row(y), outputs[carries + place]!));
      // One carry may take another's value.
      const next = carry.map((own, place) => {
        const value = outputs[place]!;
        return sameElements(value, own) ? null : blocks.has(value.block) ? copy(sink, 'scan', value) : value;
      });
      next.forEach((value, place) => value && store(sink, 'scan', carry[place]!, value));
    });
  }
  return [...carry, ...ys];
}

/** Widens a property of the arguments to each carry that gets it in some pass. `reaches` tells which outputs have it. */
function throughCarries(
  initial: readonly boolean[],
  { carries }: Scanning,
  reaches: (has: boolean[]) => boolean[],
): boolean[] {
  for (let has = [...initial]; ;) {
    const reached = reaches(has);
    if (reached.every((isReached, place) => place >= carries || has[place] || !isReached)) return has;
    has = has.map((own, place) => own || (place < carries && reached[place]!));
  }
}

/** Runs the body under a tape that follows some of `args`, and then `use`. */
function taped<R>(
  context: Context,
  body: Routine,
  args: readonly View[],
  follows: readonly boolean[],
  use: (tape: Tape, outputs: View[]) => R,
): R {
  const inputs = args.filter((_, place) => follows[place]);
  const tape = new Tape(context, inputs, false);
  try {
    return use(tape, body.run(tape, args));
  } finally {
    tape.release();
  }
}

/** Also outputs what each pass began with: its carries, and the memory that it writes. */
function withHistory(
  context: Context,
  args: readonly Argument[],
  scanning: Scanning,
  wanted: readonly boolean[],
): Scanning {
  const { body } = scanning;
  const [init, xs, captured] = partsOf(args as readonly View[], scanning);
  const memories = new Set(body.written.map((place) => captured[place]!.block.memory));
  if (args.slice(scanning.carries).filter((x) => memories.has((x as View).block.memory)).length > body.written.length) {
    throw new CustosError(
      'scan: under a gradient, the function cannot write to memory that it also reaches through xs or another view. ' +
        'Close over one buffer, and make the views inside the function',
    );
  }
  // What a tape cannot follow is refused here, since the backward pass may never come to the loop.
  const follows = throughCarries(wanted, scanning, (has) => {
    let reached: boolean[] = [];
    traceBody(context, init, xs, (inner, carry, rows) => {
      reached = taped(inner, body, [...carry, ...rows, ...captured], has, (tape, outputs) =>
        outputs.map((output) => tape.dependsOnInputs(output)),
      );
      return [];
    });
    return reached;
  });
  const extended = traceBody(context, init, xs, (inner, carry, rows) => {
    // The operation keeps its arguments, so they are closed over in their order.
    for (const x of captured) inner.capture(x);
    const before = body.written.map((place) => cloned(inner, 'scan', captured[place]!));
    return [...body.run(inner, [...carry, ...rows, ...captured]), ...carry, ...before];
  });
  return { ...scanning, body: extended, follows };
}

/** Each pass is computed again from what it began with, and then differentiated. */
function backward(scanning: Scanning, kinds: readonly Form[], wanted: readonly boolean[]): Backward {
  const { body, carries, inputs, length, reverse, follows = wanted } = scanning;
  const firstHistory = kinds.length - carries - body.written.length;
  const places = allAxes(kinds.length);
  return {
    reads: [...places.slice(carries, wanted.length), ...places.slice(firstHistory)],
    pull(context, _, saved, cotangents) {
      const values = saved as readonly View[];
      const [, xs, captured] = partsOf(
        places.slice(0, wanted.length).map((place) => values[place]!),
        scanning,
      );
      const history = values.slice(firstHistory);

      // What is closed over has a share in every pass, so its cotangent is carried too, in at least `f32`.
      const followed = places.filter((place) => follows[place]);
      const [carried, stacked, summed] = [0, 1, 2].map((part) =>
        partsOf(places, scanning)[part]!.filter((place) => follows[place]),
      ) as [number[], number[], number[]];
      const zeros = (inner: Context, form: Pick<Form, 'dtype' | 'shape'>): View => filled(inner, 'gradient', form, 0);
      const init = [
        ...carried.map((place) => cotangents[place] ?? zeros(context, kinds[place]!)),
        ...summed.map((place) =>
          zeros(context, { dtype: VALUE_TYPE[kinds[place]!.dtype], shape: kinds[place]!.shape }),
        ),
      ];
      const seeded = allAxes(cotangents.length).filter((place) => place >= carries && cotangents[place]);
      const all = [...history, ...xs, ...seeded.map((place) => cotangents[place]!)];
      const reversed = traceBody(context, init, all, (inner, carry, rows) => {
        const args = [...rows.slice(0, carries), ...rows.slice(history.length, history.length + inputs), ...captured];
        body.written.forEach(
          (place, i) => (args[carries + inputs + place] = cloned(inner, 'scan', rows[carries + i]!)),
        );
        const seeds = [...carry.slice(0, carried.length), ...rows.slice(all.length - seeded.length)];
        const found = taped(inner, body, args, follows, (tape, outputs) =>
          tape.pull(
            inner,
            [...carried, ...seeded].map((place) => outputs[place]!),
            seeds,
          ),
        );
        const shareOf = (place: number): View | null => found[followed.indexOf(place)]!;
        const sums = summed.map((place, i) => {
          const [sum, share] = [carry[carried.length + i]!, shareOf(place)];
          return share ? apply(inner, ELEMENTWISE, [sum, share], FORMULAS.add) : sum;
        });
        const [next, rowShares] = [carried, stacked].map((list) =>
          list.map((place) => shareOf(place) ?? zeros(inner, args[place]!)),
        );
        return [...next!, ...sums, ...rowShares!];
      });
      const results = scanned(context, init, all, { length, reverse: !reverse }, reversed);
      const order = [...carried, ...summed, ...stacked];
      return wanted.map((isWanted, place) => (isWanted ? results[order.indexOf(place)]! : null));
    },
  };
}

function batch(lanes: Lanes<Scanning, readonly View[]>, scanning: Scanning): View[] {
  const { context, size, drawsApart } = lanes;
  const { body, carries } = scanning;
  const [, given, captured] = partsOf(lanes.args as readonly View[], scanning);
  const xs = given.map((x, place) => (lanes.batched[carries + place] ? moveAxis(context, x, 0, 1) : x));
  let init: View[] = [];
  let mapped!: Routine;
  let reached: boolean[] = [];
  throughCarries(lanes.batched, scanning, (batched) => {
    init = allAxes(carries).map((place) => (batched[place] ? lanes.spread(place) : (lanes.args[place] as View)));
    mapped = traceBody(context, init, xs, (inner, carry, rows) => {
      const batcher = new Batcher(inner, size, drawsApart);
      const outputs = body.run(
        batcher,
        [...carry, ...rows, ...captured].map((x, place) => (batched[place] ? batcher.laneOf(x) : x)),
      );
      reached = outputs.map((output, place) => batcher.isBatched(output) || (place < carries && batched[place]!));
      return outputs.map((output, place) => (reached[place] ? batcher.spread(output) : output));
    });
    return reached;
  });
  return scanned(context, init, xs, scanning, mapped).map((result, place) => {
    if (!reached[place]) return lanes.shared(result);
    return place < carries ? result : moveAxis(context, result, 1, 0);
  });
}

const SCAN: Operation<Scanning, readonly View[]> = defineOperation({
  name: 'scan',
  complex: true,
  lower,
  residuals: (context, args, scanning, wanted) => ({
    parameters: withHistory(context, args, scanning, wanted),
    count: scanning.carries + scanning.body.written.length,
  }),
  gradient: ({ kinds, wanted }, scanning) => backward(scanning, kinds as readonly Form[], wanted),
  batch,
  guard(context, args, scanning, taken) {
    if (!scanning.body.hasChecks) return apply(context, SCAN, args, scanning);
    const [init, xs, captured] = partsOf(args as readonly View[], scanning);
    const body = traceBody(context, init, xs, (inner, carry, rows) =>
      scanning.body.run(new Branch(inner, taken), [...carry, ...rows, ...captured]),
    );
    return scanned(context, init, xs, scanning, body);
  },
  writes: ({ body, carries, inputs }) => body.written.map((place) => carries + inputs + place),
  onlyDraws: ({ body }) => body.onlyDraws,
  draws: ({ body }) => body.draws,
});
