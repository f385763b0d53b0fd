/** Which elements a slice takes. */
import { BYTES } from '../ir/dtype.js';
import { IndexError, ShapeError, showValue } from '../ir/errors.js';
import { checkAxis, showShape, type Shape } from '../ir/shape.js';
import { DynamicOffset } from '../steps/dynamic-offset.js';
import { checkScalar, deriveScalar, HostScalar } from '../steps/host-scalar.js';
import { restride, type View } from '../steps/view.js';

type Bound = number | HostScalar | null | undefined;
export type AxisSpec = Bound | readonly Bound[];

/** What is taken of one axis. `length` is `null` where an index drops the axis. */
export interface Cut {
  readonly start: number | HostScalar;
  readonly step: number;
  readonly length: number | null;
}

function whole(value: unknown): number {
  if (!Number.isInteger(value)) throw new IndexError(`slice: an index must be a whole number, not ${showValue(value)}`);
  return value as number;
}

function wrapIndex(index: number, length: number): number {
  if (whole(index) < -length || index >= length) {
    throw new IndexError(`slice: index ${index} is out of range for an axis of length ${length}`);
  }
  return index < 0 ? index + length : index;
}

function clampBound(bound: number, length: number, step: number): number {
  const wrapped = (bound === Infinity || bound === -Infinity ? bound : whole(bound)) < 0 ? bound + length : bound;
  return step > 0 ? Math.min(Math.max(wrapped, 0), length) : Math.min(Math.max(wrapped, -1), length - 1);
}

function countBetween(start: number, stop: number, step: number): number {
  return Math.max(0, Math.ceil((stop - start) / step));
}

/** A value that decides a shape: a compiled function is traced again when it changes. */
function pinned(value: number | HostScalar): number {
  if (!(value instanceof HostScalar)) return value;
  checkScalar('slice', value).program?.pin(value);
  return value.value;
}

function clamped(bound: number | HostScalar, length: number, step: number): number | HostScalar {
  return bound instanceof HostScalar
    ? deriveScalar('clamp', clampBound, [bound, length, step])
    : clampBound(bound, length, step);
}

function cutRange(bounds: readonly Bound[], length: number): Cut {
  if (bounds.length > 3) throw new IndexError('slice: a range is [start, stop, step]');
  const step = whole(pinned((bounds.length > 2 ? bounds[2] : null) ?? 1));
  if (step === 0) throw new IndexError('slice: the step must not be 0');
  const start = clamped(bounds[0] ?? (step > 0 ? 0 : length), length, step);
  const stop = clamped(bounds[1] ?? (step > 0 ? length : -length - 1), length, step);
  if (typeof start === 'number' && typeof stop === 'number')
    return { start, step, length: countBetween(start, stop, step) };
  return { start, step, length: pinned(deriveScalar('count', countBetween, [start, stop, step])) };
}

function cutOf(spec: AxisSpec, length: number): Cut {
  if (spec === null || spec === undefined) return { start: 0, step: 1, length };
  if (Array.isArray(spec)) return cutRange(spec as readonly Bound[], length);
  const start =
    spec instanceof HostScalar ? deriveScalar('wrap', wrapIndex, [spec, length]) : wrapIndex(spec as number, length);
  return { start, step: 1, length: null };
}

export function resolveSlice(shape: Shape, specs: readonly AxisSpec[]): Cut[] {
  if (specs.length > shape.length) {
    throw new ShapeError(`slice: ${specs.length} specs for the ${shape.length} axes of shape ${showShape(shape)}`);
  }
  return shape.map((length, axis) => cutOf(axis < specs.length ? specs[axis] : null, length));
}

export function slice(x: View, cuts: readonly Cut[]): View {
  const shape: number[] = [];
  const strides: number[] = [];
  let { offset, dynamic } = x;
  const empty = cuts.some((cut) => cut.length === 0);
  for (let axis = 0; axis < cuts.length; axis++) {
    const { start, step, length } = cuts[axis]!;
    const stride = empty ? 0 : x.form.strides[axis]!;
    if (typeof start === 'number') offset += start * stride;
    else if (start.program === null) offset += start.value * stride;
    else dynamic = (dynamic ?? DynamicOffset.ZERO).indexed(start, stride * BYTES[x.dtype]);
    if (length === null) continue;
    shape.push(length);
    strides.push(stride * step);
  }
  return restride(x, shape, strides, offset, x.dtype, dynamic);
}

export function wholeCuts(shape: Shape): Cut[] {
  return shape.map((length) => ({ start: 0, step: 1, length }));
}

/** `length` elements of one axis, and all of the others. */
export function cutsAlong(shape: Shape, axis: number, start: number, length: number | null): Cut[] {
  return shape.map((all, other) => (other === axis ? { start, step: 1, length } : { start: 0, step: 1, length: all }));
}

export function flipCuts(shape: Shape, axes: readonly number[]): Cut[] {
  return shape.map((length, axis) =>
    axes.includes(axis) ? { start: length - 1, step: -1, length } : { start: 0, step: 1, length },
  );
}

/** Each part is a JS object, however few elements it has. */
const MAX_PARTS = 2 ** 20;

/** As NumPy's `split`: a number of equal parts, or the places to cut at. */
export function splitCuts(
  shape: Shape,
  sections: number | readonly number[],
  axis: number,
  op: string = 'split',
): Cut[][] {
  const along = checkAxis(op, axis, shape);
  const length = shape[along]!;
  const parts = Array.isArray(sections) ? sections.length + 1 : sections;
  if (typeof parts !== 'number') throw new ShapeError(`split: needs a number or an array, not ${showValue(sections)}`);
  if (parts > MAX_PARTS) throw new ShapeError(`${op}: ${parts} parts are over the limit of ${MAX_PARTS}`);
  if (!Array.isArray(sections)) {
    if (!Number.isInteger(parts) || parts < 1 || length % parts !== 0) {
      throw new ShapeError(`split: axis ${along} of shape ${showShape(shape)} has no ${parts} equal parts`);
    }
    return Array.from({ length: parts }, (_, part) => cutsAlong(shape, along, (part * length) / parts, length / parts));
  }
  const bounds = [0, ...(sections as readonly number[]), length].map((bound) => clampBound(bound, length, 1));
  return bounds
    .slice(1)
    .map((stop, part) => cutsAlong(shape, along, bounds[part]!, countBetween(bounds[part]!, stop, 1)));
}
