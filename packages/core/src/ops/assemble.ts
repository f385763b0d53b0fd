/** Slices, and the copies that are put together from them. Each is the other's gradient. */
import type { DType } from '../ir/dtype.js';
import { ShapeError, showValue } from '../ir/errors.js';
import { broadcastStrides, denseForm, type Form } from '../ir/form.js';
import { promote } from '../ir/promote.js';
import { checkAxis, checkShape, sameNumbers, showShape, sizeOf, type Shape } from '../ir/shape.js';
import type { HostNumber } from '../steps/host-scalar.js';
import { partView } from '../steps/parts.js';
import type { Argument, Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { convert } from './convert.js';
import { checkNotNarrowed, cloned, store, trimmedTo } from './copy.js';
import { cutsAlong, slice, wholeCuts, type Cut } from './cuts.js';
import { formAfter } from './layout.js';
import { apply, argumentKind, defineOperation, type Context, type Operation, type Patch } from './operation.js';
import { SMALL_KERNEL } from './rows.js';
import { reshaped } from './views.js';

type Cuts = readonly Cut[];

interface Assembly {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: Shape;
  /** Where each argument goes. It is broadcast there. */
  readonly cuts: readonly Cuts[];
  /** Set where the first argument fills the whole, and says what the others do to it. Else they tile the whole. */
  readonly onto?: 'replace' | 'add';
}

export function addInto(sink: Sink, name: string, target: View, source: View): void {
  const { form } = target;
  if (form.isComplex)
    return ([0, 1] as const).forEach((part) => addInto(sink, name, partView(target, part), partView(source, part)));
  const step = sink.memo.path('addInto', form, source.form).remember(() => {
    const b = new StepBuilder(name, form.shape);
    return b.store(b.narrow(b.binary('add', b.input(0, form), b.input(1, source.form)), form.dtype), 0, form);
  });
  sink.run(step, [target, source]);
}

/** The axis along which two parts are the halves of a small array, in whose memory they take turns. */
function halvedAxis({ shape, cuts, onto }: Assembly): number {
  if (onto || cuts.length !== 2 || sizeOf(shape) === 0 || sizeOf(shape) > SMALL_KERNEL) return -1;
  const axis = cuts[1]!.findIndex(({ start }, each) => start === shape[each]! / 2);
  return axis > 0 && sizeOf(shape.slice(0, axis)) > 1 ? axis : -1;
}

/** Stores that take turns cannot share a kernel. A choice between the parts is one map, which fuses on both sides. */
function chosenHalves(sink: Sink, parts: readonly View[], { name, dtype, shape, cuts }: Assembly, axis: number): View {
  const isStacked = cuts[1]![axis]!.length === null;
  const [step, result] = sink.memo
    .path(chosenHalves, name, denseForm(dtype, shape), axis, isStacked, parts[0]!.form, parts[1]!.form)
    .remember(() => {
      const half = isStacked ? shape.toSpliced(axis, 1) : shape.with(axis, shape[axis]! / 2);
      const b = new StepBuilder(name, half.toSpliced(axis, 0, 2));
      const [first, second] = parts.map(({ form }, place) =>
        convert(b, b.input(place, form, broadcastStrides(name, form, half).toSpliced(axis, 0, 0)), form.dtype, dtype),
      );
      const value = b.select(b.cast(b.coordinate(axis), 'bool'), second!, first!);
      return [b.store(value, 2, denseForm(dtype, b.shape)), denseForm(dtype, shape)] as const;
    });
  return new View(result, sink.produce(step, parts).block);
}

const ASSEMBLE: Operation<Assembly> = defineOperation({
  name: 'concat',
  complex: true,
  lower(sink, parts, assembly) {
    const { name, dtype, shape, cuts, onto } = assembly;
    const form = formAfter(sink.requireAnyDType(name, dtype), checkShape(name, shape), parts.map(argumentKind));
    const axis = sink.fuses && form.contiguous && !form.isComplex ? halvedAxis(assembly) : -1;
    if (axis >= 0) return chosenHalves(sink, parts as View[], assembly, axis);
    const result = sink.allocate(form);
    for (let place = 0; place < parts.length; place++) {
      const target = slice(result, cuts[place]!);
      if (onto === 'add' && place > 0) addInto(sink, name, target, parts[place] as View);
      else store(sink, name, target, trimmedTo(parts[place]!, target.shape.length));
    }
    return result;
  },

  gradient: ({ wanted }, assembly) => ({
    pull: (context, g) =>
      wanted.map((isWanted, place) => {
        if (!isWanted) return null;
        if (place > 0 || assembly.onto !== 'replace') return apply(context, SLICE, [g], assembly.cuts[place]!);
        const uncovered = wanted.map((_, other) => (other === 0 ? g : 0));
        return apply(context, ASSEMBLE, uncovered, assembly);
      }),
  }),

  batch(lanes, { shape, cuts, ...rest }) {
    const all = wholeCuts([lanes.size]);
    const parts = cuts.map((own, place) => lanes.aligned(place, own.filter(({ length }) => length !== null).length));
    return lanes.again({ ...rest, shape: [lanes.size, ...shape], cuts: cuts.map((own) => [...all, ...own]) }, parts);
  },
});

/** Whether the parts are those of a `split`: they differ along one axis, where each begins as another ends. */
function tilesWhole(shape: Shape, cuts: readonly Cuts[]): boolean {
  const isWhole = ({ start, step, length }: Cut, axis: number): boolean =>
    start === 0 && step === 1 && (length ?? 1) === shape[axis];
  const axis = cuts[0]!.findIndex((cut, each) => !isWhole(cut, each));
  const isRun = (cut: Cut, each: number): boolean =>
    each === axis ? typeof cut.start === 'number' && cut.step === 1 : isWhole(cut, each);
  if (axis < 0 || !cuts.every((own) => own.every(isRun))) return false;
  const runs = cuts.map((own) => own[axis]!).sort((a, b) => (a.start as number) - (b.start as number));
  return runs.reduce((end, { start, length }) => (start === end ? end + (length ?? 1) : NaN), 0) === shape[axis];
}

function joinSlices(context: Context, form: Form, base: View | null, patches: readonly Patch<Cuts>[]): View {
  const { dtype, shape, size } = form;
  const whole = { name: 'gradient of slice', dtype, shape };
  const parts = patches.map(({ views }) => views[0]!);
  const cuts = patches.map(({ detail }) => detail);
  const alone = base === null && parts.length === 1;
  if (alone ? parts[0]!.form.size === size : base === null && tilesWhole(shape, cuts))
    return apply(context, ASSEMBLE, parts, { ...whole, cuts });
  const onto = alone ? 'replace' : 'add';
  return apply(context, ASSEMBLE, [base ?? 0, ...parts], { ...whole, cuts: [wholeCuts(shape), ...cuts], onto });
}

export const SLICE: Operation<Cuts> = defineOperation({
  name: 'slice',
  isView: true,
  lower: (_, [x], cuts) => slice(x as View, cuts),
  gradient: (_, cuts) => ({ pull: (_, g) => [{ key: 'slice', views: [g], detail: cuts, join: joinSlices } as Patch] }),
  batch: (lanes, cuts) => lanes.again([...wholeCuts([lanes.size]), ...cuts]),
});

function promotedDType(parts: readonly View[]): DType {
  return parts.reduce((common, part) => promote(common, part.dtype), parts[0]!.dtype);
}

export function concatenated(context: Context, name: string, parts: readonly View[], axis: number): View {
  const first = parts[0]!.shape;
  let end = 0;
  const cuts = parts.map(({ shape }) => {
    if (shape.length !== first.length || shape.some((length, other) => other !== axis && length !== first[other])) {
      throw new ShapeError(
        `${name}: shapes may differ only along axis ${axis}: ${showShape(first)} and ${showShape(shape)}`,
      );
    }
    end += shape[axis]!;
    return cutsAlong(first, axis, end - shape[axis]!, shape[axis]!);
  });
  return apply(context, ASSEMBLE, parts, { name, dtype: promotedDType(parts), shape: first.with(axis, end), cuts });
}

export function stacked(context: Context, parts: readonly View[], axis: number): View {
  const first = parts[0]!.shape;
  const odd = parts.find((part) => !sameNumbers(part.shape, first));
  if (odd) throw new ShapeError(`stack: shapes differ: ${showShape(first)} and ${showShape(odd.shape)}`);
  const shape = first.toSpliced(axis, 0, parts.length);
  const cuts = parts.map((_, place) => cutsAlong(shape, axis, place, null));
  return apply(context, ASSEMBLE, parts, { name: 'stack', dtype: promotedDType(parts), shape, cuts });
}

export function replaced(context: Context, x: View, cuts: Cuts, values: Argument): View {
  const { dtype, shape } = x;
  checkNotNarrowed('with', dtype, values);
  const places = [wholeCuts(shape), cuts];
  return apply(context, ASSEMBLE, [x, values], { name: 'with', dtype, shape, cuts: places, onto: 'replace' });
}

/** A copy of `widths`, broadcast to a pair for each axis as NumPy does. */
export function paddingFor(shape: Shape, widths: unknown): [before: number, after: number][] {
  const refuse = (): never => {
    throw new ShapeError(
      `pad: needs a [before, after] of whole numbers, 0 or more, for each axis of ${showShape(shape)} or for all, not ${showValue(widths)}`,
    );
  };
  const spread = (given: unknown, length: number): unknown[] => {
    if (!Array.isArray(given)) return new Array<unknown>(length).fill(given);
    if (given.length === length) return [...(given as unknown[])];
    return given.length === 1 ? new Array<unknown>(length).fill(given[0]) : refuse();
  };
  const isWidth = (width: unknown): width is number => Number.isInteger(width) && (width as number) >= 0;
  const nested = Array.isArray(widths) && (widths.length === 0 || Array.isArray(widths[0]));
  return spread(nested ? widths : [widths], shape.length).map((pair) => {
    const [before, after] = spread(pair, 2);
    return isWidth(before) && isWidth(after) ? [before, after] : refuse();
  });
}

export function padded(context: Context, x: View, widths: unknown, value: HostNumber): View {
  const padding = paddingFor(x.shape, widths);
  const shape = padding.map(([before, after], axis) => before + x.shape[axis]! + after);
  const cuts = [wholeCuts(shape), padding.map(([start], axis) => ({ start, step: 1, length: x.shape[axis]! }))];
  return apply(context, ASSEMBLE, [value, x], { name: 'pad', dtype: x.dtype, shape, cuts, onto: 'replace' });
}

export function shiftsByAxis(
  shape: Shape,
  shift: number | readonly number[],
  axis: number | readonly number[] | null | undefined,
): number[] | number {
  const shifts = [shift].flat();
  const axes = [axis ?? 0].flat();
  if (!shifts.every(Number.isInteger) || (shifts.length !== axes.length && shifts.length !== 1 && axes.length !== 1)) {
    throw new ShapeError(
      `roll: needs a whole shift for each axis, not ${showShape(shifts)} for axes ${showShape(axes)}`,
    );
  }
  if (axis === undefined || axis === null) return shifts.reduce((total, each) => total + each, 0);
  const totals = shape.map(() => 0);
  for (let i = 0; i < Math.max(shifts.length, axes.length); i++) {
    totals[checkAxis('roll', axes[i] ?? axes[0], shape)]! += shifts[i] ?? shifts[0]!;
  }
  return totals;
}

/** `shifts` has one entry for each axis, or is one number for the flattened buffer. */
export function rolled(context: Context, x: View, shifts: readonly number[] | number): View {
  if (typeof shifts === 'number')
    return reshaped(context, rolled(context, reshaped(context, x, [x.form.size]), [shifts]), x.shape);
  const result = x.shape.reduce((current, length, axis) => {
    const moved = length > 0 ? ((shifts[axis]! % length) + length) % length : 0;
    if (moved === 0) return current;
    const part = (start: number, count: number): View =>
      apply(context, SLICE, [current], cutsAlong(x.shape, axis, start, count));
    return concatenated(context, 'roll', [part(length - moved, moved), part(0, length - moved)], axis);
  }, x);
  return result === x ? cloned(context, 'roll', x) : result;
}
