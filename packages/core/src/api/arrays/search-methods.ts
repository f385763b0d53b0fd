/** Looking values up, and counting them. */
import { isInteger, type DType } from '../../ir/dtype.js';
import { DTypeError, ShapeError } from '../../ir/errors.js';
import { isJsValue } from '../../ir/host-value.js';
import { sumOf } from '../../ir/promote.js';
import { sameNumbers, showShape } from '../../ir/shape.js';
import type { HostData } from '../../ops/host-data.js';
import { ScalarHandle } from '../../runtime/handle.js';
import { optionsOf } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import type { Operand } from '../signatures.js';
import type { ShapeOf, SumOf } from '../types.js';
import { binned } from './bins.js';
import { placesIn } from './bisection.js';
import {
  asDType,
  bufferBeside,
  checkBuffers,
  checkChoice,
  checkCount,
  checkVector,
  choose,
  composed,
  flat,
} from './parts.js';

export interface SearchOptions {
  /** Before equal elements, which is the default, or after them. */
  readonly side?: 'left' | 'right' | undefined;
  /** The places that sort the buffer, as from `argsort`. */
  readonly sorter?: DeviceBuffer | undefined;
}

export interface HistogramOptions<W extends DType = DType> {
  /** The first and last edge, for a number of bins. By default, the least and greatest finite value. */
  readonly range?: readonly [number, number] | undefined;
  readonly weights?: DeviceBuffer<W> | undefined;
}

export interface Histogram<T extends DType, W extends DType> {
  readonly counts: DeviceBuffer<SumOf<W>>;
  /** One more than the bins. */
  readonly edges: DeviceBuffer<T extends 'f64' | 'i64' | 'u64' ? 'f64' : 'f32'>;
}

/** A number stays one, so that it is compared exactly. */
function soughtValues(op: string, x: DeviceBuffer, values: unknown): Operand {
  return isJsValue(values) || values instanceof ScalarHandle ? (values as Operand) : bufferBeside(op, x, values);
}

/** `places` are in range, or fail a check. */
function totalsBy(op: string, places: DeviceBuffer, length: number, weights: DeviceBuffer | undefined): DeviceBuffer {
  if (weights !== undefined) {
    checkBuffers(op, [places, weights]);
    if (!sameNumbers(weights.shape, places.shape))
      throw new ShapeError(`${op}: weights of shape ${showShape(weights.shape)} do not fit ${showShape(places.shape)}`);
  }
  return places.device.zeros([length], { dtype: sumOf(weights?.dtype ?? 'i32') }).scatterAdd(places, weights ?? 1);
}

export class SearchMethods {
  /** For each value, the place in this sorted vector where it would keep the order. */
  searchSorted(this: DeviceBuffer, values: Operand | HostData, options?: SearchOptions): DeviceBuffer<'i32'> {
    const op = 'searchSorted';
    const { side = 'left', sorter } = optionsOf(op, options, ['side', 'sorter']);
    checkChoice(op, 'side', side, ['left', 'right']);
    return composed(op, [this], () => {
      const sorted = sorter === undefined ? this : this.take(sorter);
      for (const vector of [this, sorted]) checkVector(op, 'what is searched', vector);
      if (sorted.size !== this.size)
        throw new ShapeError(`${op}: the sorter has ${sorted.size} places, for ${this.size} elements`);
      return placesIn(sorted, soughtValues(op, this, values), side);
    });
  }

  /** Whether each element equals any of `values`. */
  isIn<B extends DeviceBuffer>(this: B, values: DeviceBuffer | HostData): DeviceBuffer<'bool', ShapeOf<B>> {
    return composed('isIn', [this], () => {
      const sorted = flat(bufferBeside('isIn', this, values)).sort();
      if (sorted.size === 0) return this.device.zeros(this.view.shape, { dtype: 'bool' });
      return sorted.take(placesIn(sorted, this, 'left').minimum(sorted.size - 1)).eq(this);
    });
  }

  /** How often each whole number below `length` occurs, or the sum of its weights. Any other value is an `IndexError`. */
  bincount<W extends DType = 'i32'>(
    this: DeviceBuffer,
    length: number,
    options?: { readonly weights?: DeviceBuffer<W> | undefined },
  ): DeviceBuffer<SumOf<NoInfer<W>>> {
    const { weights } = optionsOf('bincount', options, ['weights']);
    checkCount('bincount', 'the length', length);
    if (!isInteger(this.dtype) && this.dtype !== 'bool')
      throw new DTypeError(`bincount: needs integers, not ${this.dtype}; histogram counts floats`);
    return composed('bincount', [this], () => {
      const places = asDType(this, sumOf(this.dtype));
      // As an index, a negative value would count from the end.
      return totalsBy('bincount', choose(places.lt(0), length, places), length, weights);
    });
  }

  /** `bins` is a number of equal ones, or their edges. Each holds its lower edge, and the last its upper one too. */
  histogram<T extends DType, W extends DType = 'i32'>(
    this: DeviceBuffer<T>,
    bins: number | DeviceBuffer | HostData,
    options?: HistogramOptions<W>,
  ): Histogram<T, NoInfer<W>>;
  histogram(this: DeviceBuffer, bins: unknown, options?: HistogramOptions): unknown {
    const op = 'histogram';
    const { range, weights } = optionsOf(op, options, ['range', 'weights']);
    return composed(op, [this], () => {
      const { edges, places } = binned(this, bins, range);
      const count = edges.size - 1;
      const counts = totalsBy(op, places, count + 1, weights);
      return { counts: counts.slice([0, count]), edges };
    });
  }
}
