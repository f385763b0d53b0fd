/**
 * Pools over the last axes. An average is linear, and so is a maximum once each window's tap is chosen. Either map has a
 * transpose in which each input collects from its own windows, so gradients need no scatter, and repeat exactly.
 */
import type { NodeId } from '../ir/builder.js';
import { isFloat, isHalf, VALUE_TYPE } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import type { Form } from '../ir/form.js';
import { INTEGER_RANGE } from '../ir/host-value.js';
import type { ConvAxis } from '../ir/kernel.js';
import { floatOf } from '../ir/promote.js';
import { allAxes, sizeOf } from '../ir/shape.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import type { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { padded } from './assemble.js';
import { converted } from './copy.js';
import { imageForm, liesChannelsLast } from './layout.js';
import {
  apply,
  defineOperation,
  memoFor,
  overLeadingAxes,
  type Context,
  type Lanes,
  type Operation,
} from './operation.js';
import {
  affine,
  elementAt,
  forwards,
  gathersSlowly,
  keysOf,
  lowerWindows,
  numberOf,
  onlyIf,
  overhangs,
  overlapOf,
  padStrides,
  reachOf,
  readTap,
  SPELLED_TAPS,
  windowAt,
  type Coordinate,
  type Tap,
} from './windows.js';

export interface PoolAxis extends ConvAxis {
  readonly after: number;
}

export interface Pool {
  readonly name: 'maxPool' | 'avgPool';
  readonly axes: readonly PoolAxis[];
  /** Whether an average counts the padding. */
  readonly includePadding: boolean;
  readonly transposed?: boolean;
  /** How the result lies. By default, as the first argument. */
  readonly channelsLast?: boolean;
}

type Lowering = (sink: Sink, forms: readonly Form[], pool: Pool) => Step;

function lowerBy(lowering: Lowering): (sink: Sink, args: readonly Argument[], pool: Pool) => View {
  return (sink, args, pool) => {
    const { name, axes, includePadding, transposed, channelsLast } = pool;
    const views = args.map((x) => forwards(sink, name, x as View));
    const known = memoFor(
      sink.memo.path(lowering, name, includePadding, transposed, channelsLast).along(keysOf(axes)),
      views,
    );
    return sink.produce(
      known.remember(() =>
        lowering(
          sink,
          views.map(({ form }) => form),
          pool,
        ),
      ),
      views,
    );
  };
}

function resultForm(x: Form, dtype: Form['dtype'], { axes, transposed, channelsLast }: Pool): Form {
  const shape = [...x.shape.slice(0, -axes.length), ...axes.map((axis) => (transposed ? axis.input : axis.output))];
  return imageForm(dtype, shape, channelsLast ?? liesChannelsLast(x));
}

/** An axis that the pool leaves as it is. */
const KEPT: PoolAxis = { input: 1, output: 1, size: 1, stride: 1, dilation: 1, before: 0, after: 0 };
const isKept = ({ input, output, size, stride }: ConvAxis): boolean => size === 1 && stride === 1 && input === output;

/** An argument that has an element for each window, at these windows. */
function readWindow(
  b: StepBuilder,
  argument: number,
  form: Form,
  { axes }: Pool,
  windows: readonly Coordinate[],
): NodeId {
  const lead = form.shape.length - axes.length;
  const moves = (axis: number): boolean => axis >= lead && !isKept(axes[axis - lead]!);
  const coordinates = windows.map((window, i) => [lead + i, window] as const).filter(([axis]) => moves(axis));
  return elementAt(
    b,
    [argument, form],
    form.strides.map((stride, axis) => (moves(axis) ? 0 : stride)),
    coordinates,
  );
}

function readInput(
  b: StepBuilder,
  x: Form,
  axes: readonly PoolAxis[],
  taps: readonly Tap[],
): ReturnType<typeof readTap> {
  const lead = x.shape.length - axes.length;
  return readTap(b, x, x.strides.slice(0, lead), axes, lead, taps);
}

/** The row-major place of a tap in its window. */
function placeOf(b: StepBuilder, axes: readonly PoolAxis[], taps: readonly NodeId[]): NodeId {
  return taps.reduce((place, tap, i) => b.binary('add', b.by('mul', place, axes[i]!.size), tap));
}

