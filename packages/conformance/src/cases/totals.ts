/** Integer totals, group sums and moments. The expected values are worked out with bigints, or are NumPy's in `f64`. */
import {
  DTypeError,
  IndexError,
  OverflowError,
  valueAndGrad,
  type Device,
  type DeviceBuffer,
  type DType,
} from '@custos/core';
import { check, holds, refuses, same } from '../assert.js';
import type { Case } from '../context.js';
import { bitsOf, rangeOf } from '../oracle/dtypes.js';
import { sumRoundings } from '../tolerances.js';
import { group, shapeName, test } from './define.js';

const WIDE: readonly DType[] = ['i32', 'u32', 'i64', 'u64'];

function integers(device: Device, dtype: DType, values: readonly (bigint | number)[]): DeviceBuffer {
  return device.from(dtype.endsWith('64') ? values.map(BigInt) : values.map(Number), { dtype });
}

function overflows(result: () => DeviceBuffer): Promise<void> {
  return refuses(OverflowError, () => result().read(), /does not fit.*'i64'/);
}

/** Rows and their length; the last is long enough to be split among threads and launches. */
const ROWS = [
  [70, 3],
  [67, 129],
  [1, 300_003],
] as const;

/** Each row's total is exactly `edge`. With a sign, terms swing widely on the way. */
function rowsReaching(edge: bigint, swing: bigint, rows: number, length: number): bigint[] {
  const [share, half] = [edge / BigInt(length), (length - 1) >> 1];
  const row = Array.from({ length }, (_, i) => share + (i === 0 ? edge % BigInt(length) : i <= half ? swing : -swing));
  return Array.from({ length: rows }, () => row).flat();
}

function sumEdges(dtype: DType): Case[] {
  const [least, most] = rangeOf(dtype);
  return ROWS.map(([rows, length]) =>
    test(`${dtype} sums of ${shapeName([rows, length])} reach the ends of the range, and no further`, async (context) => {
      context.needDTypes(dtype);
      context.needBytes((rows * length * bitsOf(dtype)) / 8);
      for (const edge of least < 0 ? [least, most] : [most]) {
        const values = rowsReaching(edge, least < 0 ? most / 2n : 0n, rows, length);
        const x = integers(context.device, dtype, values).reshape([rows, length]);
        const totals = new Array<bigint>(rows).fill(edge);
        await holds(x.sum(1), totals);
        await holds(x.T.contiguous().sum(0), totals);
        x.slice(-1, -1).assign(x.slice(-1, -1).add(edge < 0 ? -1 : 1));
        await overflows(() => x.sum(1));
        await overflows(() => x.T.contiguous().sum(0));
      }
    }),
  );
}

function otherEdges(dtype: DType): Case[] {
  const [least, most] = rangeOf(dtype);
  const root = dtype.endsWith('64') ? 2n ** 32n : 2n ** 16n;
  const edgeCase = (name: string, run: (of: (...values: bigint[]) => DeviceBuffer) => Promise<void>): Case =>
    test(`${dtype} ${name}`, (context) => {
      context.needDTypes(dtype);
      return run((...values) => integers(context.device, dtype, values));
    });
  return [
    edgeCase('products that do not fit', async (of) => {
      const factor = least < 0 ? root / 2n : root;
      await holds(of(factor, root - 1n, 1n, 1n).prod(), [factor * (root - 1n)]);
      await holds(of(most, most, most, 0n).prod(), [0]);
      await holds(
        of(most, 0n)
          .pad([[99, 0]], { value: 99 })
          .prod(),
        [0],
      );
      if (least < 0) await holds(of(-1n, -1n, -factor, root).prod(), [least]);
      await overflows(() => of(factor, root, 1n, 1n).prod());
      await overflows(() => of(root + 1n, root + 1n, 1n, 1n).prod());
      await overflows(() => of(most, most, most, most).prod());
    }),
    edgeCase('running sums that do not fit', async (of) => {
      await holds(of(most - 1n, 1n, 0n).cumsum(), [most - 1n, most, most]);
      await overflows(() => of(most, 1n, least < 0 ? -1n : 0n).cumsum());
      if (least < 0) await overflows(() => of(least, -1n, 1n).cumsum());
      for (const shape of [[131_000], [300, 40]]) {
        const count = BigInt(shape[0]!);
        const running = (term: bigint): DeviceBuffer => of(term).broadcastTo(shape).contiguous().cumsum(0);
        await holds(running(most / count).max(), [(most / count) * count]);
        await overflows(() => running(most / count + 1n));
      }
    }),
    edgeCase('group sums that do not fit', async (of) => {
      await holds(of(most - 2n, 5n).scatterAdd([0, 1, 0], of(1n, 1n, 1n)), [most, 6]);
      await overflows(() => of(most - 1n, 5n).scatterAdd([0, 1, 0], of(1n, 1n, 1n)));
      if (least === 0n) return;
      await holds(of(most, least).scatterAdd([0, 1, 0, 1], of(9n, -9n, -10n, 10n)), [most - 1n, least + 1n]);
      await overflows(() => of(most, least).scatterAdd([0, 1, 0, 1], of(1n, -1n, 0n, 0n)));
    }),
  ];
}

