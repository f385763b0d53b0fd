/** A histogram's edges, and the bin of each element. */
import { BYTES, isInteger, VALUE_TYPE } from '../../ir/dtype.js';
import { CustosError, ShapeError, showValue } from '../../ir/errors.js';
import { INTEGER_RANGE, type IntegerType } from '../../ir/host-value.js';
import { showShape } from '../../ir/shape.js';
import { evenSteps } from '../../ops/create.js';
import type { DeviceBuffer } from '../buffer.js';
import { checkedOrder, placesIn } from './bisection.js';
import { asDType, bufferBeside, checkCount, choose, joinedAlong, workingFloat } from './parts.js';

const OP = 'histogram';
const MOST_BINS = 2 ** 24;

export interface Binning {
  readonly edges: DeviceBuffer;
  /** For each element, its bin, or where it has none the number of bins. */
  readonly places: DeviceBuffer;
}

/** Their edges are `f32`, which may lack digits of theirs. So they are compared with the least integer of each bin. */
const hasWholeBounds = ({ dtype }: DeviceBuffer): boolean => isInteger(dtype) && BYTES[dtype] < 8;

/** Of the finite values. Where it would have no width, it is 1 wide, as in NumPy. */
function rangeOf(x: DeviceBuffer): [DeviceBuffer, DeviceBuffer] {
  const values = x.size > 0 ? x : x.device.full([], NaN, { dtype: x.dtype });
  const isFinite = values.isFinite();
  const [low, high] = [choose(isFinite, values, Infinity).min(), choose(isFinite, values, -Infinity).max()];
  const [hasNone, margin] = [low.gt(high), low.eq(high).cast(x.dtype).mul(0.5)];
  return [choose(hasNone, 0, low.sub(margin)), choose(hasNone, 1, high.add(margin))];
}

/** Exactly, for integers of 32 bits. */
function placesInOwnRange(x: DeviceBuffer, bins: number): DeviceBuffer {
  const offsets = x.sub(x.min()).cast('u32');
  const width = offsets.max();
  const steps = x.device.arange(1, bins, { dtype: 'u32' });
  // `steps × rest / bins`, rounded up. The product may wrap, but its distance from a guess does not.
  const rest = width.mod(bins);
  const guess = steps.cast('f32').mul(rest).div(bins).cast('u32');
  const excess = guess.mul(bins).sub(steps.mul(rest)).cast('i32').floorDiv(bins).cast('u32');
  const bounds = steps.mul(width.floorDiv(bins)).add(guess).sub(excess);
  return choose(width.eq(0), bins >> 1, placesIn(bounds, offsets, 'right'));
}

function overOwnRange(x: DeviceBuffer, bins: number): Binning {
  const dtype = workingFloat(x.dtype);
  const [low, high] = rangeOf(asDType(x.detach(), dtype));
  // Halves, since the width itself may overflow.
  const halfStep = high.mul(0.5).sub(low.mul(0.5)).div(bins);
  const lower = x.device.arange(bins, { dtype }).mul(halfStep).add(low.mul(0.5)).mul(2).minimum(high);
  const places =
    hasWholeBounds(x) && x.size > 0
      ? placesInOwnRange(asDType(x, VALUE_TYPE[x.dtype]), bins)
      : choose(x.isFinite(), placesIn(lower.slice([1]), x, 'right'), bins);
  return { edges: joinedAlong(OP, [lower, high.reshape([1])], 0), places };
}

function checkEdges(edges: DeviceBuffer): DeviceBuffer {
  if (edges.ndim !== 1 || edges.size < 2)
    throw new ShapeError(`${OP}: needs a number of bins, or two edges or more, not shape ${showShape(edges.shape)}`);
  return edges;
}

function byEdges(x: DeviceBuffer, edges: DeviceBuffer): Binning {
  const isInside = x.ge(edges.slice(0)).and(x.le(edges.slice(-1)));
  return { edges, places: choose(isInside, placesIn(edges.slice([1, -1]), x, 'right'), edges.size - 1) };
}

function byHostEdges(x: DeviceBuffer, list: readonly number[]): Binning {
  if (!list.every((edge, place) => edge >= (list[place - 1] ?? edge)))
    throw new CustosError(`${OP}: the edges must not decrease, and ${showValue(list)} do`);
  const edges = checkEdges(x.device.from(list, { dtype: workingFloat(x.dtype) }));
  if (!hasWholeBounds(x)) return byEdges(x, edges);
  const [least, end] = INTEGER_RANGE[x.dtype as IntegerType];
  const inner = list.slice(1, -1).map((edge) => Math.max(least, Math.ceil(edge)));
  const bounds = x.device.from(
    inner.filter((bound) => bound < end),
    { dtype: x.dtype },
  );
  const isInside = x.ge(list[0]!).and(x.le(list.at(-1)!));
  return { edges, places: choose(isInside, placesIn(bounds, x, 'right'), list.length - 1) };
}

/** `bins` is a number of equal ones, or their edges. */
export function binned(x: DeviceBuffer, bins: unknown, range: readonly [number, number] | undefined): Binning {
  if (typeof bins !== 'number') {
    if (range !== undefined) throw new CustosError(`${OP}: a range is for a number of bins, and not for edges`);
    if (Array.isArray(bins) || ArrayBuffer.isView(bins))
      return byHostEdges(x, Array.from(bins as ArrayLike<number | bigint>, Number));
    const given = checkedOrder(OP, checkEdges(bufferBeside(OP, x, bins)));
    return { places: byEdges(x, given).places, edges: asDType(given, workingFloat(x.dtype)) };
  }
  if (checkCount(OP, 'the bins', bins, 1) > MOST_BINS)
    throw new ShapeError(`${OP}: ${bins} bins are over the limit of ${MOST_BINS}`);
  if (range === undefined) return overOwnRange(x, bins);
  const [low, high] = Array.isArray(range) && range.length === 2 ? range : [NaN, NaN];
  if (!Number.isFinite(low) || !Number.isFinite(high) || low > high)
    throw new CustosError(`${OP}: the range is two finite numbers in order, not ${showValue(range)}`);
  const margin = low === high ? 0.5 : 0;
  const edgeAt = evenSteps(low - margin, high + margin, bins);
  return byHostEdges(
    x,
    Array.from({ length: bins + 1 }, (_, place) => edgeAt(place)),
  );
}
