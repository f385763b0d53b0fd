import { ShapeError, stack, where, type DeviceBuffer } from '@custos/core';
import { contiguousStrides, sizeOf } from '@custos/core/backend';
import {
  along,
  axisIn,
  indices,
  type Call,
  type Operator,
  type Operators,
  type Results,
  type Steps,
  type Tensor,
} from '../call.js';
import { showShape } from '../errors.js';
import { Known, MAX_KNOWN, sameShape } from '../known.js';

const COMBINE = { none: 'set', add: 'add', max: 'max', min: 'min' } as const;

/** Counts negative places from the end. One out of range is an `IndexError`, and never a place in another row. */
export function checked(c: Call, places: DeviceBuffer, length: number): DeviceBuffer {
  return c.device.arange(length).take(places, 0);
}

/** Places in the first axes of `shape`, taken as one, from a coordinate along each. */
function flattened(c: Call, coordinates: readonly DeviceBuffer[], shape: readonly number[]): DeviceBuffer {
  const leading = shape.slice(0, coordinates.length);
  const dtype = sizeOf(leading) < 2 ** 31 ? 'i32' : 'i64';
  return contiguousStrides(leading).reduce<DeviceBuffer>(
    (sum, stride, axis) => sum.add(coordinates[axis]!.cast(dtype).mul(stride)),
    c.device.zeros([], { dtype }),
  );
}

/** `x` with the indexed axes as one, and the place in it that each row of the indices names. */
function rowsOf(c: Call, batchAxes: number): [rows: DeviceBuffer, places: DeviceBuffer] {
  const [x, given] = [c.x(), c.indices(1)];
  const [outer, depth] = [given.shape.slice(0, -1), batchAxes + given.shape.at(-1)!];
  if (!(depth <= x.ndim) || batchAxes < 0 || !sameShape(outer.slice(0, batchAxes), x.shape.slice(0, batchAxes)))
    throw new ShapeError(`indices of ${showShape(given.shape)} do not fit ${showShape(x.shape)}`);
  const coordinates = x.shape
    .slice(0, depth)
    .map((length, axis) =>
      axis < batchAxes
        ? along(c.device.arange(length), axis, outer.length)
        : checked(c, given.slice('...', axis - batchAxes), length),
    );
  return [
    x.reshape([sizeOf(x.shape.slice(0, depth)), ...x.shape.slice(depth)]),
    flattened(c, coordinates, x.shape).broadcastTo(outer),
  ];
}

function scattering(locate: (call: Call) => [rows: DeviceBuffer, places: DeviceBuffer]): Operator {
  return {
    choices: { reduction: Object.keys(COMBINE) },
    run(c) {
      const [rows, places] = locate(c);
      const combine = COMBINE[c.string('reduction', 'none') as keyof typeof COMBINE];
      return rows.scatter(places, c.x(2), 0, { combine }).reshape(c.tensor(0).shape);
    },
  };
}

/** The indices, which may be shorter than the data along the other axes. */
function elementIndices(c: Call, axis: number): DeviceBuffer {
  const [{ shape }, given] = [c.tensor(0), c.indices(1)];
  if (given.ndim !== shape.length || given.shape.some((length, each) => each !== axis && length > shape[each]!))
    throw new ShapeError(`indices of ${showShape(given.shape)} do not fit ${showShape(shape)}`);
  return given;
}

const SCATTER_ELEMENTS = scattering((c) => {
  const [x, axis] = [c.x(), c.axis(0)];
  const given = elementIndices(c, axis);
  const coordinates = given.shape.map((length, each) =>
    each === axis ? checked(c, given, x.shape[axis]!) : along(c.device.arange(length), each, x.ndim),
  );
  return [x.reshape([x.size]), flattened(c, coordinates, x.shape)];
});

function gather(c: Call): Tensor {
  const [x, given, axis] = [c.tensor(0), c.tensor(1), c.axis(0)];
  if (x instanceof Known && given instanceof Known && sizeOf(x.shape.with(axis, given.size)) <= MAX_KNOWN)
    return x.take(given, axis);
  if (given instanceof Known && given.ndim === 0)
    return c.x().slice(...indices(axis).map(() => null), given.numbers[0]!);
  return c.x().take(c.indices(1), axis);
}

