import { linear, type DType } from '@custos/core';
import { asBuffer, asTensor, type Tensor } from '../agree.js';
import type { Case } from '../context.js';
import { generated, listed, spanning, uniform, whole } from '../data.js';
import { linearOf, plainWeights } from '../oracle/linear.js';
import { Reference } from '../oracle/reference.js';
import { agreement, bothWays, group, shapeName } from './define.js';
import { EPILOGUES, inTurn, type EpilogueName } from './epilogues.js';

export const ROWS = [1, 2, 5, 16, 77, 1000] as const;
export const NARROW_FLOATS = ['f32', 'bf16', 'f16'] as const;

type Size = readonly [rows: number, inner: number, columns: number];

/** How a matrix lies: the shape that is stored, and the view of that. */
interface Layout {
  stored(rows: number, columns: number): number[];
  view(stored: Tensor): Tensor;
}

const padded = (before: number, after: number): Layout => ({
  stored: (rows, columns) => [rows, before + columns + after],
  view: (stored) => stored.slice(null, [before, -after]),
});

export const LAYOUTS = {
  'by rows': { stored: (rows, columns) => [rows, columns], view: (stored) => stored },
  'by columns': { stored: (rows, columns) => [columns, rows], view: (stored) => stored.T },
  'out of line': padded(1, 2),
  'in longer rows': padded(8, 8),
  'with gaps': { stored: (rows, columns) => [rows, 2 * columns], view: (stored) => stored.slice(null, [0, null, 2]) },
} satisfies Record<string, Layout>;

export type LayoutName = keyof typeof LAYOUTS;

export function layer(x: Tensor, w: Tensor, bias?: Tensor): Tensor {
  if (x instanceof Reference) return linearOf(x, plainWeights(w), bias);
  return asTensor(linear(asBuffer(x), asBuffer(w), { bias: bias && asBuffer(bias) }));
}

function sweep(
  [m, k, n]: Size,
  [input, weight, bias]: readonly [DType, DType, DType?],
  after: EpilogueName,
  layouts: readonly [LayoutName, LayoutName] = ['by rows', 'by rows'],
): Case {
  const [left, right] = [LAYOUTS[layouts[0]], LAYOUTS[layouts[1]]];
  return agreement(
    `${input} ${shapeName([m, k])} ${layouts[0]}, with ${weight} ${shapeName([n, k])} ${layouts[1]}, ` +
      `${bias ?? 'no'} bias, then ${after}`,
    () => [
      whole(input, left.stored(m, k), 1, -3, 3),
      whole(weight, right.stored(n, k), 2, -3, 3),
      whole(bias ?? 'f32', [n], 3),
      whole(input, [m, n], 4, -3, 3),
    ],
    (x, w, addend, other) => EPILOGUES[after](layer(left.view(x), right.view(w), bias && addend), other),
  );
}

/** Inner lengths and columns. A prime count, so that they meet every dtype and number of rows. */
const SIZES = [
  [64, 64],
  [301, 37],
  [520, 130],
  [7, 257],
  [2048, 24],
  [96, 200],
  [1031, 3],
] as const;

function wideSweep(): Case[] {
  const pairs = NARROW_FLOATS.flatMap((input) => NARROW_FLOATS.map((weight) => [input, weight] as const));
  const mixed = ROWS.flatMap((m, row) =>
    pairs.map(([input, weight], pair) => {
      const turn = row * pairs.length + pair;
      const [k, n] = SIZES[turn % SIZES.length]!;
      const bias = [input, undefined, 'f32' as const, weight][turn % 4];
      const layouts = [pair % 2 ? inTurn(LAYOUTS, row + (turn >> 1)) : 'by rows', inTurn(LAYOUTS, turn)] as const;
      return sweep(
        [m, k, n],
        [input, weight, ...(bias ? ([bias] as const) : ([] as const))],
        inTurn(EPILOGUES, turn),
        layouts,
      );
    }),
  );
  const layers = ROWS.flatMap((m, row) =>
    NARROW_FLOATS.map((dtype, place) => {
      const [k, n] = m > 16 ? [256, 136] : [1024, 520];
      return sweep([m, k, n], [dtype, dtype, dtype], inTurn(EPILOGUES, row + place));
    }),
  );
  return [
    ...mixed,
    ...layers,
    sweep([1, 20_000, 5], ['f32', 'bf16', 'f32'], 'a residual'),
    sweep([20, 9000, 33], ['f32', 'f32', 'f32'], 'a ReLU'),
    sweep([1, 16, 70_001], ['f32', 'f16'], 'a residual'),
  ];
}