async function near(buffer: DeviceBuffer, expected: number, tolerance: number): Promise<void> {
  for (const value of await buffer.read()) {
    check(Math.abs(Number(value) - expected) <= tolerance * Math.abs(expected), `${value} is near ${expected}`);
  }
}

function groupSums(dtype: 'f32' | 'f64'): Case {
  return test(`${dtype} group sums keep the error bound of sum`, async (context) => {
    context.needDTypes(dtype);
    const { device } = context;
    const count = 200_000;
    context.needBytes((2 * count * bitsOf(dtype)) / 8);
    const term = dtype === 'f32' ? Math.fround(0.1) : 0.1;
    const bound = sumRoundings(count) * (dtype === 'f32' ? 2 ** -24 : 2 ** -53);
    const indices = device.full([count], -2, { dtype: 'i32' });
    const table = device.zeros([3, 2], { dtype });
    const sums = table.scatterAdd(indices, term, 0);
    await near(sums.slice(1), count * term, bound);
    await holds(sums.slice([0, 3, 2]), [0, 0, 0, 0]);
    const { grads } = valueAndGrad(() => table.take(indices, 0).mul(term).sum(), [table]);
    await near(grads[0].slice(1), count * term, bound);
    indices.slice(count - 1).fill(3);
    await refuses(IndexError, () => table.scatterAdd(indices, term, 0).read());
  });
}

type Moment = readonly [
  op: 'mean' | 'variance' | 'std',
  dtype: DType,
  values: readonly (number | bigint)[],
  expected: number,
];

const MOMENTS: readonly Moment[] = [
  ['std', 'i32', [1_700_000_000, 1_700_000_001, 1_700_000_002], 0.816496580927726],
  ['std', 'i32', [2 ** 31 - 1, -(2 ** 31)], 2147483647.5],
  ['variance', 'u32', [2 ** 32 - 1, 2 ** 32 - 3], 1],
  ['variance', 'i64', [2n ** 60n, 2n ** 60n + 2n], 1],
  ['variance', 'u64', [2n ** 64n - 1n, 2n ** 64n - 3n], 1],
  ['mean', 'i32', [2 ** 30 + 1, -(2 ** 30)], 0.5],
  ['mean', 'i32', [2 ** 31 - 1, 2 ** 31 - 1, 2], 1431655765.3333333],
  ['mean', 'i64', [2n ** 62n + 1n, -(2n ** 62n)], 0.5],
  ['mean', 'f32', [3e38, 3e38], 3e38],
  ['mean', 'f32', [2e-38, 2e-38], 2e-38],
  ['mean', 'f64', [1.5e308, 1.5e308], 1.5e308],
  ['variance', 'f32', [2 ** 24, 2 ** 24 + 2], 1],
  ['variance', 'f32', [1.5e19, -1.5e19], 2.25e38],
  ['variance', 'f32', [3e38, 3e38], 0],
  ['std', 'f32', [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1], 0],
  ['std', 'f32', [3e38, -3e38], 3e38],
  ['std', 'f32', [1e-30, 3e-30], 1e-30],
  ['std', 'f64', [1e-200, 3e-200], 1e-200],
  ['std', 'f64', [1e200, -1e200], 1e200],
];

function moment([op, dtype, values, expected]: Moment): Case {
  return test(`the ${op} of the ${dtype} ${values.join(', ')}`, async (context) => {
    context.needDTypes(dtype);
    const x = context.device.from(values as number[], { dtype });
    const of = (values: DeviceBuffer): DeviceBuffer => (op === 'mean' ? values.mean() : values[op]());
    await near(of(x), expected, 1e-6);
    if (!context.thorough && dtype !== 'f32' && dtype !== 'i32') return;
    // Too long to be one kernel on any device.
    await near(of(x.broadcastTo([70_000, values.length])), expected, 1e-5);
  });
}