function* unique(c: Call): Steps<Results> {
  const axis = c.node.attributes.has('axis') ? c.axis(0) : undefined;
  const rows = (): DeviceBuffer => (axis === undefined ? c.x().reshape([c.tensor(0).size]) : c.x().moveAxis(axis, 0));
  const [{ values, shape }] = (yield* c.read([rows()])) as [Known];
  const width = sizeOf(shape.slice(1));
  const groups = new Map<string, number[]>();
  for (const row of indices(shape[0]!)) {
    const key = values.slice(row * width, (row + 1) * width).join();
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  const found = [...groups.values()];
  if (c.flag('sorted', true))
    found.sort(([a], [b]) => {
      for (let i = 0; i < width; i++) {
        const [x, y] = [values[a! * width + i]!, values[b! * width + i]!];
        const order = x < y ? -1 : x > y ? 1 : Number(Number.isNaN(x)) - Number(Number.isNaN(y));
        if (order) return order;
      }
      return 0;
    });
  const inverse = new Int32Array(shape[0]!);
  for (const [place, members] of found.entries()) for (const row of members) inverse[row] = place;
  const firsts = Int32Array.from(found, ([first]) => first!);
  const lists = [firsts, inverse, found.map((members) => members.length)].map((list) => Known.of('i64', list));
  return [
    rows()
      .take(firsts, 0)
      .moveAxis(0, axis ?? 0),
    ...lists,
  ];
}

export const INDEXING: Operators = {
  Gather: { folds: true, run: gather },
  GatherElements(c) {
    const axis = c.axis(0);
    const given = elementIndices(c, axis);
    return c
      .x()
      .slice(...given.shape.map((length, each) => (each === axis ? null : [0, length])))
      .takeAlongAxis(given, axis);
  },
  GatherND(c) {
    const [rows, places] = rowsOf(c, c.number('batch_dims', 0));
    return rows.take(places, 0);
  },
  Scatter: SCATTER_ELEMENTS,
  ScatterElements: SCATTER_ELEMENTS,
  ScatterND: scattering((c) => rowsOf(c, 0)),
  TensorScatter: {
    choices: { mode: ['linear', 'circular'] },
    run(c) {
      const axis = c.axis(-2);
      const [cache, update] = [c.x().moveAxis(axis, 1), c.x(1).moveAxis(axis, 1)];
      const [batch, length] = cache.shape as [number, number];
      const starts = c.has(2) ? c.indices(2).reshape([batch, 1]) : c.device.zeros([batch, 1], { dtype: 'i32' });
      const places = starts.add(c.device.arange(update.shape[1]!));
      const inRow = c.string('mode', 'linear') === 'circular' ? places.mod(length) : checked(c, places, length);
      const rows = flattened(c, [c.device.arange(batch).unsqueeze(1), inRow], cache.shape);
      return cache
        .reshape([batch * length, ...cache.shape.slice(2)])
        .scatter(rows, update, 0)
        .reshape(cache.shape)
        .moveAxis(1, axis);
    },
  },
  ReverseSequence(c) {
    const x = c.x();
    const [time, batch] = [axisIn(c.number('time_axis', 0), 2), axisIn(c.number('batch_axis', 1), 2)];
    return reversedWithin(x, along(c.indices(1), batch, x.ndim), time);
  },
  *NonZero(c) {
    const [count] = yield* c.read([c.x().countNonzero()]);
    const [x, total] = [c.x(), count!.numbers[0]!];
    if (x.ndim === 0 || total === 0) return c.device.zeros([x.ndim, total], { dtype: c.stored('i64') });
    return c.int64(stack(x.nonzeroPadded(total).indices));
  },
  *Compress(c) {
    const [count] = yield* c.read([c.x(1).countNonzero()]);
    const [places] = c.x(1).nonzeroPadded(count!.numbers[0]!).indices;
    return c.node.attributes.has('axis')
      ? c.x().take(places!, c.axis(0))
      : c
          .x()
          .reshape([c.tensor(0).size])
          .take(places!, 0);
  },
  Unique: unique,
};

/** Reverses the first `lengths` elements along `axis`. */
export function reversedWithin(x: DeviceBuffer, lengths: DeviceBuffer, axis: number): DeviceBuffer {
  const steps = along(x.device.arange(x.shape[axis]!), axis, x.ndim);
  return x.takeAlongAxis(where(steps.lt(lengths), lengths.sub(steps).sub(1), steps).broadcastTo(x.shape), axis);
}
