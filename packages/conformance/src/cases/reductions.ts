import { DTYPES, type DType } from '@custos/core';
import type { Tensor } from '../agree.js';
import type { Case } from '../context.js';
import { generated, listed, spanning, uniform, whole } from '../data.js';
import { isFloat, sumTypeOf } from '../oracle/dtypes.js';
import type { Axes, Reference } from '../oracle/reference.js';
import type { Shape } from '../oracle/table.js';
import { agreement, byName, FLOATS, fused, group, shapeName } from './define.js';

/** Whole vectors; short, middling and long rows, few and many; columns; and axes that do not merge. */
const GEOMETRIES: readonly (readonly [Shape, Axes])[] = [
  ...[1, 2, 33, 1000, 4097, 65_537, 1_048_580].map((length) => [[length], undefined] as const),
  ...[
    [70_001, 2],
    [1001, 10],
    [129, 32],
    [65, 100],
    [33, 1024],
    [7, 4097],
    [3, 100_003],
  ].map((shape) => [shape, 1] as const),
  ...[
    [2, 70_001],
    [10, 1001],
    [128, 256],
    [257, 1023],
    [4097, 36],
    [100_003, 3],
  ].map((shape) => [shape, 0] as const),
  [[5, 300, 17], 1],
  [
    [40, 9, 64],
    [0, 2],
  ],
  [
    [3, 4, 5, 6, 7],
    [1, 3],
  ],
];

const geometryName = (shape: Shape, axes: Axes): string =>
  `${shapeName(shape)} over ${axes === undefined ? 'all axes' : `axis ${String(axes)}`}`;

function sums(list: typeof GEOMETRIES): Case[] {
  return list.map(([shape, axes]) =>
    agreement(
      `f32 sum of ${geometryName(shape, axes)}`,
      () => [whole('f32', shape)],
      (x) => x.sum(axes),
    ),
  );
}

function geometries(dtype: DType, list: typeof GEOMETRIES): Case[] {
  return list.map(([shape, axes]) =>
    agreement(
      `${dtype} sum and first maximum of ${geometryName(shape, axes)}`,
      // The second has few enough values that a long row's maximum comes many times.
      () => [whole(dtype, shape), whole(dtype, shape, 2, 0, 120)],
      (x, y) => ({ sum: x.sum(axes), argmax: y.argmax(axes) }),
    ),
  );
}

function everyReduction(dtype: DType): Case {
  const shape = [6, 37];
  const names = (['sum', 'prod', 'max', 'min', 'argmax', 'argmin', 'any', 'all', 'mean'] as const).filter(
    (name) => dtype !== 'bool' || !name.startsWith('arg'),
  );
  const input = (): Reference => {
    const x = isFloat(dtype) ? uniform(dtype, shape, 1, -1.5, 1.5) : spanning(dtype, shape);
    x.slice(0).fill(0);
    x.slice(1).fill(1);
    if (!isFloat(dtype) && dtype !== 'bool') x.slice(2).assign(x.slice(2).or(1));
    return x;
  };
  return fused(
    `every reduction of ${dtype}`,
    () => [input()],
    (x) => byName(names, (name) => x[name](1, name === 'sum' || name === 'prod' ? { dtype: sumTypeOf(dtype) } : {})),
  );
}

/** Rows that hold one NaN or infinity: first, last, or anywhere between. */
function poisoned(length: number): Reference {
  const x = whole('f32', [9, length]);
  const places = [0, length - 1, length >> 1];
  [NaN, Infinity, -Infinity].forEach((value, kind) => {
    places.forEach((place, i) => x.slice(3 * kind + i, place).fill(value));
  });
  x.slice(2, length - 1).fill(NaN);
  x.slice(8).fill(-Infinity);
  return x;
}

function layerNorm(x: Tensor, gain: Tensor): Tensor {
  const centred = x.sub(x.mean(-1, { keepDims: true }));
  return centred.mul(centred.mul(centred).mean(-1, { keepDims: true }).add(1e-5).rsqrt()).mul(gain);
}

const ROW_SHAPES = [
  [1001, 2],
  [128, 10],
  [67, 33],
  [9, 256],
  [5, 1000],
  [4, 4096],
  [3, 4097],
  [2, 20_000],
  [2, 100_000],
];

