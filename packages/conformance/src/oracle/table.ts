/** The oracle's arrays: row-major values, each with a bound on how far a device's value may lie from it. */
import type { DType } from '@custos/core';
import { formatOf, isBig, rounderTo, ulp, workingTypeOf, type Value } from './dtypes.js';

export type Shape = readonly number[];

export interface Values {
  readonly length: number;
  [index: number]: Value;
}

export interface Table {
  readonly dtype: DType;
  readonly shape: Shape;
  /** A float that has an error is the true value, not yet rounded to the dtype. */
  readonly values: Values;
  readonly errors: Float64Array;
}

export const sizeOf = (shape: Shape): number => shape.reduce((size, length) => size * length, 1);

export function zeroTable(dtype: DType, shape: Shape): Table {
  const size = sizeOf(shape);
  const values = isBig(dtype) ? new Array<bigint>(size).fill(0n) : new Float64Array(size);
  return { dtype, shape, values, errors: new Float64Array(size) };
}

export function tabulate(dtype: DType, shape: Shape, valueAt: (place: number) => Value): Table {
  const table = zeroTable(dtype, shape);
  for (let place = 0; place < table.values.length; place++) table.values[place] = valueAt(place);
  return table;
}

export function pick(source: Table, shape: Shape, places: ArrayLike<number>): Table {
  const table = zeroTable(source.dtype, shape);
  for (let i = 0; i < places.length; i++) {
    table.values[i] = source.values[places[i]!]!;
    table.errors[i] = source.errors[places[i]!]!;
  }
  return table;
}

/** For each axis, how far each of its coordinates lies from the first element. */
export function axisOffsets(shape: Shape): number[][] {
  return shape.map((length, axis) => {
    const step = sizeOf(shape.slice(axis + 1));
    const offsets = new Array<number>(length);
    for (let coordinate = 0; coordinate < length; coordinate++) offsets[coordinate] = coordinate * step;
    return offsets;
  });
}

/** Every sum of one offset from each axis, in row-major order. */
export function placesOf(axes: readonly (readonly number[])[]): Int32Array {
  let places = new Int32Array(1);
  for (const offsets of axes) {
    const longer = new Int32Array(places.length * offsets.length);
    let next = 0;
    for (const place of places) for (const offset of offsets) longer[next++] = place + offset;
    places = longer;
  }
  return places;
}

export function broadcastShape(...shapes: Shape[]): Shape {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) =>
    shapes.reduce((length, shape) => (length === 1 ? (shape.at(axis - rank) ?? 1) : length), 1),
  );
}

export function broadcastOffsets(from: Shape, to: Shape): number[][] {
  const offsets = axisOffsets(from);
  return to.map((length, axis) => {
    const own = offsets.at(axis - to.length);
    return own?.length === length ? own : new Array<number>(length).fill(0);
  });
}

export function broadcast(table: Table, shape: Shape): Table {
  if (table.values.length === sizeOf(shape)) return { ...table, shape };
  return pick(table, shape, placesOf(broadcastOffsets(table.shape, shape)));
}

/**
 * Stores a float result. `inherited` is the error that came with the arguments, and the operation adds `ulps`, counted
 * at `scale`. To that come the rounding of a 16-bit float, and the right to flush a subnormal.
 */
export type FloatStore = (place: number, value: number, inherited: number, ulps: number, scale?: number) => void;

export function floatStore({ dtype, values, errors }: Table): FloatStore {
  const [own, working, round] = [formatOf(dtype), formatOf(workingTypeOf(dtype)), rounderTo(dtype)];
  const oracleUlps = dtype === 'f64' ? 1 : 0;
  return (place, value, inherited, ulps, scale = value) => {
    const rounded = round(value);
    let error = inherited;
    if (!Number.isFinite(rounded)) {
      values[place] = rounded;
      errors[place] = error === Infinity ? error : 0;
      return;
    }
    const exact = error === 0 && ulps <= 0.5 && rounded === value && (dtype !== 'f64' || Number.isSafeInteger(value));
    if (!exact) {
      if (ulps > 0) error += (ulps > 0.5 ? ulps + oracleUlps : ulps) * ulp(Math.abs(scale) + error, working);
      if (own !== working) error += ulp(Math.abs(value) + error, own) / 2;
    }
    if (Math.abs(value) - error < own.leastNormal) error = Math.max(error, Math.abs(value));
    values[place] = value;
    errors[place] = error;
  };
}
