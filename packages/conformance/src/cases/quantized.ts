import { linear, quantize, Quantized, valueAndGrad, type DType } from '@custos/core';
import { asBuffer, asTensor, upload, type Tensor } from '../agree.js';
import { check, Mismatch } from '../assert.js';
import type { Case } from '../context.js';
import { generated, uniform, whole } from '../data.js';
import { formatOf } from '../oracle/dtypes.js';
import { bf16Bits, linearOf, roundingTo8Bits, scaleAndOffset, storedWeights } from '../oracle/linear.js';
import { Reference } from '../oracle/reference.js';
import { agreement, bothWays, FLOATS, group, shapeName, test } from './define.js';
import { EPILOGUES, inTurn, type EpilogueName } from './epilogues.js';
import { LAYOUTS, NARROW_FLOATS, ROWS, type LayoutName } from './linear.js';

type Format = readonly [bits: 4 | 8, groupSize: number];
type Size = readonly [rows: number, inner: number, columns: number];

const formatName = ([bits, groupSize]: Format): string => `${bits} bits in groups of ${groupSize}`;

/** Levels and ranges. Unless they are `fractions`, 16 bits hold each weight, so that a backend's rounding hides no fault. */
export function stored(n: number, k: number, [bits, groupSize]: Format, fractions: boolean = false): Reference[] {
  const choices = whole('i32', [n, k / groupSize], 5, 0, 1000).table.values as Float64Array;
  const ranges = generated('u32', [n, k / groupSize], (place) => {
    const choice = choices[place]!;
    const scale = (fractions ? 1 + choice / 999 : 1) * 2 ** (1 - bits + (choice % 3));
    return bf16Bits(-scale * (2 ** (bits - 1) + (choice % 7) - 3)) * 2 ** 16 + bf16Bits(scale);
  });
  return [whole('u32', [n, (k * bits) / 32], 6, 0, 2 ** 32 - 1), ranges];
}

/** In each 32 elements, zeros and one size, which rounding to 8 bits leaves as they are. */
function evenInputs(x: Tensor): Tensor {
  const [m, k] = x.shape as [number, number];
  const sizes = generated(x.dtype, [m, k], (i) => 2 ** (((Math.floor(i / k) + ((i % k) >> 5)) % 3) - 1));
  return x.assign(x.mul(sizes));
}

function weightsOf(levels: Tensor, ranges: Tensor, [bits, groupSize]: Format): Quantized {
  const format = asBuffer(levels).device.zeros([1, bits, groupSize, 0], { dtype: 'u32' });
  return Quantized.from({ levels: asBuffer(levels), ranges: asBuffer(ranges), format });
}

export function layer(x: Tensor, levels: Tensor, ranges: Tensor, format: Format, bias?: Tensor): Tensor {
  if (x instanceof Reference) return linearOf(x, storedWeights(levels, ranges, ...format), bias, roundingTo8Bits(x));
  return asTensor(linear(asBuffer(x), weightsOf(levels, ranges, format), { bias: bias && asBuffer(bias) }));
}

function sweep(
  [m, k, n]: Size,
  format: Format,
  [dtype, bias]: readonly [DType, (DType | undefined)?],
  after: EpilogueName,
  layout: LayoutName = 'by rows',
): Case {
  const { stored: shapeOf, view } = LAYOUTS[layout];
  return agreement(
    `${dtype} ${shapeName([m, k])} ${layout}, with ${n} rows of ${formatName(format)}, ${bias ?? 'no'} bias, then ${after}`,
    () => {
      const x = whole(dtype, shapeOf(m, k), 1, -1, 1);
      evenInputs(view(x));
      return [x, ...stored(n, k, format), whole(bias ?? 'f32', [n], 3), whole(dtype, [m, n], 4, -3, 3)];
    },
    (x, levels, ranges, addend, other) =>
      EPILOGUES[after](layer(view(x), levels, ranges, format, bias && addend), other),
  );
}

