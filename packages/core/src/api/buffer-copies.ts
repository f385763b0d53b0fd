import type { DType } from '../ir/dtype.js';
import { ShapeError } from '../ir/errors.js';
import { checkAxis, showShape, type Shape } from '../ir/shape.js';
import type { TypedArray } from '../ir/typed-array.js';
import { paddingFor, stack, type Triangle } from '../ops/assemble.js';
import { full } from '../ops/copy.js';
import { fromHost } from '../ops/create.js';
import { survey, type HostData } from '../ops/host-data.js';
import { oneHot, type Indexing } from '../ops/indexing.js';
import type { View } from '../steps/view.js';
import type { Operand, Value } from './buffer-arithmetic.js';
import type { Axes } from './buffer-reductions.js';
import { DeviceBuffer } from './buffer.js';
import { CREATION_OPTIONS, optionsOf } from './options.js';
import type { Runtime } from './runtime.js';
import { Scalar } from './scalar.js';
import type { Alike, AtLeastSquare, FitsIn, HoldsIndices, ShapeOf } from './types.js';

/** Integers, on the device or the host. Negative ones count from the end. */
export type Indices = DeviceBuffer | number | Scalar | TypedArray | readonly Indices[];

/** These always give new, contiguous memory. */
export interface CopyMethods {
  clone<B extends DeviceBuffer>(this: B): Alike<B>;
  contiguous<B extends DeviceBuffer>(this: B): Alike<B>;
  /** Float to integer truncates and saturates, with NaN as 0. Integer to integer wraps. */
  cast<U extends DType, B extends DeviceBuffer>(this: B, dtype: U): DeviceBuffer<U, ShapeOf<B>>;
  /** One `[before, after]` for each axis, one for all of them, or one number for every side. */
  pad<T extends DType>(
    this: DeviceBuffer<T>,
    padding: number | readonly number[] | readonly (readonly number[])[],
    options?: { readonly value?: Value },
  ): DeviceBuffer<T>;
  /** With no axis, rolls the flattened elements. */
  roll<B extends DeviceBuffer>(this: B, shift: number | readonly number[], axis?: Axes): Alike<B>;
  /** Zeros above a diagonal of the last two axes. A vector stands for each row of a square matrix, as in `triu`. */
  tril<B extends DeviceBuffer>(this: B, diagonal?: number): DeviceBuffer<B['dtype'], AtLeastSquare<ShapeOf<B>>>;
  /** Zeros below a diagonal of the last two axes. */
  triu<B extends DeviceBuffer>(this: B, diagonal?: number): DeviceBuffer<B['dtype'], AtLeastSquare<ShapeOf<B>>>;
  /** The indices' axes take the place of `axis`. With no axis, takes from the flattened elements. */
  take<T extends DType, I extends Indices>(
    this: DeviceBuffer<T>,
    indices: I & HoldsIndices<I>,
    axis?: number | null,
  ): DeviceBuffer<T>;
  /** An index for each element of the result, along the last axis by default, or with `null` the flattened elements. */
  takeAlongAxis<T extends DType, I extends Indices>(
    this: DeviceBuffer<T>,
    indices: I & HoldsIndices<I>,
    axis?: number | null,
  ): DeviceBuffer<T>;
  /** A copy with `values` added where `take` would read. Floats that meet add up in no fixed order. */
  scatterAdd<B extends DeviceBuffer, I extends Indices, O extends Operand>(
    this: B,
    indices: I & HoldsIndices<I>,
    values: O & FitsIn<O, B['dtype']>,
    axis?: number,
  ): Alike<B>;
  /** Adds a last axis of `classes` elements. */
  oneHot<U extends DType = 'f32'>(classes: number, options?: { readonly dtype?: U }): DeviceBuffer<NoInfer<U>>;
}

function holdsScalar(indices: Indices): boolean {
  return Array.isArray(indices) ? indices.some((index) => index instanceof Scalar) : indices instanceof Scalar;
}

/** As scalars of kernels, so that a compiled call has nothing to upload. */
function scalarIndices(runtime: Runtime, op: string, indices: Indices): View {
  const one = (index: unknown): View => full(runtime.sink, op, 'i32', [], runtime.number(op, index));
  return Array.isArray(indices) ? stack(runtime.sink, indices.map(one), 0) : one(indices);
}