/** How many taps count toward the average of the window at `outputs`. */
function countOf(b: StepBuilder, { axes, includePadding }: Pool, outputs: readonly NodeId[]): NodeId {
  const counts = axes.map(({ input, output, size, stride, dilation, before, after }, i) => {
    // The range that counts, from the start of the padding.
    const [low, high] = includePadding ? [0, before + input + after] : [before, before + input];
    const start = b.by('mul', outputs[i]!, stride);
    const tapsBelow = (end: number): NodeId => {
      const span = b.by('max', b.binary('sub', affine(b, end + dilation - 1), start), 0);
      return b.binary('min', dilation === 1 ? span : b.by('div', span, dilation), affine(b, size));
    };
    const upper = (output - 1) * stride + (size - 1) * dilation < high ? affine(b, size) : tapsBelow(high);
    return low === 0 ? upper : b.binary('sub', upper, tapsBelow(low));
  });
  return counts.reduce((all, count) => b.binary('mul', all, count));
}

/** With a second argument, the chosen taps, it takes those. Without, it averages. */
const lowerLinear: Lowering = (sink, forms, pool) => {
  const { name: op, axes, transposed } = pool;
  const [x, chosen] = forms as [Form, Form?];
  const lead = x.shape.length - axes.length;
  const dtype = sink.requireDType(op, floatOf(x.dtype));
  const type = VALUE_TYPE[dtype];
  const base = { op, result: [forms.length, resultForm(x, dtype, pool)], reducer: 'sum' } as const;
  const averaged = (b: StepBuilder, value: NodeId, outputs: readonly NodeId[]): NodeId =>
    b.binary('div', value, b.cast(countOf(b, pool, outputs), type));
  if (transposed) {
    return lowerWindows(sink, {
      ...base,
      window: axes.map(overlapOf),
      term(b, turns) {
        const windows = axes.map((axis, i) => windowAt(b, axis, lead + i, turns[i]!));
        const [value, conditions] = [readWindow(b, 0, x, pool, windows), windows.map(({ inside }) => inside)];
        if (!chosen)
          return onlyIf(
            b,
            conditions,
            averaged(
              b,
              value,
              windows.map(({ at }) => at),
            ),
          );
        const place = placeOf(
          b,
          axes,
          windows.map(({ tap }) => tap),
        );
        return onlyIf(b, [...conditions, b.compare('eq', readWindow(b, 1, chosen, pool, windows), place)], value);
      },
    });
  }
  return lowerWindows(sink, {
    ...base,
    window: axes.map(({ size }) => size),
    term(b, taps) {
      const [value, conditions] = readInput(b, x, axes, taps);
      if (!chosen) return onlyIf(b, conditions, b.cast(value, type));
      const place = placeOf(
        b,
        axes,
        taps.map((tap) => numberOf(b, tap)),
      );
      return onlyIf(
        b,
        [...conditions, b.compare('eq', b.input(1, chosen, padStrides(b, chosen.strides)), place)],
        value,
      );
    },
    finish: (b, total) =>
      chosen
        ? total
        : averaged(
            b,
            total,
            allAxes(axes.length).map((i) => affine(b, 0, [lead + i, 1])),
          ),
  });
};

const leastOf = (dtype: Form['dtype']): number => (isFloat(dtype) ? -Infinity : INTEGER_RANGE[dtype as 'i32'][0]);

const lowerMaximum: Lowering = (sink, forms, pool) => {
  const { name: op, axes } = pool;
  const x = forms[0]!;
  if (x.dtype === 'bool') throw new DTypeError(`${op}: needs numbers, not bool; cast('u8') first`);
  const least = leastOf(x.dtype);
  return lowerWindows(sink, {
    op,
    result: [1, resultForm(x, x.dtype, pool)],
    window: axes.map(({ size }) => size),
    reducer: 'max',
    term(b, taps) {
      const [value, conditions] = readInput(b, x, axes, taps);
      return onlyIf(b, conditions, value, least);
    },
  });
};

/** From `x` and its maxima, each window's tap: as in PyTorch, that of its last NaN, or else of its first maximum. */
const lowerChoice: Lowering = (sink, forms, pool) => {
  const { name: op, axes } = pool;
  const [x, maxima] = forms as [Form, Form];
  const window = axes.map(({ size }) => size);
  return lowerWindows(sink, {
    op,
    result: [2, resultForm(x, 'i32', pool)],
    window,
    reducer: 'max',
    // A NaN ranks as its place, and a maximum as the complement of that.
    term(b, taps) {
      const [value, conditions] = readInput(b, x, axes, taps);
      const place = placeOf(
        b,
        axes,
        taps.map((tap) => numberOf(b, tap)),
      );
      const isMaximum = b.compare('eq', value, b.input(1, maxima, padStrides(b, maxima.strides)));
      const rank = b.select(
        b.compare('ne', value, value),
        place,
        onlyIf(b, [isMaximum], b.unary('not', place), -(2 ** 31)),
      );
      return onlyIf(b, conditions, rank, -(2 ** 31));
    },
    finish: (b, rank) => b.binary('max', rank, b.unary('not', rank)),
  });
};