/** Groups in a row, their size, and columns. A prime count, so that they meet every dtype and number of rows. */
const SIZES = [
  [1, 32, 64],
  [18, 32, 37],
  [5, 64, 130],
  [16, 128, 24],
  [3, 96, 257],
  [33, 32, 3],
  [1, 256, 72],
] as const;

function wideSweep(): Case[] {
  const kinds = NARROW_FLOATS.flatMap((dtype) => ([4, 8] as const).map((bits) => [dtype, bits] as const));
  const mixed = ROWS.flatMap((m, row) =>
    kinds.map(([dtype, bits], kind) => {
      const turn = row * kinds.length + kind;
      const [groups, groupSize, n] = SIZES[turn % SIZES.length]!;
      const bias = [dtype, undefined, 'f32' as const][(row + kind) % 3];
      return sweep(
        [m, groups * groupSize, n],
        [bits, groupSize],
        [dtype, bias],
        inTurn(EPILOGUES, turn),
        inTurn(LAYOUTS, turn),
      );
    }),
  );
  const layers = kinds.flatMap(([dtype, bits]) => [
    sweep([1, 2048, 260], [bits, 32], [dtype], 'a residual'),
    ...[1, 40].map((m) =>
      agreement(
        `${m} rows of ${dtype} fractions, with ${formatName([bits, 32])}`,
        () => [uniform(dtype, [m, 96], 1), ...stored(50, 96, [bits, 32], true)],
        (x, levels, ranges) => layer(x, levels, ranges, [bits, 32]),
      ),
    ),
  ]);
  return [
    ...mixed,
    ...layers,
    sweep([1, 20_000, 5], [4, 32], ['f32', 'f32'], 'a ReLU'),
    sweep([1, 32, 70_001], [8, 32], ['f32'], 'nothing'),
    sweep([3, 64, 1], [8, 32], ['f32', 'f32'], 'nothing'),
    sweep([3, 96, 21], [4, 8], ['f32', 'f32'], 'a residual'),
    sweep([1, 96, 21], [8, 24], ['bf16', 'bf16'], 'a ReLU'),
    sweep([3, 64, 21], [4, 32], ['f64', 'f32'], 'nothing'),
  ];
}

function notFinite(m: number, format: Format): Case {
  return test(`${m} rows with ${formatName(format)}: what is not finite gives no finite sum, and spoils no other`, async ({
    device,
  }) => {
    const [k, n, badRow, badColumn] = [64, 6, m - 1, 2];
    for (const bad of [NaN, Infinity, -Infinity]) {
      const spoiled = (rows: number, row: number, from: number): Reference =>
        generated('f32', [rows, k], (i) => (i === row * k + 37 ? bad : Math.sin(i + from)));
      const w = quantize(upload(device, spoiled(n, badColumn, 0)), { bits: format[0], groupSize: format[1] });
      for (const row of [badRow, -1]) {
        const sums = (await linear(upload(device, spoiled(m, row, 1)), w).read()) as Float32Array;
        const isSpoiled = (i: number): boolean => Math.floor(i / n) === row || i % n === badColumn;
        const wrong = sums.findIndex((sum, i) => Number.isFinite(sum) === isSpoiled(i));
        if (wrong >= 0) throw new Mismatch(`with ${bad} in row ${row}, the sum at ${wrong} is ${sums[wrong]}`);
      }
    }
  });
}

/** Rows of every size and sign, narrow ones far from 0, and constant ones. */
function hardWeights(dtype: DType, k: number): Reference {
  const noise = uniform('f64', [k], 7, -1, 1).table.values as Float64Array;
  const huge = Math.min(formatOf(dtype).greatest, 3e38) / 4;
  const rows = [[0, 1], [0, 1e-3], [100, 0.3], [-100, 0.3], [0, huge], [-huge, huge], [0, 0], [1.5, 0], [0.1, 0], [-0.1, 0]]; // prettier-ignore
  return generated(dtype, [rows.length, k], (i) => {
    const [middle, reach] = rows[Math.floor(i / k)]!;
    return middle! + reach! * noise[i % k]!;
  });
}

