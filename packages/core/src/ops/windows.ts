/** The nodes that read through sliding windows, for convolutions and pools. */
import type { NodeId } from '../ir/builder.js';
import type { Form } from '../ir/form.js';
import type { ConvAxis } from '../ir/kernel.js';
import { MAX_I32 } from '../ir/kinds/rules.js';
import type { Sink } from '../steps/sink.js';
import type { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { copy } from './copy.js';

/** An `i32` coordinate along one axis of an array. It may lie outside. */
export interface Coordinate {
  readonly at: NodeId;
  readonly length: number;
  /** Not negative. */
  readonly stride: number;
}

/** From the first tap to the last. */
export const reachOf = ({ size, dilation }: Pick<ConvAxis, 'size' | 'dilation'>): number => (size - 1) * dilation + 1;

/** `x`, or a copy where it runs backwards. */
export function forwards(sink: Sink, op: string, x: View): View {
  return x.form.span.first < 0 ? copy(sink, op, x) : x;
}

/** `start` and a multiple of some coordinates, given by axis. */
export function linear(b: StepBuilder, start: number, ...terms: [axis: number, factor: number][]): NodeId {
  const strides = b.shape.map((_, axis) => terms.find(([own]) => own === axis)?.[1] ?? 0);
  return b.position('i32', strides, start + 0);
}

export function allOf(b: StepBuilder, conditions: readonly NodeId[]): NodeId {
  return conditions.reduce((all, next) => b.binary('and', all, next));
}

/** Whether `0 ≤ at < length`. */
export function isWithin(b: StepBuilder, at: NodeId, length: number): NodeId {
  return b.compare('lt', b.bitcast(at, 'u32'), b.bitcast(linear(b, length), 'u32'));
}

/** An argument's element at these coordinates, past where `strides` lead. It is any element where `inside` is false. */
export function elementAt(
  b: StepBuilder,
  [argument, form]: readonly [number, Form],
  strides: readonly number[],
  coordinates: readonly Coordinate[],
  inside?: NodeId,
): NodeId {
  const extent = coordinates.reduce((sum, { length, stride }) => sum + (length - 1) * stride, 1);
  const type = extent > MAX_I32 ? 'i64' : 'i32';
  const still = b.shape.map(() => 0);
  const offset = coordinates
    .map(({ at, stride }) => b.binary('mul', b.cast(at, type), b.position(type, still, stride)))
    .reduce((sum, term) => b.binary('add', sum, term));
  const args = [inside === undefined ? offset : b.select(inside, offset, b.like(offset, 0))];
  return b.gather(argument, form, strides, b.add({ op: 'checkIndex', type, args, extent, fault: 'index' }), 1);
}

/** The most windows that may hold one input. */
export function overlapOf(axis: ConvAxis): number {
  return Math.min(axis.size, Math.ceil(reachOf(axis) / axis.stride));
}

export interface Meeting {
  readonly output: NodeId;
  readonly tap: NodeId;
  /** Whether there is such an output and such a tap. */
  readonly exists: NodeId;
}

/** The window that holds an input, for each `turn` up to `overlapOf`. `padded` counts from the start of the padding. */
export function meetingOf(b: StepBuilder, axis: ConvAxis, padded: NodeId, turn: NodeId): Meeting {
  const { size, stride, dilation } = axis;
  const over = (value: NodeId, step: number): NodeId => (step === 1 ? value : b.by('div', value, step));
  const less = (value: NodeId, step: number): NodeId => b.binary('sub', padded, b.by('mul', value, step));
  const byTaps = overlapOf(axis) === size;
  const output = byTaps ? over(less(turn, dilation), stride) : b.binary('sub', over(padded, stride), turn);
  const offset = less(output, stride);
  const tap = byTaps ? turn : over(offset, dilation);
  const conditions = [isWithin(b, output, axis.output)];
  if (!byTaps) conditions.push(isWithin(b, tap, size));
  if ((byTaps ? stride : dilation) > 1) conditions.push(b.compare('eq', offset, b.by('mul', tap, dilation)));
  return { output, tap, exists: allOf(b, conditions) };
}
