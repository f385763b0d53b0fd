/** Methods that move elements about. */
import type { AnyDType } from '../../ir/dtype.js';
import { CustosError, DTypeError, ShapeError, showValue } from '../../ir/errors.js';
import { allAxes, checkAxes, checkAxis, checkShape, showShape, sizeOf, withRank } from '../../ir/shape.js';
import { isTypedArray, type TypedArray } from '../../ir/typed-array.js';
import { padded, SLICE } from '../../ops/assemble.js';
import { cutsAlong, splitCuts } from '../../ops/cuts.js';
import { withMargins } from '../../ops/margins.js';
import { DIAGONAL, SLIDE } from '../../ops/strided-views.js';
import { PERMUTE } from '../../ops/views.js';
import { Handle } from '../../runtime/handle.js';
import { optionsOf } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import { made } from '../method-parts.js';
import type { Value } from '../signatures.js';
import { checkChoice, checkCount, composed, flat } from './parts.js';

export interface PadOptions {
  /**
   * What lies outside: `value`, which is the default; the nearest element; the elements mirrored about the nearest; or those
   * of the other end.
   */
  readonly mode?: 'constant' | 'edge' | 'reflect' | 'wrap' | undefined;
  /** 0 by default. */
  readonly value?: Value | undefined;
}

export interface WindowsOptions {
  /** The last by default. */
  readonly axis?: number | undefined;
  /** From one window to the next. 1 by default. */
  readonly step?: number | undefined;
}

/** For each element of the result, the place of the one that it repeats. */
function repeatedPlaces(counts: readonly unknown[], length: number): Int32Array {
  if (counts.length !== length)
    throw new ShapeError(`repeat: needs one count, or one for each of ${length} elements, not ${counts.length}`);
  const checked = counts.map((count) => checkCount('repeat', 'a count', count));
  const total = checked.reduce((sum, count) => sum + count, 0);
  if (total >= 2 ** 31) throw new ShapeError(`repeat: the counts add up to ${total}, and must stay below 2^31`);
  const places = new Int32Array(total);
  let end = 0;
  checked.forEach((count, place) => places.fill(place, end, (end += count)));
  return places;
}

/** A view of the main diagonal of the last two axes. */
export function diagonalOf<T extends AnyDType>(x: DeviceBuffer<T>): DeviceBuffer<T> {
  return x.runtime.derive('diag', DIAGONAL, x, null);
}

export class ShapeMethods {
  /** A copy, with the axes from `first` to `last` joined into one: by default, all of them. */
  flatten<T extends AnyDType>(this: DeviceBuffer<T>, first?: number, last?: number): DeviceBuffer<T> {
    const shape = this.ndim === 0 ? [1] : this.view.shape;
    const [start, end] = [checkAxis('flatten', first ?? 0, shape), checkAxis('flatten', last ?? -1, shape) + 1];
    if (start >= end) throw new ShapeError(`flatten: axis ${first} comes after axis ${last} in ${showShape(shape)}`);
    const joined = shape.toSpliced(start, end - start, sizeOf(shape.slice(start, end)));
    return composed('flatten', [this], () => this.clone().reshape(joined));
  }

  /** A view with two axes swapped. */
  swapAxes<T extends AnyDType>(this: DeviceBuffer<T>, a: number, b: number): DeviceBuffer<T> {
    const { shape } = this.view;
    const [first, second] = [checkAxis('swapAxes', a, shape), checkAxis('swapAxes', b, shape)];
    const order = allAxes(shape.length).with(first, second).with(second, first);
    return this.runtime.derive('swapAxes', PERMUTE, this, order);
  }

  /** A view with some axes in new places. The others keep their order. */
  moveAxis<T extends AnyDType>(
    this: DeviceBuffer<T>,
    source: number | readonly number[],
    destination: number | readonly number[],
  ): DeviceBuffer<T> {
    const { shape } = this.view;
    const [from, to] = [checkAxes('moveAxis', source ?? NaN, shape), checkAxes('moveAxis', destination ?? NaN, shape)];
    if (from.length !== to.length)
      throw new ShapeError(`moveAxis: needs a place for each axis, not ${showShape(to)} for ${showShape(from)}`);
    const others = allAxes(shape.length).filter((axis) => !from.includes(axis));
    const order = shape.map((_, place) => from[to.indexOf(place)] ?? others.shift()!);
    return this.runtime.derive('moveAxis', PERMUTE, this, order);
  }

  /** A view for each index along an axis, by default the first. */
  unstack<T extends AnyDType>(this: DeviceBuffer<T>, axis?: number): DeviceBuffer<T>[] {
    const { shape } = this.view;
    const along = checkAxis('unstack', axis === undefined ? 0 : axis, shape);
    const parts = shape[along] === 0 ? [] : splitCuts(shape, shape[along]!, along, 'unstack');
    return parts.map((_, index) => this.runtime.derive('unstack', SLICE, this, cutsAlong(shape, along, index, null)));
  }

