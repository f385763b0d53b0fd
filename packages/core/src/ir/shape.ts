import { ShapeError, showValue } from './errors.js';

/** The length of each axis, row-major. */
export type Shape = readonly number[];

export const MAX_RANK = 32;

export function showShape(shape: readonly unknown[]): string {
  return showValue(shape);
}

export function sizeOf(shape: Shape): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis]!;
  return size;
}

/** The greatest common divisor. */
export function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

export function sameNumbers(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

export function checkShape(op: string, shape: unknown): Shape {
  if (!Array.isArray(shape)) throw new ShapeError(`${op}: a shape is an array of lengths, not ${showValue(shape)}`);
  if (shape.length > MAX_RANK) throw new ShapeError(`${op}: at most ${MAX_RANK} axes, not ${shape.length}`);
  let elements = 1;
  for (const length of shape as number[]) {
    if (!Number.isInteger(length) || length < 0) {
      throw new ShapeError(`${op}: lengths must be whole numbers of 0 or more: ${showShape(shape)}`);
    }
    elements *= length || 1;
  }
  if (elements > Number.MAX_SAFE_INTEGER) throw new ShapeError(`${op}: too many elements: ${showShape(shape)}`);
  return shape as Shape;
}

export function contiguousStrides(shape: Shape): number[] {
  const strides = new Array<number>(shape.length);
  for (let axis = shape.length - 1, step = 1; axis >= 0; step *= shape[axis--]!) strides[axis] = step;
  return strides;
}

export function allAxes(rank: number): number[] {
  const axes: number[] = [];
  for (let axis = 0; axis < rank; axis++) axes.push(axis);
  return axes;
}

/** With leading axes of length 1 added or dropped. */
export function withRank(shape: Shape, rank: number): Shape {
  return allAxes(rank).map((axis) => shape[axis + shape.length - rank] ?? 1);
}

export function pick<T>(values: readonly T[], places: readonly number[]): T[] {
  const picked: T[] = [];
  for (let i = 0; i < places.length; i++) picked.push(values[places[i]!]!);
  return picked;
}

/** Negative axes count from the end. `rank` differs from the shape's where the axis is a new one. */
export function checkAxis(op: string, axis: unknown, shape: Shape, rank: number = shape.length): number {
  if (typeof axis !== 'number') throw new ShapeError(`${op}: an axis is a number, not ${showValue(axis)}`);
  if (!Number.isInteger(axis) || axis < -rank || axis >= rank) {
    throw new ShapeError(`${op}: axis ${axis} is out of range for shape ${showShape(shape)}`);
  }
  return axis < 0 ? axis + rank : axis + 0;
}

/** In the order given; all axes when there are none. */
export function checkAxes(op: string, axes: number | readonly number[] | null | undefined, shape: Shape): number[] {
  if (axes === undefined || axes === null) return allAxes(shape.length);
  if (!Array.isArray(axes)) return [checkAxis(op, axes, shape)];
  const checked = axes.map((axis) => checkAxis(op, axis, shape));
  if (new Set(checked).size < checked.length) throw new ShapeError(`${op}: an axis is repeated: ${showShape(checked)}`);
  return checked;
}

export function broadcastShapes(op: string, shapes: readonly Shape[]): Shape {
  const rank = shapes.reduce((most, shape) => Math.max(most, shape.length), 0);
  const result = new Array<number>(rank).fill(1);
  for (const shape of shapes) {
    shape.forEach((length, axis) => {
      const place = rank - shape.length + axis;
      if (result[place] === 1) result[place] = length;
      else if (length !== 1 && length !== result[place]) {
        throw new ShapeError(`${op}: shapes do not broadcast: ${shapes.map(showShape).join(' and ')}`);
      }
    });
  }
  return checkShape(op, result);
}
