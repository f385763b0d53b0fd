import { sizeOf, type Shape } from './protocol.js';

export interface Source {
  readonly shape: Shape;
  readonly at: (place: number) => number;
}

export interface Expectation {
  readonly size: number;
  readonly at: (place: number) => number;
  /** The size against which errors are measured, where that is not 1. */
  readonly scale?: number;
  /** Moves a place to one that is quicker to work out. */
  readonly probeFor?: (place: number) => number;
}

export function total(count: number, term: (i: number) => number): number {
  let sum = 0;
  for (let i = 0; i < count; i++) sum += term(i);
  return sum;
}

export function valuesOf({ shape, at }: Source): Float64Array {
  const values = new Float64Array(sizeOf(shape));
  for (let i = 0; i < values.length; i++) values[i] = at(i);
  return values;
}
