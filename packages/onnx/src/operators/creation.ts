import { ShapeError, where, type DeviceBuffer, type DType } from '@custos/core';
import { isFloat } from '@custos/core/backend';
import { along, as, axisIn, indices, type Call, type Operator, type Operators, type Tensor } from '../call.js';
import { widened } from '../dtypes.js';
import { Known, MAX_KNOWN } from '../known.js';
import { expanded, reshaped } from './shapes.js';

function range(c: Call): Tensor {
  const { dtype } = c.tensor(0);
  const [start, limit, delta] = [0, 1, 2].map((place) => (c.tensor(place) as Known).values[0]) as [
    number,
    number,
    number,
  ];
  // The three are all numbers or all bigints.
  const count = Math.max(Math.ceil(Number(limit - start) / Number(delta)), 0);
  if (!Number.isFinite(count)) throw new ShapeError(`there is no range from ${start} to ${limit} in steps of ${delta}`);
  const at = (i: number): number => start + (isFloat(dtype) ? i : (BigInt(i) as never)) * delta;
  if (count <= MAX_KNOWN) return Known.of(dtype, indices(count).map(at));
  // Uploading the last value checks that it fits a narrowed dtype.
  const stored = c.execution.buffer(Known.of(dtype, [at(count - 1)])).dtype;
  return as(
    c.device
      .arange(count, { dtype: widened(stored) })
      .mul(delta)
      .add(start),
    stored,
  );
}

function random(draw: (call: Call, shape: readonly number[], dtype: DType) => DeviceBuffer, isLike: boolean): Operator {
  return {
    draws: true,
    types: ['dtype'],
    run: (c) =>
      draw(
        c,
        isLike ? c.tensor(0).shape : c.array('shape'),
        c.stored(c.type('dtype', isLike ? c.tensor(0).dtype : 'f32')),
      ),
  };
}

function uniform(c: Call, shape: readonly number[], dtype: DType): DeviceBuffer {
  const low = c.number('low', 0);
  return c.execution.model
    .rng!.uniform(shape, { dtype })
    .mul(c.number('high', 1) - low)
    .add(low);
}

function normal(c: Call, shape: readonly number[], dtype: DType): DeviceBuffer {
  return c.execution.model.rng!.normal(shape, { dtype }).mul(c.number('scale', 1)).add(c.number('mean', 0));
}

export const CREATION: Operators = {
  ConstantOfShape: {
    folds: true,
    reads: [0],
    run: (c) => expanded(c, reshaped(c.constant('value') ?? Known.of('f32', [0]), []), c.list(0)),
  },
  Range: { folds: true, reads: [0, 1, 2], run: range },
  EyeLike: {
    types: ['dtype'],
    run(c) {
      const { shape, dtype } = c.tensor(0);
      if (shape.length !== 2) throw new ShapeError(`it needs two axes, not ${shape.length}`);
      return c.device.eye(shape[0]!, {
        columns: shape[1]!,
        diagonal: c.number('k', 0),
        dtype: c.stored(c.type('dtype', dtype)),
      });
    },
  },
  OneHot: {
    reads: [1],
    fixed: [2],
    run(c) {
      const [given, depth, values] = [c.indices(0), Math.trunc(c.scalar(1)), c.x(2)];
      const axis = axisIn(c.number('axis', -1), given.ndim + 1);
      const places = (isFloat(given.dtype) ? given.cast('i32') : given).unsqueeze(axis);
      const classes = along(c.device.arange(depth), axis, places.ndim);
      return where(places.eq(classes).or(places.eq(classes.sub(depth))), values.slice(1), values.slice(0));
    },
  },
  RandomUniform: random(uniform, false),
  RandomUniformLike: random(uniform, true),
  RandomNormal: random(normal, false),
  RandomNormalLike: random(normal, true),
  Bernoulli: random((c, _, dtype) => as(c.execution.model.rng!.bernoulli(c.x()), dtype), true),
  Dropout: {
    draws: true,
    reads: [1, 2],
    run(c) {
      const [x, ratio] = [c.x(), c.scalar(2, '', 0) ? c.scalar(1, '', 0.5) : 0];
      if (ratio === 0)
        return [x, c.wants(1) ? c.device.ones(x.shape, { dtype: c.node.opset < 10 ? x.dtype : 'bool' }) : undefined];
      const kept = c.execution.model.rng!.bernoulli(1 - ratio, x.shape);
      return [where(kept, x.div(1 - ratio), 0), kept];
    },
  },
};
