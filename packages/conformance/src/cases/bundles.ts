/** Kernels that a GPU backend runs in one launch when they are compiled. Eager code runs them apart. */
import { IndexError, type DeviceBuffer, type DType } from '@custos/core';
import type { Tensor } from '../agree.js';
import { holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { listed, uniform, whole } from '../data.js';
import type { Reference } from '../oracle/reference.js';
import { agreement, bothWays, group, test } from './define.js';
import { layer, NARROW_FLOATS } from './linear.js';
import { layer as quantizedLayer, stored } from './quantized.js';

const wide = (x: Tensor): Tensor => x.cast('f32');
const KEEP = { keepDims: true };

/** What computes the row, from two others. The last two are exact, so that a wrong element cannot hide in a tolerance. */
const PROLOGUES = {
  'an RMS norm': (x: Tensor, gains: Tensor) =>
    wide(x)
      .mul(wide(x).mul(wide(x)).mean(-1, KEEP).add(1e-5).rsqrt())
      .mul(wide(gains))
      .cast(x.dtype),
  'a layer norm'(x: Tensor, gains: Tensor) {
    const centred = wide(x).sub(wide(x).mean(-1, KEEP));
    return centred.mul(centred.mul(centred).mean(-1, KEEP).add(1e-5).rsqrt()).add(wide(gains)).cast(x.dtype);
  },
  'two extremes'(x: Tensor, other: Tensor) {
    const shifted = x.sub(x.max(-1, KEEP)).add(other);
    return shifted.sub(shifted.min(-1, KEEP)).clip(0, 1);
  },
  'a map': (x: Tensor, other: Tensor) => x.add(other).clip(-1, 1),
};

type Prologue = keyof typeof PROLOGUES;
type Size = readonly [inner: number, long: number, short: number];

const rowsOf = (dtype: DType, k: number): Reference[] => [1, 2, 3].map((seed) => whole(dtype, [1, k], seed, -2, 2));

function projections(prologue: Prologue, [dtype, weights]: readonly [DType, DType], [k, long, short]: Size): Case {
  return agreement(
    `${prologue} of ${k} in ${dtype}, then products of ${long}, ${short} and ${short} in ${weights}`,
    () => [
      ...rowsOf(dtype, k),
      ...[long, short, short].map((n, i) => whole(weights, [n, k], 4 + i, -1, 1)),
      whole(dtype, [long], 7),
    ],
    (x, residual, gains, q, key, value, bias) => {
      const sum = x.add(residual);
      const row = PROLOGUES[prologue](sum, gains);
      return [sum, layer(row, q, bias), layer(row, key), layer(row, value)];
    },
  );
}

function gated(prologue: Prologue, [dtype, weights]: readonly [DType, DType], [k, n]: Size): Case {
  return agreement(
    `${prologue} of ${k} in ${dtype}, then a gated pair of ${n} in ${weights}, and the way back`,
    () => [
      ...rowsOf(dtype, k),
      whole(weights, [n, k], 4, -1, 1),
      whole(weights, [n, k], 5, -1, 1),
      whole(weights, [k, n], 6, -1, 1),
    ],
    (x, residual, gains, gate, up, down) => {
      const row = PROLOGUES[prologue](x, gains);
      const hidden = layer(row, gate).clip(-1, 1).mul(layer(row, up).clip(-2, 2));
      return [row, hidden, residual.add(layer(hidden, down))];
    },
  );
}

function quantized(prologue: Prologue, dtype: DType, format: readonly [4 | 8, number], [k, long, short]: Size): Case {
  return agreement(
    `${prologue} of ${k} in ${dtype}, then a gated pair of ${long} and a product of ${short}, in ${format[0]} bits`,
    () => [...rowsOf(dtype, k), ...[long + 1, long, short].flatMap((n) => stored(n, k, format))],
    (x, _, gains, ...words) => {
      const row = PROLOGUES[prologue](x, gains);
      const project = (matrix: number, from = 0): Tensor =>
        quantizedLayer(row, words[2 * matrix]!.slice([from, null]), words[2 * matrix + 1]!.slice([from, null]), format);
      return [
        project(0, 1)
          .relu()
          .mul(project(1).mul(2 ** -6)),
        project(2),
      ];
    },
  );
}

const SIZES: readonly Size[] = [
  [64, 10, 3],
  [576, 130, 37],
  [2048, 520, 64],
  [1056, 2, 2051],
  [4096, 96, 34],
  [14_336, 40, 6],
  [384, 9002, 12],
];

function wideSweep(): Case[] {
  return (Object.keys(PROLOGUES) as Prologue[]).flatMap((prologue, place) =>
    SIZES.flatMap((size, turn) => {
      const dtype = NARROW_FLOATS[(place + turn) % 3]!;
      const dtypes = [dtype, turn % 3 === 2 ? 'bf16' : dtype] as const;
      const format = [(place + turn) % 2 ? 4 : 8, size[0] % 64 === 0 && place > 1 ? 64 : 32] as const;
      return [
        projections(prologue, dtypes, size),
        gated(prologue, dtypes, size),
        quantized(prologue, dtype, format, size),
      ];
    }),
  );
}

const hazards = (): Case[] => [
  agreement(
    'a product adds to the row that it was computed from',
    () => [whole('f32', [1, 288], 1, -2, 2), whole('f32', [288, 288], 2, -1, 1)],
    (x, w) => x.assign(x.add(layer(x.sub(x.max(-1, KEEP)), w))),
  ),
  agreement(
    'weights are written just before and just after their products',
    () => [whole('f32', [1, 288], 1, -2, 2), whole('f32', [1500, 288], 2, -1, 1)],
    (x, w) => [1, 2, 3].map((turn) => layer(x, w.assign(w.add(turn)))),
  ),
  agreement(
    'an infinite weight in a row that does not fill a group',
    () => {
      const w = whole('f32', [4, 260], 2, 1, 2);
      w.slice([1, 2], [0, 1]).fill(Infinity);
      return [whole('f32', [1, 260], 1, 1, 2), w];
    },
    (x, w) => layer(x.sub(x.min(-1, KEEP)).add(1), w),
  ),
  agreement(
    'two caches are written, and a third array is turned',
    () => [uniform('f16', [9, 2, 6], 1), uniform('f16', [9, 2, 6], 2), whole('f16', [1, 8, 6], 3), listed('i32', [7])],
    (keys, values, x, place) => {
      keys.put(place, x.slice(null, [0, 2]).flip(2).mul(2), 0);
      values.put(place, x.slice(null, [2, 4]), 0);
      return x.reshape([48]).slice([1, 46]).mul(3);
    },
  ),
  test('among many checks, one that fails spoils its call and no later one', async ({ device }) => {
    using chase = device.compile((next: DeviceBuffer<'i32'>, start: DeviceBuffer<'i32'>) =>
      [1, 2, 3, 4, 5, 6].reduce((at) => next.take(at, 0).sort() as typeof at, start),
    );
    const next = device.from(Int32Array.of(1, 2, 3, 4, 5, 6, 7, 8));
    const from = async (first: number): Promise<unknown> => chase(next, device.from(Int32Array.of(0, first))).read();
    for (const bad of [3, 9, 5]) {
      await refuses(IndexError, () => from(bad));
      same(await from(2), [6, 8], 'the next call');
    }
  }),
  test('a bad index spoils only the results of its own kernel', async ({ device }) => {
    using both = device.compile((table: DeviceBuffer, good: DeviceBuffer<'i32'>, bad: DeviceBuffer<'i32'>) => [
      table.take(good, 0),
      table.take(bad, 0),
    ]);
    const [table, good, bad] = [
      device.from([5, 6, 7]),
      device.from(Int32Array.of(2, 0)),
      device.from(Int32Array.of(1, 3, 1)),
    ];
    let results: ReturnType<typeof both>;
    try {
      results = both(table, good, bad);
    } catch (error) {
      // A device whose commands end within the call throws there.
      if (error instanceof IndexError) return;
      throw error;
    }
    await holds(results[0]!, [7, 5]);
    await refuses(IndexError, () => results[1]!.read());
  }),
];

export function bundleCases(thorough: boolean): Case[] {
  return group('bundles', [
    projections('an RMS norm', ['bf16', 'bf16'], [576, 132, 37]),
    gated('two extremes', ['f32', 'f16'], [320, 258, 0]),
    bothWays('quantizedGemm', [quantized('a map', 'f16', [4, 32], [576, 66, 5])]),
    hazards(),
    thorough ? wideSweep() : [],
  ]);
}
