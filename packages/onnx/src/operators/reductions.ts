import { iinfo, ShapeError, type DeviceBuffer } from '@custos/core';
import { isFloat, sizeOf } from '@custos/core/backend';
import { as, axesIn, axisIn, indices, type Call, type Operator, type Operators } from '../call.js';
import { widened } from '../dtypes.js';
import { Known } from '../known.js';
import { divide } from './elementwise.js';

type Axes = readonly number[];
type Reduce = (x: DeviceBuffer, axes: Axes) => DeviceBuffer;

const KEEP = { keepDims: true };

const wide = (x: DeviceBuffer): DeviceBuffer => as(x, widened(x.dtype));
const sum: Reduce = (x, axes) => x.sum(axes, { ...KEEP, dtype: widened(x.dtype) });
const countOf = (x: DeviceBuffer, axes: Axes): number => sizeOf(axes.map((axis) => x.shape[axis]!));

/** In at least `f32`, with the axes kept. A plain sum fuses with its neighbours, where core's `mean` guards its range. */
export const mean: Reduce = (x, axes) => {
  if (isFloat(x.dtype)) return sum(x, axes).div(countOf(x, axes));
  const total = x.sum(axes, KEEP);
  return divide(total, x.device.full([], countOf(x, axes), { dtype: total.dtype }));
};

function extreme(which: 'max' | 'min'): Reduce {
  return (x, axes) => {
    const isMax = which === 'max';
    if (x.dtype === 'bool') return isMax ? x.any(axes, KEEP) : x.all(axes, KEEP);
    if (countOf(x, axes) > 0) return x[which](axes, KEEP);
    const { min, max } = isFloat(x.dtype) ? { min: -Infinity, max: Infinity } : iinfo(x.dtype);
    return sum(x, axes).add(isMax ? min : max);
  };
}

/** `onHost` folds a vector of integers, such as a shape. */
function reduction(reduce: Reduce, onHost?: (a: bigint, b: bigint) => bigint): Operator {
  return {
    reads: [1],
    ...(onHost && { folds: true }),
    run(c) {
      const [x, given] = [c.tensor(0), c.numbers(1, 'axes') ?? []];
      const axes = given.length > 0 || c.flag('noop_with_empty_axes') ? axesIn(given, x.ndim) : indices(x.ndim);
      const shape = c.flag('keepdims', true)
        ? x.shape.map((length, axis) => (axes.includes(axis) ? 1 : length))
        : x.shape.filter((_, axis) => !axes.includes(axis));
      if (onHost && x instanceof Known && sizeOf(shape) === 1 && typeof x.values[0] === 'bigint')
        return Known.of(x.dtype, [(x.values as bigint[]).reduce(onHost)], shape);
      const buffer = c.x();
      return as(reduce(buffer, axes), buffer.dtype).reshape(shape);
    },
  };
}

function placeOf(which: 'argmax' | 'argmin'): Operator['run'] {
  return (c) => {
    const [x, axis, options] = [c.x(), c.axis(0), { keepDims: c.flag('keepdims', true) }];
    if (!c.flag('select_last_index')) return c.int64(x[which](axis, options));
    const fromEnd = x.flip(axis)[which](axis, options);
    return c.int64(fromEnd.neg().add(x.shape[axis]! - 1));
  };
}

function running(which: 'cumsum' | 'cumprod'): Operator {
  return {
    reads: [1],
    grows: true,
    run(c) {
      const axis = axisIn(c.scalar(1), c.tensor(0).ndim);
      const turned = (x: DeviceBuffer): DeviceBuffer => (c.flag('reverse') ? x.flip(axis) : x);
      const x = turned(c.x());
      const totals = x[which](axis, { dtype: x.dtype, includeInitial: c.flag('exclusive') });
      return turned(totals.slice(...x.shape.map((length) => [0, length])));
    },
  };
}

function topK(c: Call): DeviceBuffer[] {
  const [x, k, axis] = [c.x(), c.scalar(1, 'k'), c.axis(-1)];
  if (k < 0 || k > x.shape[axis]!) throw new ShapeError(`cannot take ${k} of ${x.shape[axis]} elements`);
  const places = c.flag('largest', true)
    ? x.topK(k, axis).indices
    : x.argsort(axis).slice(...x.shape.with(axis, k).map((length) => [0, length]));
  return [x.takeAlongAxis(places, axis), c.int64(places)];
}

const spatialAxes = (c: Call): number[] => indices(c.tensor(0).ndim, 2);

export const REDUCTIONS: Operators = {
  ReduceSum: { ...reduction(sum, (a, b) => a + b), grows: true },
  ReduceProd: {
    ...reduction(
      (x, axes) => x.prod(axes, { ...KEEP, dtype: widened(x.dtype) }),
      (a, b) => a * b,
    ),
    grows: true,
  },
  ReduceMax: reduction(extreme('max'), (a, b) => (a > b ? a : b)),
  ReduceMin: reduction(extreme('min'), (a, b) => (a < b ? a : b)),
  ReduceMean: reduction(mean),
  ReduceL1: { ...reduction((x, axes) => sum(x.abs(), axes)), grows: true },
  ReduceL2: reduction((x, axes) => x.norm(axes, KEEP)),
  ReduceSumSquare: { ...reduction((x, axes) => sum(wide(x).square(), axes)), grows: true },
  ReduceLogSum: reduction((x, axes) => sum(x, axes).log()),
  ReduceLogSumExp: reduction((x, axes) => (x.size === 0 ? sum(x, axes).log() : x.logSumExp(axes, KEEP))),
  GlobalAveragePool: (c) => as(mean(c.x(), spatialAxes(c)), c.x().dtype),
  GlobalMaxPool: (c) => c.x().max(spatialAxes(c), KEEP),
  GlobalLpPool: (c) => c.x().norm(spatialAxes(c), { ...KEEP, ord: c.number('p', 2) }),
  ArgMax: placeOf('argmax'),
  ArgMin: placeOf('argmin'),
  CumSum: running('cumsum'),
  CumProd: running('cumprod'),
  TopK: { reads: [1], run: topK },
};
