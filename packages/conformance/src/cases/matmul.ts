import type { DType } from '@custos/core';
import type { Program } from '../agree.js';
import type { Case } from '../context.js';
import { generated, listed, spanning, uniform, whole } from '../data.js';
import type { Shape } from '../oracle/table.js';
import { agreement, bothWays, FLOATS, group, shapeName } from './define.js';

/** Rows, inner length and columns: under, at and past the usual tile sizes, and thin in each direction. */
const SIZES = [
  [1, 1, 1],
  [3, 5, 7],
  [17, 1, 19],
  [64, 64, 64],
  [65, 33, 129],
  [128, 256, 10],
  [1, 300, 257],
  [1025, 70, 1],
  [3, 5001, 2],
  [256, 32, 256],
  [131, 530, 70],
  [530, 9, 1100],
] as const;

const LAYOUTS: Record<string, [Shape, Shape, Program]> = {
  'two vectors': [[301], [301], (a, b) => a.matmul(b)],
  'a vector and a batch': [[9], [3, 9, 5], (a, b) => a.matmul(b)],
  'a batch and a vector': [[3, 5, 9], [9], (a, b) => a.matmul(b)],
  'two batches': [[5, 17, 9], [5, 9, 33], (a, b) => a.matmul(b)],
  'transposed batches': [[5, 9, 17], [5, 33, 9], (a, b) => a.mT.matmul(b.mT)],
  'a batch and one matrix': [[4, 6, 20], [20, 7], (a, b) => a.matmul(b)],
  'one matrix and a batch': [[6, 20], [4, 20, 7], (a, b) => a.matmul(b)],
  'batches broadcast both ways': [[3, 1, 4, 5], [2, 5, 6], (a, b) => a.matmul(b)],
  'over 65,535 small matrices': [[66_000, 2, 2], [66_000, 2, 2], (a, b) => a.matmul(b)],
  'windows of larger matrices': [
    [40, 50],
    [50, 45],
    (a, b) => a.slice([1, 34], [3, 39]).matmul(b.slice([2, 38], [1, 41])),
  ],
  'reversed and stepped views': [[12, 20], [10, 9], (a, b) => a.slice(null, [null, null, 2]).matmul(b.flip(0))],
  'a broadcast row': [[8], [8, 5], (a, b) => a.broadcastTo([6, 8]).matmul(b)],
  'one buffer on both sides': [[30, 21], [], (a) => [a.matmul(a.T), a.T.matmul(a)]],
  'no inner length, into recycled memory': [[4, 0], [0, 4], (a, b) => a.matmul(b)],
  'a bias and a ReLU after it': [
    [33, 40],
    [41, 24],
    (a, b) =>
      a
        .matmul(b.slice([1]))
        .add(b.slice(0))
        .relu(),
  ],
  'a result assigned to its own operand': [[40, 40], [40, 40], (a, b) => a.assign(a.matmul(b)).clone()],
};

function plain([m, k, n]: readonly [number, number, number]): Case {
  return agreement(
    `f32 ${shapeName([m, k])} by ${shapeName([k, n])}`,
    () => [whole('f32', [m, k], 1), whole('f32', [k, n], 2)],
    (a, b) => a.matmul(b),
  );
}

function transposes(dtype: DType, [m, k, n]: readonly [number, number, number]): Case {
  return agreement(
    `${dtype} ${shapeName([m, k])} by ${shapeName([k, n])}, with each side transposed or not`,
    () => [whole(dtype, [m, k], 1, -3, 3), whole(dtype, [k, n], 2, -3, 3)],
    (a, b) => {
      const [aByColumns, bByColumns] = [a.T.contiguous().T, b.T.contiguous().T];
      return [a.matmul(b), aByColumns.matmul(b), a.matmul(bByColumns), aByColumns.matmul(bByColumns)];
    },
    {
      oracle: (a, b) => new Array(4).fill(a.matmul(b)),
    },
  );
}

export function matmulCases(thorough: boolean): Case[] {
  const sizes = group('matmul', [
    SIZES.map((size, i) => (thorough || i % 3 === 1 ? transposes('f32', size) : plain(size))),
    thorough ? FLOATS.slice(1).flatMap((dtype) => SIZES.slice(0, -2).map((size) => transposes(dtype, size))) : [],
  ]);
  const others = group('matmul', [
    Object.entries(LAYOUTS).map(([name, [a, b, program]]) =>
      agreement(name, () => [whole('f32', a, 1), whole('f32', b, 2)], program),
    ),
    FLOATS.map((dtype) =>
      agreement(
        `${dtype} fractions keep their full precision`,
        () => [uniform(dtype, [72, 136], 1), uniform(dtype, [136, 80], 2)],
        (a, b) => a.matmul(b),
      ),
    ),
    (['f16', 'bf16'] as const).map((dtype) =>
      agreement(
        `${dtype} accumulates in f32`,
        () => [generated(dtype, [8, 8192], () => 1), generated(dtype, [8192, 8], (i) => (i < 8 ? 2048 : 1))],
        (a, b) => a.matmul(b),
      ),
    ),
    (['i32', 'u8', 'i64'] as const).map((dtype) =>
      agreement(
        `${dtype} wraps`,
        () => [spanning(dtype, [5, 9], 1), spanning(dtype, [9, 4], 2)],
        (a, b) => a.matmul(b),
      ),
    ),
    agreement(
      'NaN and infinity reach only their own rows and columns',
      () => [listed('f32', [1, 2, NaN, 1, 3, 4], [3, 2]), listed('f32', [1, Infinity, 0, 2, 1, 0], [2, 3])],
      (a, b) => a.matmul(b),
    ),
  ]);
  // The sizes are chosen for gemm's tiles, and cost a reduction many kernels.
  return [...(thorough ? bothWays('gemm', sizes) : sizes), ...bothWays('gemm', others)];
}
