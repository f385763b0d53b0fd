import type { DType } from '../ir/dtype.js';
import { allAxes, checkAxes, type Shape } from '../ir/shape.js';
import { flipCuts, resolveSlice, splitCuts, type AxisSpec } from '../ops/slice.js';
import { bitcast, checkPermutation, detach, resolveShape, squeezedShape, unsqueezedShape } from '../ops/views.js';
import type { Axes } from './buffer-reductions.js';
import type { DeviceBuffer } from './buffer.js';
import { Scalar } from './scalar.js';
import type { Alike, Literal } from './types.js';

export type SliceBound = number | Scalar | null | undefined;

/** An index, which drops the axis; `null` for all of it; or `[start, stop, step]`, any part of which may be left off. */
export type SliceSpec = SliceBound | readonly SliceBound[];

/** These share the buffer's memory and copy nothing. */
export interface ViewMethods {
  /** One length may be -1. Copies only where strides cannot express the new shape. */
  reshape<T extends DType, const R extends Shape>(this: DeviceBuffer<T>, shape: R): DeviceBuffer<T, Literal<R>>;
  /** With no axes, reverses them. */
  permute<T extends DType>(this: DeviceBuffer<T>, axes?: readonly number[]): DeviceBuffer<T>;
  /** The result cannot be written. */
  broadcastTo<T extends DType, const R extends Shape>(this: DeviceBuffer<T>, shape: R): DeviceBuffer<T, Literal<R>>;
  /** Drops axes of length 1: those named, or all. */
  squeeze<T extends DType>(this: DeviceBuffer<T>, axis?: Axes): DeviceBuffer<T>;
  /** Adds axes of length 1, at these places of the result. */
  unsqueeze<T extends DType>(this: DeviceBuffer<T>, axis: number | readonly number[]): DeviceBuffer<T>;
  flip<B extends DeviceBuffer>(this: B, axis?: Axes): Alike<B>;
  /** Into a number of equal parts, or at the given places, along axis 0 by default. */
  split<T extends DType>(this: DeviceBuffer<T>, sections: number | readonly number[], axis?: number): DeviceBuffer<T>[];
  /** One spec an axis; axes left off are taken whole. */
  slice<T extends DType>(this: DeviceBuffer<T>, ...specs: readonly SliceSpec[]): DeviceBuffer<T>;
  /** The same bytes as another dtype. Between widths, the last axis grows or shrinks. */
  bitcast<U extends DType>(dtype: U): DeviceBuffer<U>;
  /** Another handle on the same elements. Disposing of it frees nothing. */
  shallow<B extends DeviceBuffer>(this: B): Alike<B>;
  /** A view through which no gradient flows. */
  detach<B extends DeviceBuffer>(this: B): Alike<B>;
}

function unwrap(spec: SliceSpec): AxisSpec {
  if (spec instanceof Scalar) return spec.host;
  const bounds = spec as readonly SliceBound[];
  if (!Array.isArray(spec) || !bounds.some((bound) => bound instanceof Scalar)) return spec as AxisSpec;
  return bounds.map((bound) => (bound instanceof Scalar ? bound.host : bound));
}

/** @internal */
export const VIEW_METHODS = {
  reshape(this: DeviceBuffer, shape: Shape): DeviceBuffer {
    return this.runtime.derive('reshape', 'reshape', this, resolveShape('reshape', this.view.shape, shape));
  },

  permute(this: DeviceBuffer, axes?: readonly number[]): DeviceBuffer {
    return this.runtime.derive(
      'permute',
      'permute',
      this,
      checkPermutation(axes ?? allAxes(this.view.shape.length).reverse(), this.view.shape),
    );
  },

  broadcastTo(this: DeviceBuffer, shape: Shape): DeviceBuffer {
    return this.runtime.derive('broadcastTo', 'broadcastTo', this, shape);
  },

  squeeze(this: DeviceBuffer, axis?: Axes): DeviceBuffer {
    return this.runtime.derive('reshape', 'squeeze', this, squeezedShape(this.view.shape, axis));
  },

  unsqueeze(this: DeviceBuffer, axis: number | readonly number[]): DeviceBuffer {
    return this.runtime.derive('reshape', 'unsqueeze', this, unsqueezedShape('unsqueeze', this.view.shape, axis));
  },

  flip(this: DeviceBuffer, axis?: Axes): DeviceBuffer {
    return this.runtime.derive(
      'slice',
      'flip',
      this,
      flipCuts(this.view.shape, checkAxes('flip', axis, this.view.shape)),
    );
  },

  split(this: DeviceBuffer, sections: number | readonly number[], axis: number = 0): DeviceBuffer[] {
    return splitCuts(this.view.shape, sections, axis).map((cuts) => this.runtime.derive('slice', 'split', this, cuts));
  },

  slice(this: DeviceBuffer, ...specs: readonly SliceSpec[]): DeviceBuffer {
    return this.runtime.derive('slice', 'slice', this, resolveSlice(this.view.shape, specs.map(unwrap)));
  },

  bitcast(this: DeviceBuffer, dtype: DType): DeviceBuffer {
    if (dtype === this.dtype) return this.shallow();
    const { runtime } = this;
    const x = runtime.use('bitcast', this);
    runtime.tape?.refuseFollowed('bitcast', x, 'a value into its bits');
    return runtime.share(bitcast(x, runtime.sink.requireDType('bitcast', dtype)), this.storage);
  },

  shallow(this: DeviceBuffer): DeviceBuffer {
    return this.runtime.derive('reshape', 'shallow', this, this.view.shape);
  },

  detach(this: DeviceBuffer): DeviceBuffer {
    return this.runtime.share(detach(this.runtime.use('detach', this)), this.storage);
  },
};
