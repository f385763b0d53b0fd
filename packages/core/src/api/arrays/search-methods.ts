/** Looking values up, and counting them. */
import { isInteger, type DType } from '../../ir/dtype.js';
import { CustosError, DTypeError, ShapeError, showValue } from '../../ir/errors.js';
import { isJsValue } from '../../ir/host-value.js';
import { sumOf } from '../../ir/promote.js';
import { sameNumbers, showShape } from '../../ir/shape.js';
import type { HostData } from '../../ops/host-data.js';
import { ScalarHandle } from '../../runtime/handle.js';
import { optionsOf } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import { map } from '../map.js';
import type { Operand } from '../signatures.js';
import type { ShapeOf, SumOf } from '../types.js';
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
  joinedAlong,
  workingFloat,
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

/** A bisection whose steps depend on the length alone, so that all values take them together. */
function placesIn(sorted: DeviceBuffer, values: Operand, side: 'left' | 'right'): DeviceBuffer {
  const { device, size } = sorted;
  if (size >= 2 ** 31) throw new ShapeError(`searchSorted: i32 cannot index ${size} elements`);
  const shape = typeof values === 'object' && 'shape' in values ? values.view.shape : [];
  const stepAt = (length: number): number => (length > 1 ? (length >> 1) - 1 : 0);
  let probe: DeviceBuffer = device.full(shape, stepAt(size), { dtype: 'i32' });
  for (let length = size; length > 0;) {
    const step = Math.max(1, length >> 1);
    const back = stepAt(length - step) - stepAt(length);
    const found = sorted.take(probe);
    const next = map([probe, found, values], (place, element, value) => {
      // In the order of `sort`, which has NaN last.
      const isPast =
        side === 'left' ? element.ge(value).or(element.isNaN()).not() : element.le(value).or(value.isNaN());
      return place.add(back).add(isPast.cast('i32').mul(step));
    });
    for (const spent of [probe, found]) spent.dispose();
    [probe, length] = [next, length - step];
  }
  return probe;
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

/** Of the finite values. Where it would have no width, it is 1 wide, as in NumPy. */
function rangeOf(x: DeviceBuffer): [DeviceBuffer, DeviceBuffer] {
  const values = x.size > 0 ? x : x.device.full([], NaN, { dtype: x.dtype });
  const isFinite = values.isFinite();
  const [low, high] = [choose(isFinite, values, Infinity).min(), choose(isFinite, values, -Infinity).max()];
  const [hasNone, margin] = [low.gt(high), low.eq(high).cast(x.dtype).mul(0.5)];
  return [choose(hasNone, 0, low.sub(margin)), choose(hasNone, 1, high.add(margin))];
}

function evenEdges(x: DeviceBuffer, bins: number, range: HistogramOptions['range']): DeviceBuffer {
  const dtype = workingFloat(x.dtype);
  if (range === undefined) {
    const [low, high] = rangeOf(asDType(x.detach(), dtype));
    // Halves, since the width itself may overflow.
    const halfStep = high.mul(0.5).sub(low.mul(0.5)).div(bins);
    const inner = x.device.arange(bins, { dtype }).mul(halfStep).add(low.mul(0.5)).mul(2);
    return joinedAlong('histogram', [inner.minimum(high), high.reshape([1])], 0);
  }
  const [low, high] = Array.isArray(range) && range.length === 2 ? range : [NaN, NaN];
  if (!Number.isFinite(low) || !Number.isFinite(high) || low > high)
    throw new CustosError(`histogram: the range is two finite numbers in order, not ${showValue(range)}`);
  const margin = low === high ? 0.5 : 0;
  return x.device.linspace(low - margin, high + margin, bins + 1, { dtype });
}

function givenEdges(x: DeviceBuffer, given: unknown, range: unknown): DeviceBuffer {
  if (range !== undefined) throw new CustosError('histogram: a range is for a number of bins, and not for edges');
  const isOnHost = Array.isArray(given) || ArrayBuffer.isView(given);
  if (isOnHost && !(given as number[]).every((edge, place, all) => edge >= (all[place - 1] ?? edge)))
    throw new CustosError(`histogram: the edges must not decrease, as in ${showValue(given)}`);
  const dtype = workingFloat(x.dtype);
  const edges = bufferBeside('histogram', x, given, dtype);
  if (edges.ndim !== 1 || edges.size < 2)
    throw new ShapeError(
      `histogram: needs a number of bins, or two edges or more, not shape ${showShape(edges.shape)}`,
    );
  return edges.clone();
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
      const isEven = typeof bins === 'number';
      const edges = isEven
        ? evenEdges(this, checkCount(op, 'the bins', bins, 1), range)
        : givenEdges(this, bins, range);
      const count = edges.size - 1;
      // Edges that are found from integers may be rounded past them.
      const spansAll = isEven && range === undefined;
      const isInside = spansAll ? this.isFinite() : this.ge(edges.slice(0)).and(this.le(edges.slice(-1)));
      const places = choose(isInside, placesIn(edges.slice([1, -1]), this, 'right'), count);
      const counts = totalsBy(op, places, count + 1, weights);
      return { counts: counts.slice([0, count]), edges };
    });
  }
}