export function totalCases(thorough: boolean): Case[] {
  const dtypes = thorough ? WIDE : WIDE.filter((dtype) => dtype !== 'u64');
  return group('totals', [
    dtypes.flatMap(sumEdges),
    dtypes.flatMap(otherEdges),
    test('narrow integers overflow 32 bits, or in scatterAdd their own', async ({ device }) => {
      const repeated = (value: number, dtype: DType, count: number): DeviceBuffer =>
        device.full([count], value, { dtype });
      await holds(repeated(65_535, 'u16', 65_537).sum(), [2 ** 32 - 1]);
      await overflows(() => repeated(65_535, 'u16', 65_539).sum());
      await holds(repeated(-32_768, 'i16', 65_536).sum(), [-(2 ** 31)]);
      await overflows(() => repeated(-32_768, 'i16', 65_537).sum());
      await overflows(() => repeated(-32_768, 'i16', 65_537).cumsum());
      await overflows(() => repeated(255, 'u8', 5).prod());
      await holds(repeated(254, 'u8', 2).scatterAdd([0, 1], 1), [255, 255]);
      await overflows(() => repeated(254, 'u8', 2).scatterAdd([0, 0], 1));
    }),
    test('many integers that meet at few places add up exactly, or overflow', async ({ device }) => {
      const places = device.arange(3000).mod(3);
      const signs = device.arange(3000).lt(1500).cast('i32').mul(2).sub(1);
      await holds(integers(device, 'i32', [5, 6, 7]).scatterAdd(places, signs.mul(2 ** 30).add(1)), [1005, 1006, 1007]);
      await overflows(() => integers(device, 'i32', [0, 2 ** 31 - 1000, 0]).scatterAdd(places, 1));
      await holds(integers(device, 'u32', [0, 2 ** 32 - 1001, 0]).scatterAdd(places, 1), [1000, 2 ** 32 - 1, 1000]);
      await overflows(() => integers(device, 'u8', [0, 0, 0]).scatterAdd(places, 1));
    }),
    test('a fused total is checked too', async ({ device }) => {
      using totals = device.compile((x: DeviceBuffer) =>
        x.sub(x.mul(2).sum(1, { keepDims: true })).add(x.prod(1, { keepDims: true })),
      );
      await holds(totals(integers(device, 'i32', [1, 2, 3, 4]).reshape([2, 2])), [-3, -2, 1, 2]);
      for (const row of [
        [2 ** 30 - 1, 1],
        [2 ** 16, 2 ** 16],
      ]) {
        await overflows(() => totals(integers(device, 'i32', [1, 2, ...row]).reshape([2, 2])));
        await device.sync();
      }
    }),
    test('with a dtype, totals accumulate and wrap in it', async (context) => {
      const { device } = context;
      const [x, bytes] = [device.arange(100_000), integers(device, 'u8', [200, 100, 3])];
      await holds(x.sum(null, { dtype: 'i32' }), [704_982_704]);
      await near(x.sum(null, { dtype: 'f32' }), 4_999_950_000, 1e-6);
      if (context.has('i64')) await holds(x.sum(null, { dtype: 'i64' }), [4_999_950_000]);
      await holds(bytes.sum(0, { dtype: 'u8' }), [47]);
      await holds(bytes.prod(0, { dtype: 'i8' }), [96]);
      await holds(bytes.cumsum(0, { dtype: 'u8' }), [200, 44, 47]);
      await holds(bytes.mean(0, { dtype: 'u8' }), [15]);
      await holds(device.from([0.5, 1.5, -2.5]).sum(0, { dtype: 'i32' }), [-1]);
      await holds(device.from([0, 1, -1]).cumsum(0, { dtype: 'bool' }), [0, 1, 1]);
      await holds(device.from([0, 1, -1]).sum(0, { dtype: 'bool' }), [1]);
      same(
        [bytes.mean(0, { dtype: 'f16' }).dtype, bytes.cumsum(0, { dtype: 'bf16' }).dtype],
        ['f16', 'bf16'],
        'dtypes',
      );
    }),
    groupSums('f32'),
    groupSums('f64'),
    MOMENTS.map(moment),
    test('oneHot refuses a negative label, and take a mask', async ({ device }) => {
      await refuses(IndexError, () => integers(device, 'i32', [0, -1]).oneHot(3).read(), /oneHot/);
      await refuses(DTypeError, () => device.ones([2]).take(device.from([true, false]) as never), /where/);
    }),
    test('the axis null flattens a sort and a running sum', async ({ device }) => {
      const x = device.from([
        [3, 1],
        [4, 2],
      ]).T;
      same(await x.cumsum(null).toArray(), [3, 7, 8, 10], 'cumsum');
      same(await x.sort(null).toArray(), [1, 2, 3, 4], 'sort');
      same(await x.argsort(null).toArray(), [2, 3, 0, 1], 'argsort');
    }),
  ]);
}
