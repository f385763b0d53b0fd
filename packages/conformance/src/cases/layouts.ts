/** Sizes, offsets and strides that lead a backend to each of its ways of walking memory. */
import { DTYPES, type DType } from '@custos/core';
import { concat, stack, type Tensor } from '../agree.js';
import type { Case } from '../context.js';
import { spanning, whole } from '../data.js';
import type { Shape } from '../oracle/table.js';
import { agreement, group, shapeName, WIDTHS } from './define.js';

const LENGTHS = [1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 63, 65, 127, 128, 129, 255, 257, 1023, 1024, 1025, 4097];
const pair =
  (dtype: DType, a: Shape, b = a) =>
  () => [whole(dtype, a, 1, 0, 60), whole(dtype, b, 2, 0, 60)];

function tails(dtype: DType): Case[] {
  return [
    agreement(`${dtype} vectors of every tail length`, pair(dtype, [4097]), (x, y) =>
      LENGTHS.map((length) => x.slice([0, length]).add(y.slice([0, length]))),
    ),
    agreement(`${dtype} vectors that start off alignment`, pair(dtype, [300]), (x, y) =>
      [1, 2, 3, 4].map((start) => x.slice([start, start + 200 + start]).add(y.slice([1, 201 + start]))),
    ),
    agreement(`${dtype} writes to part of a buffer leave their neighbours alone`, pair(dtype, [700]), (x, y) => {
      x.slice([1, 2]).assign(y.slice([5, 6]));
      x.slice([3, 70]).assign(y.slice([0, 67]));
      x.slice([80, 211]).fill(99);
      x.slice([213, 400, 2]).assign(y.slice([1, 95]));
      x.slice([698, 500, -1]).assign(y.slice([2, 200]));
      return [];
    }),
    agreement(`${dtype} transposes`, pair(dtype, [67, 131], [132, 140]), (x, y) => [
      x.T.contiguous(),
      y.T.contiguous(),
    ]),
  ];
}

const STRIDED: Record<string, [Shape, Shape, (x: Tensor, y: Tensor) => Tensor]> = {
  'a reversed operand': [[1001], [1001], (x, y) => x.flip(0).add(y)],
  'steps of 3 and -2': [[900], [600], (x, y) => x.slice([1, null, 3]).add(y.slice([null, null, -2]))],
  'a broadcast row': [[33, 128], [128], (x, y) => x.add(y)],
  'a broadcast row of odd length': [[130, 10], [10], (x, y) => x.add(y)],
  'a broadcast column': [[33, 257], [33, 1], (x, y) => x.add(y)],
  'a row against a column': [[1, 100], [70, 1], (x, y) => x.add(y)],
  'a rank 0 operand': [[77], [], (x, y) => x.add(y)],
  'two rank 0 operands': [[], [], (x, y) => x.add(y)],
  'rows with gaps': [[40, 132], [40, 128], (x, y) => x.slice(null, [4]).add(y)],
  'one transposed operand': [[129, 65], [65, 129], (x, y) => x.T.add(y)],
  'two transposed operands': [[50, 70], [50, 70], (x, y) => x.T.add(y.T)],
  'a tall, thin transpose': [[3, 3001], [3001, 3], (x, y) => x.T.add(y)],
  'a flat, wide transpose': [[3001, 3], [3, 3001], (x, y) => x.T.add(y)],
  'batched transposes': [[3, 35, 66], [3, 66, 35], (x, y) => x.mT.add(y)],
  'a transpose of reversed axes': [[64, 40], [40, 64], (x, y) => x.flip(0).flip(1).T.add(y)],
  'rank 3 with a broadcast middle': [[5, 7, 12], [5, 1, 12], (x, y) => x.add(y)],
  'rank 6, no axes of which merge': [[2, 3, 4, 3, 2, 5], [5, 1, 3, 1, 3, 1], (x, y) => x.T.add(y)],
  'over 65,535 rows': [[70_001, 3], [70_001, 1], (x, y) => x.add(y)],
  'a long vector': [[1_100_003], [1_100_003], (x, y) => x.add(y)],
  'batched transposes of whole vectors': [[3, 68, 100], [3, 100, 68], (x, y) => x.mT.add(y)],
  'two transposes of whole vectors': [[136, 140], [132, 136], (x, y) => x.slice([4], [4]).T.add(y.T)],
  'a transpose of whole vectors and a column': [[132, 140], [140, 1], (x, y) => x.T.add(y)],
  'a large transpose': [[515, 1030], [1030, 515], (x, y) => x.T.add(y)],
};