/** @internal Indices from the host are left pending in the sink. */
export function indicesView(runtime: Runtime, op: string, indices: Indices): View {
  if (indices instanceof DeviceBuffer) return runtime.use(op, indices);
  if (holdsScalar(indices) || (runtime.isDeferring && Number.isInteger(indices)))
    return scalarIndices(runtime, op, indices);
  if (typeof indices !== 'number' && !Array.isArray(indices) && !ArrayBuffer.isView(indices))
    return runtime.use(op, indices);
  const data = survey(op, indices as HostData);
  const wholeNumbers = data.rows.every((row) => Array.isArray(row) && row.every(Number.isInteger));
  return fromHost(runtime.sink, op, data, data.shape, { dtype: wholeNumbers ? 'i32' : data.dtype, kind: undefined });
}

/** @internal An axis that may be left off where there is only one. */
export function onlyAxis(op: string, axis: number | undefined, shape: Shape): number {
  if ((axis === undefined || axis === null) && shape.length !== 1)
    throw new ShapeError(`${op}: name the axis of shape ${showShape(shape)}`);
  return checkAxis(op, axis ?? 0, shape);
}

function gathered(
  buffer: DeviceBuffer,
  op: string,
  how: Indexing,
  indices: Indices,
  axis: number | null,
): DeviceBuffer {
  if (axis === null && buffer.shape.length !== 1)
    return buffer.device.scope(() => gathered(buffer.reshape([buffer.size]), op, how, indices, 0));
  const { runtime } = buffer;
  const x = runtime.use(op, buffer);
  return runtime.withSink(() =>
    runtime.apply('gather', op, [x, indicesView(runtime, op, indices)], {
      op,
      how,
      axis: checkAxis(op, axis ?? 0, x.shape),
    }),
  );
}

function triangular(buffer: DeviceBuffer, op: Triangle['op'], diagonal: number): DeviceBuffer {
  const { size } = buffer;
  if (buffer.shape.length === 1)
    return buffer.device.scope(() => triangular(buffer.broadcastTo([size, size]), op, diagonal));
  return buffer.runtime.derive('triangle', op, buffer, { op, diagonal });
}

function shiftsByAxis(shape: Shape, shift: number | readonly number[], axis: Axes | undefined): number[] | number {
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

/** @internal */
export const COPY_METHODS = {
  clone(this: DeviceBuffer): DeviceBuffer {
    return this.runtime.derive('copy', 'clone', this, { op: 'clone', dtype: this.dtype });
  },

  contiguous(this: DeviceBuffer): DeviceBuffer {
    return this.runtime.derive('copy', 'contiguous', this, { op: 'contiguous', dtype: this.dtype });
  },

  cast(this: DeviceBuffer, dtype: DType): DeviceBuffer {
    return this.runtime.derive('copy', 'cast', this, {
      op: 'cast',
      dtype: this.runtime.sink.requireDType('cast', dtype),
    });
  },

  pad(this: DeviceBuffer, padding: unknown, options?: { readonly value?: Value }): DeviceBuffer {
    const { value = 0 } = optionsOf('pad', options, ['value']);
    const own = paddingFor(this.shape, padding);
    return this.runtime.derive('pad', 'pad', this, { padding: own, value: this.runtime.number('pad', value) });
  },

  roll(this: DeviceBuffer, shift: number | readonly number[], axis?: Axes): DeviceBuffer {
    return this.runtime.derive('roll', 'roll', this, shiftsByAxis(this.shape, shift, axis));
  },

  tril(this: DeviceBuffer, diagonal: number = 0): DeviceBuffer {
    return triangular(this, 'tril', diagonal);
  },

  triu(this: DeviceBuffer, diagonal: number = 0): DeviceBuffer {
    return triangular(this, 'triu', diagonal);
  },

  take(this: DeviceBuffer, indices: Indices, axis: number | null = null): DeviceBuffer {
    return gathered(this, 'take', 'take', indices, axis);
  },

  takeAlongAxis(this: DeviceBuffer, indices: Indices, axis: number | null = -1): DeviceBuffer {
    return gathered(this, 'takeAlongAxis', 'along', indices, axis);
  },

  scatterAdd(this: DeviceBuffer, indices: Indices, values: Operand, axis?: number): DeviceBuffer {
    const { runtime } = this;
    const op = 'scatterAdd';
    return runtime.withSink(() => {
      const args = [runtime.use(op, this), indicesView(runtime, op, indices), runtime.argument(op, values)];
      return runtime.apply(op, op, args, onlyAxis(op, axis, this.shape));
    });
  },

  oneHot(this: DeviceBuffer, classes: number, options?: { readonly dtype?: DType }): DeviceBuffer {
    const { dtype = 'f32' } = optionsOf('oneHot', options, CREATION_OPTIONS);
    const { runtime } = this;
    return runtime.make('oneHot', (sink) => oneHot(sink, runtime.use('oneHot', this), classes, dtype));
  },
};
