/** What the GPU templates plan for a large card. Nothing runs, so no device is needed. */
import { ShapeError } from '@custos/core';
import { planKernel, type ExpressionKernel, type GpuTarget } from '@custos/core/backend';
import { describe, expect, test } from 'vitest';
import { Code } from '../src/backend/gpu/code.js';
import { magicDivisor } from '../src/backend/gpu/geometry.js';
import { CUDA_DIALECT } from '../../cuda/dist/dialect.js';
import { openclDialect } from '../../opencl/dist/dialect.js';
import { wgsl } from '../../wgpu/dist/dialect/index.js';
import { addition, chained, Description, reduction } from './support/descriptions.js';

const CARD: GpuTarget = {
  maxGroupSize: 1024,
  maxGroups: [65_535, 65_535, 65_535],
  sharedBytes: 48 * 1024,
  subgroupSize: 32,
  computeUnits: 132,
};
const passesOf = (kernel: ExpressionKernel, target = CARD) => planKernel(kernel, CUDA_DIALECT, target).passes;
const sourcesOf = (kernels: ExpressionKernel[]) =>
  new Set(kernels.flatMap((kernel) => passesOf(kernel)).map(({ source }) => source));
const lengths = (from: number, to: number) => {
  const all = [];
  for (let length = from; length < to; length = Math.ceil(length * 1.03)) all.push(length);
  return all;
};

describe('generated code', () => {
  test.each([
    ['add.cu', addition([1000], 'f32', [{}, {}]), CUDA_DIALECT],
    ['chained-row.cu', chained([128, 10]), CUDA_DIALECT],
    [
      'column-sum.cl',
      reduction('sum', [255, 64], 'f16', { strides: [1, 255] }),
      openclDialect({ f64: false, int64Atomics: false }),
    ],
  ])('%s', async (name, kernel, dialect) => {
    await expect(planKernel(kernel, dialect, CARD).passes[0]!.source).toMatchFileSnapshot(`snapshots/${name}`);
  });

  test('no variable has the name of a type, however many came before it', () => {
    for (let earlier = 0; earlier < 70; earlier++) {
      const code = new Code(wgsl);
      for (let i = 0; i < earlier; i++) code.fresh();
      const names = [code.constant('u32', '0u'), code.variable('u32')];
      code.for({ to: 1 }, (counter) => names.push(counter));
      expect(names.filter((name) => /^[iuf](16|32|64)$/.test(name))).toEqual([]);
    }
  });
});

describe('a new size rarely compiles anything', () => {
  test.each([
    ['additions', 2, lengths(16, 2 ** 30).map((length) => addition([length], 'f32', [{}, {}]))],
    ['whole sums', 32, lengths(16, 2 ** 30).map((length) => reduction('sum', [1, length], 'f32'))],
    ['chained rows', 96, lengths(2, 32_768).map((length) => chained([4096, length]))],
  ])('%s of any length have at most %i variants', (_, most, kernels) => {
    expect(sourcesOf(kernels).size).toBeLessThanOrEqual(most);
  });
});

describe('launches', () => {
  test.each([
    ['a short sum', reduction('sum', [1, 10_000], 'f32')],
    ['the column sums of a batch', reduction('sum', [256, 128], 'f32', { strides: [1, 256] })],
    ['a long chained row', chained([1, 32_768])],
  ])('%s is one launch', (_, kernel) => {
    expect(passesOf(kernel)).toHaveLength(1);
  });

  test.each([1, 3, 1000, 4097, 2 ** 22])('sums of %i rows or columns fill the card', (rows) => {
    const shape = [rows, Math.floor(2 ** 26 / rows)];
    for (const layout of [{}, { strides: [1, rows] }]) {
      const [{ groups }] = passesOf(reduction('sum', shape, 'f32', layout));
      expect(groups[0] * groups[1]).toBeGreaterThanOrEqual(4 * CARD.computeUnits);
    }
  });

  test('groups and shared memory stay within the smallest limits of WebGPU', () => {
    const target = { ...CARD, maxGroupSize: 256, sharedBytes: 16_384, subgroupSize: 0 };
    const transposed = { strides: [1, 8192] };
    const kernels = [
      addition([2 ** 29], 'f32', [{ align: 1 }]),
      addition([8192, 8192], 'f32', [transposed, transposed]),
      reduction('argmax', [8192, 8192], 'u8', transposed),
      chained([8192, 8192]),
    ];
    for (const { groups, groupSize, source } of kernels.flatMap((kernel) => planKernel(kernel, wgsl, target).passes)) {
      const words = [...source.matchAll(/var<workgroup>.*, (\d+)u?>/g)].map((match) => Number(match[1]));
      expect(Math.max(...groups)).toBeLessThanOrEqual(65_535);
      expect(groupSize[0]).toBeLessThanOrEqual(256);
      expect(4 * words.reduce((total, count) => total + count, 0)).toBeLessThanOrEqual(16_384);
    }
  });
});

describe('indices', () => {
  test('widen to 64 bits past 2^31 elements, and a dialect without them refuses', () => {
    const [small, large] = [2 ** 31, 2 ** 31 + 16].map((length) => addition([length], 'u8', [{}]));
    expect(passesOf(small!)[0]!.source).not.toContain('(long long)');
    expect(passesOf(large!)[0]!.source).toContain('(long long)');
    expect(() => planKernel(large!, wgsl, CARD)).toThrow(ShapeError);
  });

  test('division by a magic number is exact', () => {
    for (const divisor of [1, 2, 3, 7, 641, 1023, 4097, 2 ** 30 + 1, 2 ** 31 - 1, 2 ** 31]) {
      const { multiplier, shift } = magicDivisor(divisor);
      const lastMultiple = Math.floor((2 ** 31 - 1) / divisor) * divisor;
      for (const n of [0, divisor - 1, Math.max(0, lastMultiple - 1), lastMultiple, 2 ** 31 - 1]) {
        const high = Number((BigInt(n) * BigInt(multiplier >>> 0)) >> 32n);
        expect((high + n) >>> shift).toBe(Math.floor(n / divisor));
      }
    }
  });

  test('offsets and scalars reach the parameters whole', () => {
    const fill = new Description([8]);
    const kernel = fill
      .store(fill.node('scalar', [], { type: 'i64', slot: 0 }), 'i64')
      .finish({ kind: 'map', scalars: ['i64'] });
    const [pass] = passesOf(kernel);
    const words = new BigInt64Array(1 + pass!.parameterBytes / 8);
    pass!.writeParameters(new DataView(words.buffer), 8, [2 ** 40 + 16], [-(2n ** 62n) - 1n]);
    expect([...words.slice(0, 3)]).toEqual([0n, -(2n ** 62n) - 1n, 2n ** 40n + 16n]);
  });
});