function integerProduct([m, k, n]: Size, layout: LayoutName): Case {
  const { stored, view } = LAYOUTS[layout];
  return agreement(
    `i8 ${shapeName([m, k])} by ${shapeName([k, n])} ${layout} into i32, and scaled`,
    () => [whole('i8', [m, k], 1, -128, 127), whole('i8', stored(k, n), 2, -128, 127), whole('f32', [n], 3)],
    (a, b, scales) => {
      const product = (right: Tensor): Tensor =>
        a instanceof Reference
          ? a.cast('i32').matmul(right.cast('i32'))
          : asTensor(asBuffer(a).matmul(asBuffer(right), { dtype: 'i32' }));
      return [product(view(b)), product(view(b.not())).cast('f32').mul(scales)];
    },
  );
}

function specialCases(): Case[] {
  const halves = ['f16', 'bf16'] as const;
  return [
    ...[1, 3, 40].flatMap((m) => [
      ...NARROW_FLOATS.map((dtype, place) =>
        agreement(
          `${m} rows of ${dtype} fractions keep their precision`,
          () => [
            uniform(dtype, [m, 136], 1),
            uniform(NARROW_FLOATS[(place + m) % 3]!, [72, 136], 2),
            uniform('f32', [72], 3),
          ],
          layer,
        ),
      ),
      ...halves.map((dtype) =>
        agreement(
          `${m} rows of ${dtype} are summed in f32, and rounded after the bias`,
          () => [
            generated(dtype, [m, 4104], () => 1),
            generated(dtype, [8, 4104], (i) => (i % 4104 === 0 ? 2048 : 1)),
            generated(dtype, [8], () => -6144),
          ],
          layer,
        ),
      ),
      sweep([m, 37, 19], ['f64', m === 3 ? 'f32' : 'f64', 'f64'], 'a residual'),
      sweep([m, 37, 19], ['f16', 'f64', 'f64'], 'a ReLU'),
      integerProduct([m, 203, 45], 'by columns'),
      integerProduct([m, 256, 72], m === 3 ? 'out of line' : 'by rows'),
    ]),
    ...halves.map((dtype) =>
      agreement(
        `matmul of ${dtype} into f32 keeps the digits of the sums`,
        () => [uniform(dtype, [3, 33, 72], 1), uniform(dtype, [3, 72, 40], 2), uniform('f32', [72, 40], 3)],
        (a, b, wide) => [
          asTensor(asBuffer(a).matmul(asBuffer(b), { dtype: 'f32' })),
          a.matmul(wide),
          b.mT.matmul(wide),
        ],
        {
          oracle: (a, b, wide) =>
            [b, wide].map((w) => a.cast('f32').matmul(w.cast('f32'))).concat(b.mT.cast('f32').matmul(wide)),
        },
      ),
    ),
    agreement(
      'i8 wraps in its own dtype',
      () => [spanning('i8', [9, 70], 1), spanning('i8', [70, 12], 2)],
      (a, b) => a.matmul(b),
    ),
    agreement(
      'batches of products take an epilogue that differs for each',
      () => [whole('f32', [3, 17, 9], 1), whole('bf16', [3, 9, 20], 2), whole('f32', [3, 1, 20], 3)],
      (a, b, bias) => a.matmul(b).add(bias).relu(),
    ),
    agreement(
      'leading axes are rows, however they lie',
      () => [whole('f32', [3, 4, 24], 1), whole('bf16', [10, 24], 2), whole('f32', [20], 3)],
      (x, w, bias) =>
        [x, x.permute([1, 0, 2]), x.slice(1, 2)].map((rows) => layer(rows, w, bias.slice([null, null, -2]))),
    ),
    agreement(
      'with no inner length, the result is the bias',
      () => [whole('f32', [3, 0], 1), whole('f32', [5, 0], 2), whole('f32', [5], 3)],
      (x, w, bias) => [layer(x, w, bias), layer(x, w)],
    ),
    agreement(
      'NaN and infinity reach only their own rows and columns',
      () => [listed('f32', [1, 2, NaN, 1, 3, 4], [3, 2]), listed('bf16', [1, 2, Infinity, 1, 0, 0], [3, 2])],
      (x, w) => layer(x, w),
    ),
  ];
}

export function linearCases(thorough: boolean): Case[] {
  const [first, ...others] = group('linear', [
    sweep([5, 72, 37], ['f32', 'bf16', 'f32'], 'a residual'),
    sweep([37, 72, 41], ['f32', 'f32', 'f32'], 'a ReLU'),
  ]);
  if (!thorough) return [...bothWays('fusedGemm', [first!]), ...others];
  const swept = group('linear', wideSweep());
  return [
    ...bothWays('fusedGemm', [first!, ...others, ...group('linear', specialCases())]),
    // The decomposition has few paths, and a part of the sweep takes them all.
    ...swept.flatMap((each, place) => (place % 6 === 1 ? bothWays('fusedGemm', [each]) : each)),
  ];
}