function stencil(shape: Shape): Case {
  return agreement(
    `a stencil of five slices of ${shapeName(shape)}`,
    () => [whole('f32', shape)],
    (u) => {
      const [inner, before, after] = [[1, -1], [0, -2], [2]] as const;
      const centre = u.slice(inner, inner);
      const around = u.slice(before, inner).add(u.slice(after, inner)).add(u.slice(inner, before));
      return centre.add(around.add(u.slice(inner, after)).sub(centre.mul(4)).mul(0.125));
    },
  );
}

const matrix = (): Tensor[] => [whole('f32', [12, 12], 1, 0, 99)];

const OVERLAPS: Record<string, (x: Tensor) => unknown> = {
  'shifted up': (x) => x.slice([1]).assign(x.slice([0, -1])),
  'shifted down': (x) => x.slice([0, -1]).assign(x.slice([1])),
  reversed: (x) => x.assign(x.flip(0)),
  transposed: (x) => x.assign(x.T),
  'broadcast from one of its rows': (x) => x.assign(x.add(x.slice(3))),
  'added to its own transpose': (x) => x.assign(x.add(x.T)),
};

export function layoutCases(thorough: boolean): Case[] {
  const dtypes = thorough ? DTYPES.filter((dtype) => dtype !== 'bool') : WIDTHS;
  const strided = (dtype: DType): Case[] =>
    Object.entries(STRIDED)
      .filter(([, [shape]]) => dtype === 'f32' || shape.every((length) => length < 500))
      .map(([name, [a, b, program]]) => agreement(`${dtype} with ${name}`, pair(dtype, a, b), program));
  return group('layouts', [
    DTYPES.map((dtype) =>
      agreement(
        `${dtype} comes back as it went in`,
        () => [spanning(dtype, [3]), spanning(dtype, [7, 11])],
        () => [],
      ),
    ),
    ...dtypes.map(tails),
    ...(thorough ? WIDTHS : (['f32'] as const)).map(strided),
    [
      [9, 11],
      [66, 130],
      [603, 1028],
      [1900, 291],
    ].map(stencil),
    Object.entries(OVERLAPS).map(([name, write]) =>
      agreement(
        `a buffer assigned from itself, ${name}`,
        () => [whole('f32', [90, 90], 1, 0, 999)],
        (x) => {
          write(x);
          return [];
        },
      ),
    ),
    agreement('slices of every form', matrix, (x) => [
      x.slice(2),
      x.slice(-1, 3),
      x.slice(null, -2),
      x.slice([2], [null, 5]),
      x.slice([-5, -1, 2], [8, 2, -3]),
      x.slice([null, null, -1], [-100, 100]),
      x.slice([5, 5]),
    ]),
    agreement('reshapes, splits and new axes', matrix, (x) => [
      x.reshape([4, -1]),
      x.T.reshape([-1]),
      x.slice(null, [0, 6]).reshape([3, 4, 2, 3]),
      x.unsqueeze(1).squeeze(1),
      x.slice(0).broadcastTo([3, 12]),
      x.reshape([3, 4, 12]).permute([1, 2, 0]),
      ...x.split(3, 1),
    ]),
    agreement('writes through views reach the owner', matrix, (x) => {
      x.T.slice(2).fill(-1);
      x.reshape([6, 24]).slice([1, 3], [null, null, 5]).clear();
      x.flip(1)
        .slice([8], [0, 4])
        .copyFrom(x.slice([0, 2], [0, 8]).clone());
      return [];
    }),
    agreement('pad, roll and tril', matrix, (x) => [
      x.pad(
        [
          [1, 2],
          [0, 3],
        ],
        { value: -1 },
      ),
      x.roll(5, 1),
      x.roll(-14, 0),
      x.tril(),
    ]),
    agreement('long aligned rows that end in part of a vector', pair('f16', [70, 1032]), (x, y) => {
      const [rows, others] = [x, y].map((each) => each.slice(null, [0, 1029])) as [Tensor, Tensor];
      rows.assign(rows.sub(others));
      return [rows.argmax(1)];
    }),
    agreement('concat and stack', pair('f32', [5, 7]), (x, y) => [
      concat([x, y], 0),
      concat([x, y.slice(null, [0, 0]), y.slice(null, [2])], -1),
      stack([x, y], 0),
      stack([x, y], 2),
    ]),
    agreement('empty buffers pass through operations', pair('f32', [0, 4], [4]), (empty, row) => [
      empty.add(row),
      empty.T.exp(),
      empty.sum(0),
      empty.sum(1),
      empty.prod(0),
      empty.max(1),
      empty.cumsum(0),
      empty.sort(0),
      empty.matmul(row),
      concat([empty, row.unsqueeze(0)], 0),
    ]),
  ]);
}