  /** A view of sliding windows, along a new last axis. It cannot be written where they overlap. */
  windows<T extends AnyDType>(this: DeviceBuffer<T>, size: number, options?: WindowsOptions): DeviceBuffer<T> {
    const { axis = -1, step = 1 } = optionsOf('windows', options, ['axis', 'step']);
    const { shape } = this.view;
    const along = checkAxis('windows', axis, shape);
    if (checkCount('windows', 'the size', size) > shape[along]!)
      throw new ShapeError(`windows: a size of ${size} does not fit axis ${along} of shape ${showShape(shape)}`);
    const sliding = { axis: along, size, step: checkCount('windows', 'the step', step, 1) };
    return this.runtime.derive('windows', SLIDE, this, sliding);
  }

  /** One `[before, after]` for each axis, one for all of them, or one number for every side. */
  pad<T extends AnyDType>(
    this: DeviceBuffer<T>,
    padding: number | readonly number[] | readonly (readonly number[])[],
    options?: PadOptions,
  ): DeviceBuffer<T> {
    const { mode = 'constant', value } = optionsOf('pad', options, ['mode', 'value']);
    if (mode === 'constant')
      return made(this, 'pad', (context, x) => padded(context, x, padding, this.runtime.number('pad', value ?? 0)));
    checkChoice('pad', 'mode', mode, ['constant', 'edge', 'reflect', 'wrap']);
    if (value !== undefined) throw new CustosError(`pad: a value is for the mode 'constant', not '${mode}'`);
    return made(this, 'pad', (context, x) => withMargins(context, x, padding, mode));
  }

  /** The whole buffer, so many times along each of the last axes. More counts than axes add leading ones. */
  tile<T extends AnyDType>(this: DeviceBuffer<T>, counts: number | readonly number[]): DeviceBuffer<T> {
    const given = checkShape('tile', typeof counts === 'number' ? [counts] : counts);
    const rank = Math.max(given.length, this.ndim);
    const [times, lengths] = [withRank(given, rank), withRank(this.view.shape, rank)];
    const tiled = checkShape(
      'tile',
      lengths.map((length, axis) => length * times[axis]!),
    );
    const paired = (first: (axis: number) => number): number[] =>
      lengths.flatMap((length, axis) => (times[axis] === 1 ? [length] : [first(axis), length]));
    return composed('tile', [this], () =>
      this.reshape(paired(() => 1))
        .broadcastTo(paired((axis) => times[axis]!))
        .clone()
        .reshape(tiled),
    );
  }

  /** Each element, so many times in a row: one count for all, or one for each. With no axis, of the flattened elements. */
  repeat<T extends AnyDType>(
    this: DeviceBuffer<T>,
    counts: number | readonly number[] | TypedArray,
    axis?: number | null,
  ): DeviceBuffer<T> {
    if (counts instanceof Handle)
      throw new DTypeError(
        'repeat: the counts decide the shape, so they must be on the host: pass await counts.read()',
      );
    const list: readonly unknown[] = isTypedArray(counts)
      ? Array.from(counts as ArrayLike<number | bigint>, Number)
      : [counts].flat();
    return composed('repeat', [this], () => {
      const x = axis === undefined || axis === null ? flat(this) : this;
      const { shape } = x.view;
      const along = checkAxis('repeat', axis ?? 0, shape);
      if (list.length !== 1) return x.take(repeatedPlaces(list, shape[along]!), along);
      const count = checkCount('repeat', 'a count', list[0]);
      const spread = x.unsqueeze(along + 1).broadcastTo(checkShape('repeat', shape.toSpliced(along + 1, 0, count)));
      return spread.clone().reshape(shape.with(along, shape[along]! * count));
    });
  }

  /** A copy of a matrix's diagonal, or a square matrix with a vector on its diagonal. A positive one lies above the main. */
  diag<T extends AnyDType>(this: DeviceBuffer<T>, diagonal?: number): DeviceBuffer<T> {
    const k = diagonal === undefined ? 0 : diagonal;
    if (!Number.isSafeInteger(k))
      throw new ShapeError(`diag: the diagonal must be a whole number, not ${showValue(k)}`);
    if (this.ndim !== 1 && this.ndim !== 2)
      throw new ShapeError(`diag: needs a vector or a matrix, not shape ${showShape(this.view.shape)}`);
    const [above, below] = [Math.max(k, 0), Math.max(-k, 0)];
    return composed('diag', [this], () => {
      if (this.ndim === 2) return diagonalOf(this.slice([below], [above])).clone();
      return (k === 0 ? this : this.pad([above, below])).triu(k).tril(k);
    });
  }
}