function withinHalfAStep(dtype: DType, format: Format): Case {
  const [bits, groupSize] = format;
  return test(`${dtype} in ${formatName(format)} is within half a step, of the least that covers`, async (context) => {
    context.needDTypes(dtype);
    const original = hardWeights(dtype, 2 * groupSize);
    const values = original.table.values as Float64Array;
    const q = quantize(upload(context.device, original.T).T, { bits, groupSize });
    const [levels, ranges, restored] = await Promise.all([
      q.state().levels.read(),
      q.state().ranges.read(),
      q.dequantize().read(),
    ]);
    const [words, groups] = [levels, ranges].map((all) => generated('u32', [all.length], (i) => all[i]!));
    const decoded = storedWeights(words!, groups!, bits, groupSize);
    ranges.forEach((range, place) => {
      const [scale, offset] = scaleAndOffset(range);
      const own = values.subarray(place * groupSize, (place + 1) * groupSize);
      const [least, greatest] = [Math.min(...own), Math.max(...own)];
      const noise = 2 ** -21 * Math.max(-least, greatest);
      check(Math.abs(least - offset) <= 2 ** -7 * Math.abs(least), `the offset ${offset} is next to ${least}`);
      check(scale * (2 ** bits - 1) <= (greatest - offset + noise) * (1 + 2 ** -7), `the scale ${scale} is the least`);
      own.forEach((value, i) => {
        const [found, read] = [decoded.values[place * groupSize + i]!, restored[place * groupSize + i]!];
        check(Math.abs(found - value) <= scale / 2 + noise, `${found} is within ${scale / 2} of ${value}`);
        check(Math.abs(read - found) <= noise, `dequantize gives ${found}, and not ${read}`);
      });
    });
  });
}

function gradientAndRows(dtype: DType, format: Format): Case {
  const [m, k, n] = [5, 64, 21];
  return agreement(
    `${dtype} with ${formatName(format)}: the gradient of x, and take`,
    () => [whole(dtype, [m, n], 1, -3, 3), ...stored(n, k, format), whole('i32', [2, 3], 2, -n, n - 1)],
    (g, levels, ranges, rows) => {
      const [w, x] = [weightsOf(levels, ranges, format), asBuffer(g).device.zeros([m, k], { dtype })];
      const { grads } = valueAndGrad(() => linear(x, w).mul(asBuffer(g)).sum(), [x]);
      return [asTensor(grads[0]), asTensor(w.take(asBuffer(rows)))];
    },
    {
      oracle(g, levels, ranges, rows) {
        const { values } = storedWeights(levels, ranges, ...format);
        const w = generated('f32', [n, k], (i) => values[i]!);
        return [g.matmul(w.cast(dtype)), w.take(rows, 0)];
      },
    },
  );
}

export function quantizedCases(thorough: boolean): Case[] {
  const usual = group('quantized', [
    withinHalfAStep('f32', [4, 32]),
    sweep([1, 96, 37], [4, 32], ['f32', 'f32'], 'nothing'),
  ]);
  if (!thorough) return usual;
  const products = group('quantized', [
    wideSweep(),
    [1, 3, 40].flatMap((m) => [notFinite(m, [4, 32]), notFinite(m, [8, 64])]),
  ]);
  return [
    ...usual,
    ...group('quantized', [
      FLOATS.flatMap((dtype) => [withinHalfAStep(dtype, [8, 64]), withinHalfAStep(dtype, [4, 8])]),
      [gradientAndRows('f32', [4, 32]), gradientAndRows('bf16', [8, 16])],
    ]),
    // The decomposition has few paths, and a part of the sweep takes them all.
    ...products.flatMap((each, place) => (place % 5 === 0 ? bothWays('quantizedGemm', [each]) : each)),
  ];
}
