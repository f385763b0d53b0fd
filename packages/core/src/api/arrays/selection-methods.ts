/** Results whose length depends on the values: each in a form of fixed size, and one that waits for the count. */
import { isComplex, type AnyDType, type DType } from '../../ir/dtype.js';
import { CustosError, DTypeError, ShapeError } from '../../ir/errors.js';
import { contiguousStrides, sameNumbers, showShape } from '../../ir/shape.js';
import { reading } from '../../runtime/reads.js';
import type { DeviceBuffer } from '../buffer.js';
import type { AnyBuffer, Started } from '../types.js';
import { checkBuffers, checkCount, choose, composed, flat, joinedAlong, truthOf } from './parts.js';

/** Of a result of fixed size. Zeros fill it up, and what does not fit is left off. */
export interface Counted {
  /** How many there are, whether or not they fit. */
  readonly total: DeviceBuffer<'i32', []>;
}

export interface Unique<T extends AnyDType = DType> {
  /** Ascending. Each NaN is a value of its own, and the two zeros are one. */
  readonly values: DeviceBuffer<T>;
  readonly counts: DeviceBuffer<'i32'>;
  /** Where each value first occurs in the flattened buffer. */
  readonly indices: DeviceBuffer<'i32'>;
  /** For each element, the place of its value in `values`. */
  readonly inverse: DeviceBuffer<'i32'>;
}

interface Selection {
  /** Of the true elements, and then zeros. */
  readonly places: DeviceBuffer;
  /** For each element, the true ones up to and including it. */
  readonly ranks: DeviceBuffer;
  readonly total: DeviceBuffer;
}

function select(op: string, mask: DeviceBuffer, size: number): Selection {
  const { device } = mask;
  if (Math.max(mask.size, checkCount(op, 'the size', size)) >= 2 ** 31)
    throw new ShapeError(`${op}: i32 cannot index ${Math.max(mask.size, size)} elements`);
  const ranks = mask.cumsum();
  const slots = device.zeros([size + 1], { dtype: 'i32' });
  const own = choose(mask, device.arange(mask.size), 0);
  const places = slots.scatter(ranks.sub(mask).minimum(size), own, 0, { combine: 'max' });
  return { places: places.slice([0, size]), ranks, total: ranks.slice([-1]).sum() };
}

/** The rows of `x` at the first `total` places, and then zeros. */
function rowsAt(x: DeviceBuffer, { places, total }: Pick<Selection, 'places' | 'total'>): DeviceBuffer {
  const { device, dtype, view } = x;
  if (view.shape[0] === 0) return device.zeros(view.shape.with(0, places.size), { dtype });
  const isTaken = device.arange(places.size).lt(total);
  return choose(isTaken.reshape(view.shape.map((_, axis) => (axis === 0 ? places.size : 1))), x.take(places, 0), false);
}

/** With the mask's axes joined into one. */
function maskedRows(op: string, x: AnyBuffer, mask: DeviceBuffer): DeviceBuffer {
  checkBuffers(op, [x, mask]);
  if (mask.dtype !== 'bool')
    throw new DTypeError(`${op}: the mask must be bool, not ${mask.dtype}; take picks by indices`);
  if (!sameNumbers(mask.shape, x.view.shape.slice(0, mask.ndim)))
    throw new ShapeError(
      `${op}: a mask of shape ${showShape(mask.shape)} is not the first axes of ${showShape(x.shape)}`,
    );
  return x.reshape([mask.size, ...x.view.shape.slice(mask.ndim)]) as DeviceBuffer;
}

function coordinatesOf(shape: readonly number[], places: DeviceBuffer): DeviceBuffer[] {
  return contiguousStrides(shape).map((stride, axis) => places.floorDiv(stride).mod(shape[axis]!));
}

function selectNonzero(op: string, x: AnyBuffer, size: number): Selection {
  if (x.ndim === 0) throw new ShapeError(`${op}: needs at least one axis`);
  return select(op, truthOf(flat(x) as DeviceBuffer), size);
}

/** Complex numbers go by their real parts, and then by their imaginary ones. */
function orderOf(x: DeviceBuffer): DeviceBuffer {
  if (!isComplex(x.dtype)) return x.argsort();
  const byImaginary = x.imag.argsort();
  return byImaginary.take(x.real.take(byImaginary).argsort());
}