function overSpreadLanes(lanes: Lanes<Pool, View>, pool: Pool): View {
  return lanes.again(
    { ...pool, channelsLast: false },
    lanes.args.map((_, place) => lanes.spread(place)),
  );
}

/** An average, or with a second argument the chosen taps; or the transpose of either. */
const LINEAR_POOL: Operation<Pool> = defineOperation({
  name: 'avgPool',
  lower: lowerBy(lowerLinear),
  gradient: ({ kinds, wanted }, pool) => ({
    reads: wanted.length > 1 ? [1] : [],
    pull(context, g, values) {
      const back = { ...pool, transposed: !pool.transposed, channelsLast: liesChannelsLast(kinds[0] as Form) };
      return wanted.map((_, place) =>
        place > 0 ? null : apply(context, LINEAR_POOL, [g, ...values.slice(1, wanted.length)], back),
      );
    },
  }),
  batch: overSpreadLanes,
});

const CHOICE: Operation<Pool> = defineOperation({
  name: 'maxPool',
  lower: lowerBy(lowerChoice),
  gradient: null,
  batch: overSpreadLanes,
});

const MAX_POOL: Operation<Pool> = defineOperation({
  name: 'maxPool',
  lower: lowerBy(lowerMaximum),
  gradient: ({ kinds }, pool) => ({
    reads: [0, 1],
    pull(context, g, [x, maxima]) {
      const back = { ...pool, transposed: true, channelsLast: liesChannelsLast(kinds[0] as Form) };
      return [apply(context, LINEAR_POOL, [g, apply(context, CHOICE, [x!, maxima!], pool)], back)];
    },
  }),
  batch: overLeadingAxes,
});

/** The same pool of a padded copy, whose taps need no gathers. `null` where the padding must stay apart, or would be large. */
function overPadded(context: Context, x: View, pool: Pool): View | null {
  const { name, axes, includePadding } = pool;
  const ends = axes.map((axis) =>
    Math.max(0, (axis.output - 1) * axis.stride + reachOf(axis) - axis.before - axis.input),
  );
  const whole = axes.map((axis, i) => ({ ...axis, input: axis.before + axis.input + ends[i]!, before: 0, after: 0 }));
  const isNeutral =
    name === 'maxPool' ? x.dtype !== 'bool' : includePadding && axes.every(({ after }, i) => ends[i]! <= after);
  const area = (sides: readonly PoolAxis[]): number => sizeOf(sides.map(({ input }) => input));
  if (!isNeutral || area(whole) > 2 * area(axes)) return null;
  const widths = [
    ...x.shape.slice(0, -axes.length).map(() => [0, 0]),
    ...axes.map(({ before }, i) => [before, ends[i]]),
  ];
  return pooled(context, padded(context, x, widths, name === 'maxPool' ? leastOf(x.dtype) : 0), {
    ...pool,
    axes: whole,
  });
}

/** Windows that overlap are pooled an axis at a time where that is much less work. */
export function pooled(context: Context, x: View, pool: Pool): View {
  const { name, axes } = pool;
  const operation = name === 'maxPool' ? MAX_POOL : LINEAR_POOL;
  const moving = allAxes(axes.length).filter((i) => !isKept(axes[i]!));
  const isFollowed = name === 'maxPool' && context.follows(x);
  const avoidsGathers = gathersSlowly(context.sink) && !isFollowed && axes.some(overhangs);
  const direct = avoidsGathers ? overPadded(context, x, pool) : null;
  if (direct) return direct;
  const isDear = avoidsGathers || sizeOf(axes.map(({ size }) => size)) > SPELLED_TAPS;
  if (moving.length < 2 || !isDear || axes.every((axis) => axis.output === 1 || overlapOf(axis) === 1))
    return apply(context, operation, [x], pool);
  const rounds = isHalf(x.dtype) && (name === 'avgPool' || isFollowed);
  let current = rounds ? converted(context, name, x, 'f32') : x;
  // The last axis is the dearest to shrink, but the first maximum of a window is found a row at a time.
  for (const along of isFollowed ? moving.reverse() : moving) {
    const alone = current.shape
      .slice(-axes.length)
      .map((input, i) => (i === along ? axes[i]! : { ...KEPT, input, output: input }));
    current = apply(context, operation, [current], { ...pool, axes: alone });
  }
  return rounds ? converted(context, name, current, x.dtype) : current;
}
