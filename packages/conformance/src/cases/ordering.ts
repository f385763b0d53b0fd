/** Running sums and sorting. */
import { DTYPES } from '@custos/core';
import type { Case } from '../context.js';
import { generated, listed, spanning, specialValues, uniform, whole } from '../data.js';
import { isFloat, sumTypeOf } from '../oracle/dtypes.js';
import { Reference } from '../oracle/reference.js';
import { agreement, group, shapeName } from './define.js';

const SHAPES = [[1], [2], [100], [1024], [1025], [5000], [300_007], [1001, 3], [70, 65], [5, 2049], [3, 20_001]];

export function orderingCases(thorough: boolean): Case[] {
  const sortDTypes = thorough ? DTYPES : (['f32', 'i32', 'u8', 'f16', 'i64', 'f64'] as const);
  const scanDTypes = thorough ? DTYPES : (['bool', 'u32', 'f16', 'i64', 'f64'] as const);
  return [
    ...group('cumsum', [
      SHAPES.map((shape) =>
        agreement(
          `along ${shapeName(shape)}`,
          () => [whole('f32', shape)],
          (x) => x.cumsum(),
        ),
      ),
      agreement(
        'down columns, along a middle axis and through views',
        () => [whole('f32', [6, 300, 7])],
        (x) => [x.cumsum(0), x.cumsum(1), x.flip(1).cumsum(1), x.slice(null, [1, null, 2]).cumsum()],
      ),
      scanDTypes.map((dtype) =>
        agreement(
          `of ${dtype}`,
          () => [(isFloat(dtype) ? uniform : spanning)(dtype, [3, 200])],
          (x) => x.cumsum(-1, { dtype: sumTypeOf(dtype) }),
        ),
      ),
      agreement(
        'accuracy along a long row',
        () => [generated('f32', [500_000], () => 0.1)],
        (x) => x.cumsum(),
      ),
      agreement(
        'accuracy down long columns',
        () => [generated('f32', [50_000, 4], () => 0.1)],
        (x) => x.cumsum(0),
      ),
      agreement(
        'an infinity or NaN spoils only what follows it',
        () => [listed('f32', [1, 2, Infinity, 3, 4, 1, 2, 3, NaN, 4], [2, 5])],
        (x) => x.cumsum(),
      ),
    ]),
    ...group('sort', [
      SHAPES.map((shape) =>
        agreement(
          `values, stable places and the top of ${shapeName(shape)}`,
          () => [
            whole(
              'f32',
              shape.map((length) => Math.min(length, 100_003)),
              1,
              -300,
              300,
            ),
          ],
          (x) => ({ sort: x.sort(), argsort: x.argsort(), ...x.topK(Math.min(10, x.shape.at(-1)!)) }),
        ),
      ),
      agreement(
        'down columns and through views',
        () => [whole('f32', [3, 70, 5])],
        (x) => ({ middle: x.argsort(1), reversed: x.flip(1).argsort(1), first: x.sort(0), ...x.topK(4, 1) }),
      ),
      agreement(
        'long columns, and a long topK',
        () => [whole('f32', [4500, 3], 1, -300, 300)],
        (x) => ({ argsort: x.flip(0).argsort(0), ...x.topK(2000, 0) }),
      ),
      agreement(
        'topK of one, of many and of all',
        () => [uniform('f32', [2, 3000])],
        (x) => [1, 700, 3000].flatMap((count) => Object.values(x.topK(count))),
      ),
      agreement(
        'rows that are in order, reversed or all equal',
        () => [generated('f32', [3, 3000], (i) => [i, -i, 5][Math.floor(i / 3000)]!)],
        (x) => ({ argsort: x.argsort(), ...x.topK(10) }),
      ),
      sortDTypes.flatMap((dtype) =>
        (thorough || ['f32', 'u8', 'f64'].includes(dtype) ? [40, 5000] : [40]).map((count) =>
          agreement(
            `special values among ${count} others of ${dtype}`,
            () => {
              const special = listed(dtype, specialValues(dtype));
              return [Reference.concat([special, spanning(dtype, [count]), special.flip(0)], 0)];
            },
            (x) => ({ sort: x.sort(), argsort: x.argsort(), ...x.topK(10) }),
          ),
        ),
      ),
    ]),
  ];
}