function uniqueOf(op: string, x: AnyBuffer, size: number): Record<keyof (Unique & Counted), DeviceBuffer> {
  const { device } = x;
  const elements = flat(x) as DeviceBuffer;
  const order = orderOf(elements);
  const sorted = elements.take(order);
  const first = device.ones([Math.min(1, x.size)], { dtype: 'bool' });
  const beginsRun = joinedAlong(op, [first, sorted.slice([1]).ne(sorted.slice([0, -1]))], 0);
  const { places, ranks, total } = select(op, beginsRun, checkCount(op, 'the size', size) + 1);
  const starts = { places: places.slice([0, size]), total };
  return {
    values: rowsAt(sorted, starts),
    counts: choose(device.arange(size + 1).lt(total), places, x.size).diff(),
    indices: rowsAt(order, starts),
    inverse: device
      .zeros([x.size], { dtype: 'i32' })
      .scatter(order, ranks.sub(1), 0, { combine: 'max' })
      .reshape(x.shape),
    total,
  };
}

/**
 * `begin` takes all that is needed at the call, as a read does. Once its `total` has come, `finish` makes the result, in
 * the lifetime that is current then.
 */
function whenCounted<Begun extends Readonly<Record<'total', DeviceBuffer> & Record<string, DeviceBuffer>>, R>(
  op: string,
  x: AnyBuffer,
  begin: () => Begun,
  finish: (begun: Begun, count: number) => unknown,
): Started<R> {
  if (x.runtime.isDeferring || x.view.batch !== null)
    throw new CustosError(`${op}: cannot wait for its count under compile, scan or vmap. Use ${op}Padded`);
  return reading(x, op, async () => {
    const begun = composed<Begun>(op, [x], begin);
    const held = Object.values(begun).map((buffer) => buffer.keep());
    try {
      const count = (await begun.total.item()) as number;
      return composed<R>(op, held, () => finish(begun, count));
    } finally {
      for (const buffer of held) buffer.dispose();
    }
  });
}

export class SelectionMethods {
  /** The elements, or with a mask for the first axes the rows, where `mask` is true: NumPy's `x[mask]`. */
  filter<T extends AnyDType>(this: DeviceBuffer<T>, mask: DeviceBuffer<'bool'>): Started<DeviceBuffer<T>> {
    const begin = (): Record<'rows' | 'places' | 'total', DeviceBuffer> => {
      const rows = maskedRows('filter', this, mask).clone();
      const { places, total } = select('filter', flat(mask), mask.size);
      return { rows, places, total };
    };
    return whenCounted('filter', this, begin, ({ rows, places }, count) => rows.take(places.slice([0, count]), 0));
  }

  /** `filter`, with `size` rows. It does not wait, and so compiles. */
  filterPadded<T extends AnyDType>(
    this: DeviceBuffer<T>,
    mask: DeviceBuffer<'bool'>,
    size: number,
  ): Counted & { readonly values: DeviceBuffer<T> } {
    const op = 'filterPadded';
    return composed(op, [this], () => {
      const rows = maskedRows(op, this, mask);
      const selection = select(op, flat(mask), size);
      return { values: rowsAt(rows, selection), total: selection.total };
    });
  }

  /** For each axis, the coordinates of the elements that are not zero, in row-major order. */
  nonzero(this: AnyBuffer): Started<DeviceBuffer<'i32'>[]> {
    const { shape } = this.view;
    const begin = (): Record<'places' | 'total', DeviceBuffer> => {
      const { places, total } = selectNonzero('nonzero', this, this.size);
      return { places, total };
    };
    return whenCounted('nonzero', this, begin, ({ places }, count) => coordinatesOf(shape, places.slice([0, count])));
  }

  /** `nonzero`, with `size` coordinates for each axis. It does not wait, and so compiles. */
  nonzeroPadded(this: AnyBuffer, size: number): Counted & { readonly indices: DeviceBuffer<'i32'>[] } {
    return composed('nonzeroPadded', [this], () => {
      const { places, total } = selectNonzero('nonzeroPadded', this, size);
      return { indices: coordinatesOf(this.view.shape, places), total };
    });
  }

  /** The distinct values among all the elements. */
  unique<T extends AnyDType>(this: DeviceBuffer<T>): Started<Unique<T>> {
    return whenCounted(
      'unique',
      this,
      () => uniqueOf('unique', this, this.size),
      ({ values, counts, indices, inverse }, count) => {
        const cut = (x: DeviceBuffer): DeviceBuffer => x.slice([0, count]).clone();
        return { values: cut(values), counts: cut(counts), indices: cut(indices), inverse: inverse.clone() };
      },
    );
  }

  /** `unique`, with `size` values. It does not wait, and so compiles. */
  uniquePadded<T extends AnyDType>(this: DeviceBuffer<T>, size: number): Counted & Unique<T> {
    return composed('uniquePadded', [this], () => uniqueOf('uniquePadded', this, size));
  }
}
