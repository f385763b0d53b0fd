/** The nodes that read through sliding windows, for convolutions, pools and resizing. */
import type { NodeId } from '../ir/builder.js';
import type { Form } from '../ir/form.js';
import type { ConvAxis } from '../ir/kernel.js';
import { MAX_I32 } from '../ir/kinds/rules.js';
import { allAxes, contiguousStrides, gcd, sizeOf, type Shape } from '../ir/shape.js';
import type { Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { copy } from './copy.js';
import { fitsOneKernel } from './elementwise.js';

/** Up to this many, a window's taps are spelled out in a map, which is several times faster than so short a reduction. */
export const SPELLED_TAPS = 16;

/** A place along one axis of a window: `first`, plus the kernel's coordinate on `axis` unless that is -1. */
export interface Tap {
  readonly first: number;
  readonly axis: number;
}

export interface WindowProgram {
  readonly op: string;
  /** The argument that is written. */
  readonly result: readonly [argument: number, form: Form];
  readonly window: Shape;
  readonly reducer: 'sum' | 'max';
  /** The kernel's first axes are the result's. */
  term(b: StepBuilder, taps: readonly Tap[]): NodeId;
  finish?(b: StepBuilder, total: NodeId): NodeId;
}

/** One kernel that combines a window of terms for each element of the result. */
export function lowerWindows(sink: Sink, program: WindowProgram): Step {
  const { op, window, reducer } = program;
  const [argument, result] = program.result;
  const store = (b: StepBuilder, total: NodeId): Step => {
    const value = b.narrow(program.finish?.(b, total) ?? total, result.dtype);
    return b.store(value, argument, result, padStrides(b, result.strides));
  };
  if (sizeOf(window) <= SPELLED_TAPS) {
    const b = new StepBuilder(op, result.shape);
    const steps = contiguousStrides(window);
    const terms = allAxes(sizeOf(window)).map((place) =>
      program.term(
        b,
        window.map((size, axis) => ({ first: Math.floor(place / steps[axis]!) % size, axis: -1 })),
      ),
    );
    const step = store(
      b,
      terms.reduce((total, term) => b.binary(reducer === 'sum' ? 'add' : 'max', total, term)),
    );
    if (terms.length === 1 || fitsOneKernel(sink, step)) return step;
  }
  const axes = window.map((_, axis) => result.shape.length + axis);
  const b = new StepBuilder(op, [...result.shape, ...window], axes);
  return store(
    b,
    b.reduce(
      reducer,
      program.term(
        b,
        axes.map((axis) => ({ first: 0, axis })),
      ),
    ),
  );
}

/** With 0 for the kernel's other axes. */
export function padStrides(b: StepBuilder, strides: readonly number[]): number[] {
  return b.shape.map((_, axis) => strides[axis] ?? 0);
}

/** From the first tap to the last. */
export const reachOf = ({ size, dilation }: Pick<ConvAxis, 'size' | 'dilation'>): number => (size - 1) * dilation + 1;

export const keysOf = (axes: readonly object[]): number[] => axes.flatMap((axis) => Object.values(axis) as number[]);

/** `x`, or a copy where it runs backwards. */
export function forwards(sink: Sink, op: string, x: View): View {
  return x.form.span.first < 0 ? copy(sink, op, x) : x;
}

/** `start`, and multiples of the coordinates on some axes. */
export function affine(b: StepBuilder, start: number, ...terms: [axis: number, factor: number][]): NodeId {
  const strides = b.shape.map((_, axis) => terms.find(([own]) => own === axis)?.[1] ?? 0);
  return b.position('i32', strides, start + 0);
}

export function numberOf(b: StepBuilder, { first, axis }: Tap): NodeId {
  return axis < 0 ? b.constant('i32', first) : affine(b, first, [axis, 1]);
}

/** `value` where all the conditions hold. */
export function onlyIf(b: StepBuilder, conditions: readonly (NodeId | null)[], value: NodeId, otherwise = 0): NodeId {
  const given = conditions.filter((condition) => condition !== null);
  if (given.length === 0) return value;
  return b.select(
    given.reduce((all, next) => b.binary('and', all, next)),
    value,
    b.like(value, otherwise),
  );
}

/** Whether `0 ≤ at < length`. */
export function isWithin(b: StepBuilder, at: NodeId, length: number): NodeId {
  return b.compare('lt', b.bitcast(at, 'u32'), b.position('u32', padStrides(b, []), length));
}

/** An `i32` coordinate along one axis of an array. */
export interface Coordinate {
  readonly at: NodeId;
  /** Whether it lies within the axis, or `null` if it always does. */
  readonly inside: NodeId | null;
  /** What it stays below, where `strides` move along the axis too. */
  readonly end?: number;
}

/**
 * An argument's element at `coordinates` along some of its axes, and where `strides` lead along the others. It is any element
 * where a coordinate is not inside. The argument must not run backwards.
 */
export function elementAt(
  b: StepBuilder,
  [argument, form]: readonly [number, Form],
  strides: readonly number[],
  coordinates: readonly (readonly [axis: number, coordinate: Coordinate])[],
): NodeId {
  const moving = coordinates.filter(([axis, { end }]) => form.strides[axis] !== 0 && end !== 1);
  if (moving.length === 0) return b.input(argument, form, padStrides(b, strides));
  // An index that counts whole pixels lets a backend load their channels as vectors.
  const unit = moving.reduce((common, [axis]) => gcd(common, form.strides[axis]!), 0);
  const extent = moving.reduce(
    (sum, [axis, { end = form.shape[axis]! }]) => sum + ((end - 1) * form.strides[axis]!) / unit,
    1,
  );
  const type = extent > MAX_I32 ? 'i64' : 'i32';
  const terms = moving.map(([axis, { at, inside }]) => {
    const [safe, step] = [b.cast(onlyIf(b, [inside], at), type), form.strides[axis]! / unit];
    return step === 1 ? safe : b.binary('mul', safe, b.position(type, padStrides(b, []), step));
  });
  const args = [terms.reduce((sum, term) => b.binary('add', sum, term))];
  const index = b.add({ op: 'checkIndex', type, args, extent, fault: 'index' });
  return b.gather(argument, form, padStrides(b, strides), index, unit);
}

/** Whether the windows begin anywhere but at the first input, or go past the last. */
export function overhangs(axis: ConvAxis): boolean {
  return axis.before !== 0 || (axis.output - 1) * axis.stride + reachOf(axis) > axis.input;
}

/** Whether the backend gathers an element at a time, many times slower than it copies a row. */
export const gathersSlowly = (sink: Sink): boolean => sink.backend.info.engine !== undefined;

/**
 * The first argument at one tap of a window, and the conditions that it is no padding. The windows lie along its last axes,
 * and are numbered by the kernel's axes from `firstOutput` on. `strides` are for its other axes.
 */
export function readTap(
  b: StepBuilder,
  x: Form,
  strides: readonly number[],
  axes: readonly ConvAxis[],
  firstOutput: number,
  taps: readonly Tap[],
): [value: NodeId, conditions: (NodeId | null)[]] {
  const steps = padStrides(b, strides);
  const coordinates = axes.flatMap((axis, i): [number, Coordinate][] => {
    const { input, output, stride, dilation, before } = axis;
    const [own, tap] = [x.shape.length - axes.length + i, taps[i]!];
    const first = tap.first * dilation - before;
    if (overhangs(axis)) {
      const at = affine(b, first, [firstOutput + i, stride], [tap.axis, dilation]);
      const staysInside = tap.axis < 0 && first >= 0 && first + (output - 1) * stride < input;
      return [[own, { at, inside: staysInside ? null : isWithin(b, at, input) }]];
    }
    // Strides do what they can, since backends see through them.
    steps[firstOutput + i] = output > 1 ? stride * x.strides[own]! : 0;
    if (tap.axis < 0) return [[own, { at: b.constant('i32', first), inside: null, end: reachOf(axis) }]];
    steps[tap.axis] = axis.size > 1 ? dilation * x.strides[own]! : 0;
    return [];
  });
  return [elementAt(b, [0, x], steps, coordinates), coordinates.map(([, { inside }]) => inside)];
}

/** The most windows that may hold one input. */
export function overlapOf(axis: ConvAxis): number {
  return Math.min(axis.size, Math.ceil(reachOf(axis) / axis.stride));
}

/** One of the `overlapOf` windows that may hold the input whose number is the coordinate on `inputAxis`, and its tap there. */
export function windowAt(b: StepBuilder, axis: ConvAxis, inputAxis: number, turn: Tap): Coordinate & { tap: NodeId } {
  const { size, stride, dilation } = axis;
  const padded = affine(b, axis.before, [inputAxis, 1]);
  const over = (value: NodeId, step: number): NodeId => (step === 1 ? value : b.by('div', value, step));
  const times = (value: NodeId, step: number): NodeId => (step === 1 ? value : b.by('mul', value, step));
  const byTaps = overlapOf(axis) === size;
  const at = byTaps
    ? over(b.binary('sub', padded, times(numberOf(b, turn), dilation)), stride)
    : b.binary('sub', over(padded, stride), numberOf(b, turn));
  const offset = b.binary('sub', padded, times(at, stride));
  const tap = byTaps ? numberOf(b, turn) : over(offset, dilation);
  let inside = isWithin(b, at, axis.output);
  if (!byTaps) inside = b.binary('and', inside, isWithin(b, tap, size));
  if ((byTaps ? stride : dilation) > 1) inside = b.binary('and', inside, b.compare('eq', offset, times(tap, dilation)));
  return { at, inside, tap };
}