function accuracy(dtype: DType, shape: Shape, axes: Axes): Case {
  // Adding one value again and again rounds the same way each time, so a running sum drifts far.
  const input = (): Reference[] => [generated(dtype, shape, () => (dtype === 'f16' ? 0.01 : 0.1))];
  return agreement(`accuracy of the ${dtype} sum of ${geometryName(shape, axes)}`, input, (x) => x.sum(axes));
}

export function reductionCases(thorough: boolean): Case[] {
  const few = GEOMETRIES.filter(([shape]) => ['65537', '1001,10', '65,100', '257,1023'].includes(String(shape)));
  return group('reductions', [
    sums(thorough ? [] : GEOMETRIES.filter((geometry) => !few.includes(geometry))),
    geometries('f32', thorough ? GEOMETRIES : few),
    ...(thorough ? (['u8', 'i32', 'i64', 'f16', 'f64'] as const) : []).map((dtype) => geometries(dtype, few)),
    (thorough ? DTYPES : (['f32', 'bool', 'i8', 'u32', 'f16', 'i64', 'f64'] as const)).map(everyReduction),
    agreement(
      'sums of reversed, stepped, transposed and broadcast views',
      () => [whole('f32', [70, 131])],
      (x) => [
        x.flip(1).sum(1),
        x.slice(null, [1, null, 3]).sum(1),
        x.slice([1], [1]).sum(),
        x.T.sum(0, { keepDims: true }),
        x.slice(0).broadcastTo([50, 131]).sum(0),
      ],
    ),
    agreement(
      'argmax counts in the order of the view',
      () => [whole('f32', [70, 131])],
      (x) => [x.T.argmax(), x.flip(1).argmax(1), x.flip(0).argmax(0)],
    ),
    (thorough ? [5, 3000, 70_000] : [5, 70_000]).map((length) =>
      fused(
        `NaN and infinities in rows of ${length}`,
        () => [poisoned(length)],
        (x) => byName(['sum', 'max', 'min', 'argmax', 'argmin'], (name) => x[name](1)),
      ),
    ),
    fused(
      'NaN and infinities in columns',
      () => [poisoned(3000).T],
      (x) => byName(['sum', 'max', 'min', 'argmax', 'argmin'], (name) => x[name](0)),
    ),
    accuracy('f32', [2_000_003], undefined),
    accuracy('f32', [300_000, 4], 0),
    accuracy('f32', [16_384, 64], 0),
    accuracy('f32', [16, 65_536], 1),
    accuracy('f16', [100_000], undefined),
    accuracy('bf16', [100_000], undefined),
    accuracy('f64', [300_001], undefined),
    agreement(
      'expressions before and after a sum',
      () => [whole('f32', [50, 300], 1), whole('f32', [300], 2), whole('f32', [50], 3)],
      (a, b, c) => a.sub(b).mul(a.sub(b)).sum(1).add(c),
    ),
    agreement(
      'the variance of values far from zero',
      () => [uniform('f32', [4, 1000], 1, 999, 1001)],
      (x) => ({ variance: x.variance(1), std: x.std(0) }),
    ),
    ROW_SHAPES.map((shape) =>
      agreement(
        `softmax of ${shapeName(shape)}`,
        () => [uniform('f32', shape, 1, -8, 8)],
        (x) => x.softmax(),
      ),
    ),
    ROW_SHAPES.filter((_, i) => thorough || i % 4 === 1).map((shape) =>
      fused(
        `layer normalisation of ${shapeName(shape)}`,
        () => [uniform('f32', shape, 1, -1, 3), uniform('f32', shape.slice(1), 2)],
        layerNorm,
      ),
    ),
    agreement(
      'softmax down columns',
      () => [uniform('f32', [300, 70], 1, -8, 8)],
      (x) => x.softmax(0),
    ),
    agreement(
      'softmax and its kin on huge and masked scores',
      () => [listed('f32', [1000, 999, -1000, 0, -Infinity, 1, -2000, -2001, -2002], [3, 3])],
      (x) => ({ softmax: x.softmax(), logSoftmax: x.logSoftmax(), logSumExp: x.logSumExp(1) }),
    ),
    FLOATS.slice(1).map((dtype) =>
      fused(
        `softmax and variance of ${dtype}`,
        () => [uniform(dtype, [5, 301], 1, -3, 3)],
        (x) => ({
          softmax: x.softmax(),
          variance: x.variance(1),
        }),
      ),
    ),
  ]);
}
