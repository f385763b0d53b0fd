/** Small tensors whose values the host knows. Shape arithmetic is done on these, so that it never reaches the device. */
import { iinfo, IndexError, resultType, ShapeError, type DType } from '@custos/core';
import {
  contiguousStrides,
  fromBF16Bits,
  fromF16Bits,
  isFloat,
  sizeOf,
  toBF16Bits,
  toF16Bits,
} from '@custos/core/backend';
import { showShape } from './errors.js';

/** Larger tensors are left to the device. */
export const MAX_KNOWN = 1024;

/** A bigint in every integer dtype, and otherwise a number. */
export type Element = number | bigint;
export type Range = readonly [start: number, stop: number | null, step: number];
type Shape = readonly number[];

/** Converts as `cast` does. */
function converterTo(dtype: DType): (value: Element | boolean) => Element {
  if (dtype === 'bool') return (value) => Number(Number(value) !== 0);
  if (dtype === 'f64') return Number;
  if (dtype === 'f32') return (value) => Math.fround(Number(value));
  if (dtype === 'f16') return (value) => fromF16Bits(toF16Bits(Number(value)));
  if (dtype === 'bf16') return (value) => fromBF16Bits(toBF16Bits(Number(value)));
  const { bits, min, max } = iinfo(dtype);
  return (value) => {
    if (typeof value === 'bigint') return min < 0 ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value);
    const number = Number(value) || 0;
    return BigInt(number < min ? min : number > max ? max : Math.trunc(number));
  };
}

export function commonShape(shapes: readonly Shape[]): number[] {
  const rank = shapes.reduce((most, shape) => Math.max(most, shape.length), 0);
  return Array.from({ length: rank }, (_, axis) =>
    shapes.reduce((common, shape) => {
      const length = shape[axis - rank + shape.length] ?? 1;
      if (length === 1 || common === 1 || length === common) return length === 1 ? common : length;
      throw new ShapeError(`the shapes ${shapes.map(showShape).join(' and ')} do not broadcast`);
    }, 1),
  );
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((length, axis) => length === b[axis]);
}

/** Its methods are those of `DeviceBuffer`, so that an operator which only moves elements is written once. */
export class Known {
  private constructor(
    readonly dtype: DType,
    readonly shape: Shape,
    readonly values: readonly Element[],
  ) {}

  static of(dtype: DType, values: ArrayLike<Element | boolean>, shape: Shape = [values.length]): Known {
    return new Known(dtype, shape, Array.from(values, converterTo(dtype)));
  }

  static concat(parts: readonly Known[], axis: number): Known {
    const length = parts.reduce((total, part) => total + part.shape[axis]!, 0);
    const shape = parts[0]!.shape.with(axis, length);
    if (parts.some((part) => part.ndim !== shape.length || !sameShape(part.shape.with(axis, length), shape)))
      throw new ShapeError(
        `cannot join ${parts.map((part) => showShape(part.shape)).join(' and ')} along axis ${axis}`,
      );
    const rows = length && sizeOf(shape) && sizeOf(shape.slice(0, axis));
    const values = Array.from({ length: rows }, (_, row) =>
      parts.flatMap((part) => part.values.slice((row * part.size) / rows, ((row + 1) * part.size) / rows)),
    );
    return Known.of(Known.commonDType(parts), values.flat(), shape);
  }

  /** They differ only where one was read from a narrowed buffer. */
  static commonDType(tensors: readonly Known[]): DType {
    return tensors.map((tensor) => tensor.dtype).reduce((a, b) => resultType(a, b) as DType);
  }

  get ndim(): number {
    return this.shape.length;
  }

  get size(): number {
    return this.values.length;
  }

  get numbers(): number[] {
    return this.values.map(Number);
  }

  /** The number that a float of one element holds. */
  get float(): number | undefined {
    return this.size === 1 && isFloat(this.dtype) ? (this.values[0] as number) : undefined;
  }

  cast(dtype: DType): Known {
    return Known.of(dtype, this.values, this.shape);
  }

  reshape(shape: Shape): Known {
    if (sizeOf(shape) !== this.size || shape.some((length) => length < 0))
      throw new ShapeError(`cannot reshape ${showShape(this.shape)} to ${showShape(shape)}`);
    return new Known(this.dtype, shape, this.values);
  }

  permute(axes: Shape): Known {
    if (
      !sameShape(
        axes.toSorted((a, b) => a - b),
        [...this.shape.keys()],
      )
    )
      throw new ShapeError(`${showShape(axes)} is no order of the axes of ${showShape(this.shape)}`);
    const strides = contiguousStrides(this.shape);
    return this.#strided(
      axes.map((axis) => this.shape[axis]!),
      axes.map((axis) => strides[axis]!),
    );
  }

  /** `shape` is one that `commonShape` gave. */
  broadcastTo(shape: Shape): Known {
    const [strides, added] = [contiguousStrides(this.shape), shape.length - this.ndim];
    return this.#strided(
      shape,
      shape.map((_, axis) => ((this.shape[axis - added] ?? 1) === 1 ? 0 : strides[axis - added]!)),
    );
  }

  /** A range within bounds for each axis. A `stop` of `null` runs back past the first element. */
  slice(...ranges: readonly Range[]): Known {
    const strides = contiguousStrides(this.shape);
    return this.#strided(
      ranges.map(([start, stop, step]) => Math.max(0, Math.ceil(((stop ?? -1) - start) / step))),
      ranges.map(([, , step], axis) => step * strides[axis]!),
      ranges.reduce((offset, [start], axis) => offset + start * strides[axis]!, 0),
    );
  }

  take(indices: Known, axis: number): Known {
    const [length, inner] = [this.shape[axis]!, sizeOf(this.shape.slice(axis + 1))];
    const places = indices.numbers.map((index) => {
      if (index < -length || index >= length)
        throw new IndexError(`index ${index} is out of range for length ${length}`);
      return index < 0 ? index + length : index;
    });
    const shape = this.shape.toSpliced(axis, 1, ...indices.shape);
    const values = Array.from({ length: sizeOf(shape) }, (_, i) => {
      const row = Math.floor(i / inner);
      return this.values[
        (Math.floor(row / places.length) * length + places[row % places.length]!) * inner + (i % inner)
      ]!;
    });
    return new Known(this.dtype, shape, values);
  }

  #strided(shape: Shape, strides: Shape, offset = 0): Known {
    const dense = contiguousStrides(shape);
    const values = Array.from({ length: sizeOf(shape) }, (_, i) => {
      const place = shape.reduce(
        (sum, length, axis) => sum + (Math.floor(i / dense[axis]!) % length) * strides[axis]!,
        offset,
      );
      return this.values[place]!;
    });
    return new Known(this.dtype, shape, values);
  }
}
