// Which kernels `linear` and `quantize` come to, their memory and their errors. Conformance has their values.
import { CustosError, DTypeError, FormatError, linear, quantize, Quantized, scan, ShapeError } from '@custos/core';
import { stack, StaleBufferError, tree, valueAndGrad, vmap } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { afterAll, describe, expect, test } from 'vitest';
import { allValuesOf, expectClose, FORMS, openCpu } from './support/cpu.js';
import { openListing } from './support/listing.js';

const device = await openCpu({}, afterAll);
const rng = device.rng(1);
const zeros = (shape, dtype = 'f32') => device.zeros(shape, { dtype });

describe('the kernels', () => {
  // prettier-ignore
  test.each([
    ['fusedGemm', [40, 'f32', 'bf16'], 'mixed dtypes'],
    ['fusedGemm', [40, 'bf16', 'f32'], 'a weight that is wider'],
    ['fusedGemm', [1, 'f32', 'f16'], 'one row, with mixed dtypes'],
    ['fusedGemm', [16, 'bf16', 'bf16'], 'few rows'],
    ['fusedGemm', [40, 'bf16', 'bf16', 'f32'], 'a bias'],
    ['gemm', [40, 'bf16', 'bf16'], 'many rows'],
    ['reduce', [1, 'bf16', 'bf16', 'bf16'], 'one row'],
    ['fusedGemm', [1, 'bf16', 'bf16'], 'one row, where the backend asks', { vectorGemm: 64 * 64 }],
    ['reduce', [1, 'bf16', 'bf16'], 'one row, and a smaller weight than that', { vectorGemm: 64 * 64 + 1 }],
  ])('one %s for %j: %s', async (kind, [rows, input, weight, addend], _, limits = {}) => {
    const { device, kindsOf } = await openListing(limits);
    const [x, w] = [device.zeros([rows, 1, 64], { dtype: input }), device.zeros([64, 64], { dtype: weight })];
    const [bias, q] = [addend && device.zeros([64], { dtype: addend }), quantize(w, { bits: 4 })];
    expect([w, w.T, q].map((each) => kindsOf(() => linear(x, each, { bias })))).toEqual([kind, kind, 'quantizedGemm']);
  });

  test('matmul never lets a backend round its wider factor', async () => {
    const { device, kernelsOf } = await openListing();
    const [half, wide] = [device.zeros([8, 8], { dtype: 'bf16' }), device.zeros([8, 8])];
    const factorsOf = (run) => kernelsOf(run).at(-1).operands.slice(0, 2).map(({ dtype }) => dtype); // prettier-ignore
    expect(factorsOf(() => half.matmul(wide))).toEqual(['f32', 'f32']);
    expect(factorsOf(() => wide.matmul(half))).toEqual(['f32', 'bf16']);
    expect(factorsOf(() => half.matmul(half, { dtype: 'f32' }))).toEqual(['bf16', 'bf16']);
  });
});

describe('a large weight', () => {
  const [n, k] = [16_400, 1024];

  /** The most memory that `run` adds, in bytes for each element of the weight. */
  async function peakOf(prepare, run) {
    const { device } = await openListing({}, { fusedGemm: [], quantizedGemm: [] });
    const [x, w] = [device.zeros([2, k]), device.zeros([n, k], { dtype: 'bf16' })];
    const q = quantize(w, { bits: 4 });
    const before = device.stats().reservedBytes;
    prepare(device, run)({ x, w, q });
    return (device.stats().peakBytes - before) / w.size;
  }

  test.each(FORMS)('is converted a part at a time, %s', async (_, prepare) => {
    // The whole in f32 would be 4. A part is 1, with another for the gradient, and 8 bits are 1.125. The pool rounds up.
    expect(await peakOf(prepare, ({ x, w }) => linear(x, w))).toBeLessThan(1.3);
    expect(await peakOf(prepare, ({ x, q }) => valueAndGrad(() => linear(x, q).sum(), [x]))).toBeLessThan(2.3);
    expect(await peakOf(prepare, ({ w }) => quantize(w, { bits: 8 }))).toBeLessThan(1.3);
  });

  test('gives the same in parts as it does whole', async () => {
    const plain = await openCpu();
    Object.defineProperty(backendOf(plain), 'runs', { value: { gemm: ['f32'] } });
    const own = plain.rng(2);
    const whole = (shape, dtype) => own.integers(0, 4, shape).cast(dtype);
    const [x, w, bias, g] = [whole([2, 2112], 'f32'), whole([2100, 2112], 'bf16'), whole([2100], 'f16'), whole([2, 2100], 'f32')]; // prettier-ignore
    const q = quantize(w.with([null, [null, null, 8]], 15).with([null, [1, null, 8]], 0), { bits: 4 });
    const run = (weight) => valueAndGrad(() => ((y) => ({ value: y.mul(g).sum(), aux: y }))(linear(x, weight, { bias })), [x]); // prettier-ignore
    for (const [weight, exact] of [
      [w, w.cast('f32')],
      [q, q.dequantize()],
    ]) {
      // prettier-ignore
      const { aux, grads } = run(weight);
      expect(await allValuesOf([aux, grads])).toEqual(
        await allValuesOf([x.matmul(exact.T).add(bias), g.matmul(exact)]),
      );
    }
  });
});

test('gradients have the dtypes and layouts of mixed inputs, and the digits of the wider', async () => {
  const [x, w, bias] = [device.ones([257, 3], { dtype: 'bf16' }), device.ones([3, 2]), zeros([2])];
  const { grads } = valueAndGrad(() => linear(x, w.T, { bias }).sum(), { x, w, bias });
  expect([grads.x.dtype, grads.w.dtype, grads.bias.dtype]).toEqual(['bf16', 'f32', 'f32']);
  expect(await allValuesOf([grads.w, grads.bias])).toEqual(new Array(8).fill(257));
});

describe('a Quantized', () => {
  const [x, w] = [rng.normal([3, 64]), rng.normal([5, 64])];

  test.each(FORMS)('is an argument and a result, %s', async (_, prepare) => {
    const layer = prepare(device, (rows, q) => [linear(rows, q), quantize(q.dequantize(), { bits: q.bits }), q.shape.join()]); // prettier-ignore
    for (const [bits, groupSize] of [
      [4, 32],
      [8, 32],
      [8, 64],
      [4, 32],
    ]) {
      // prettier-ignore
      const q = quantize(w.mul(rng.normal([])), { bits, groupSize });
      const [y, again, shape] = layer(x, q);
      expect([again instanceof Quantized, again.bits, again.groupSize, shape]).toEqual([true, bits, 32, '5,64']);
      await expectClose([y, again], [linear(x, q), quantize(q.dequantize(), { bits })]);
    }
  });

  test('lives as buffers do', async () => {
    const own = await openCpu();
    const make = () => quantize(own.ones([2, 32]), { bits: 8 });
    let [lost, kept] = [];
    const returned = own.scope(() => (([lost, kept] = [make(), make().keep()]), make()));
    expect(() => lost.dequantize()).toThrow(StaleBufferError);
    for (const q of [kept, returned]) {
      expect(await own.scope(() => q.take(1).toArray())).toEqual(new Array(32).fill(1));
      q.dispose();
    }
    expect(own.stats().liveBytes).toBe(0);
  });

  test('is a tree, whose stack scan and vmap take apart', async () => {
    const layers = [w, w.neg()].map((each) => quantize(each, { bits: 8, groupSize: 16 }));
    expect(Object.keys(tree.flatten(layers[0]))).toEqual(Object.keys(layers[0].state()));
    const stacked = tree.map((...parts) => stack(parts), ...layers);
    const expected = stack(layers.map((q) => linear(x, q)));
    await expectClose(vmap((q) => linear(x, q))(stacked), expected, 4);
    await expectClose(scan((_, q) => [null, linear(x, q)], null, stacked)[1], expected, 4);
  });

  test.each([5, 7])('has the same levels where a kernel may have %d operands', async (operands) => {
    const { device: limited } = await openListing({ operands }, {}, (kernel, engine) => engine.compile(kernel));
    const same = await w.to(limited);
    for (const bits of [4, 8])
      expect(await allValuesOf(quantize(same, { bits }))).toEqual(await allValuesOf(quantize(w, { bits })));
  });

  test('is NaN throughout a group that its levels cannot cover, and only there', async () => {
    const rows = [[NaN, 1], [Infinity, 1], [-Infinity, 1], [Infinity, Infinity], [3e38, -3e38], [-3.4e38, 0], [1e39, 0]]; // prettier-ignore
    const hard = device.from(rows, { dtype: 'f64' }).pad([[0, 0], [0, 14]], { value: 2 }); // prettier-ignore
    for (const bits of [4, 8]) {
      const restored = await quantize(hard, { bits, groupSize: 8 }).dequantize().toArray();
      expect(restored).toEqual(rows.map(() => [...new Array(8).fill(NaN), ...new Array(8).fill(2)]));
    }
  });
});

const q = quantize(zeros([4, 32]), { bits: 4 });
const from = (change) => Quantized.from({ ...q.state(), ...change });

// prettier-ignore
test.each([
  [() => linear(zeros([2, 3]), zeros([3, 4])), ShapeError, 'x as [..., in] and w as [out, in], but x is [2, 3] and w is [3, 4]'],
  [() => linear(zeros([]), zeros([3, 1])), ShapeError, 'x is []'],
  [() => linear(zeros([3]), zeros([2, 3, 3])), ShapeError, 'w is [2, 3, 3]'],
  [() => linear(zeros([31]), q), ShapeError, 'x is [31] and w is [4, 32]'],
  [() => linear(zeros([3]), zeros([4, 3]), { bias: zeros([1]) }), ShapeError, 'the bias as [out], but it is [1]'],
  [() => linear(zeros([3], 'i32'), zeros([4, 3])), DTypeError, 'x must have a float dtype, not i32'],
  [() => linear(zeros([3]), zeros([4, 3], 'i8')), DTypeError, 'w must have a float dtype, not i8'],
  [() => linear(zeros([3]), zeros([4, 3]), zeros([4])), DTypeError, 'the bias is an option'],
  [() => linear(zeros([3]), zeros([4, 3]), { bais: zeros([4]) }), CustosError, 'Did you mean bias?'],
  [() => linear(zeros([32]), tree.map((part) => part.cast('f32'), q)), DTypeError, 'must be u32'],
  [() => zeros([3]).matmul(zeros([3]), { dtype: 'i32' }), DTypeError, 'needs a float dtype, not i32'],
  [() => zeros([3]).matmul(zeros([3]), { dtype: 'f8' }), DTypeError, 'has no dtype f8'],
  [() => quantize(zeros([4, 32])), CustosError, 'bits must be 4 or 8, not undefined'],
  [() => quantize(zeros([4, 32]), { bits: 8, groupSize: 4 }), CustosError, 'a positive multiple of 8, not 4'],
  [() => quantize(zeros([4, 48]), { bits: 8 }), ShapeError, 'groups of 32 must divide the last axis of [4, 48]'],
  [() => quantize(zeros([32]), { bits: 8 }), ShapeError, 'as [out, in], not [32]'],
  [() => quantize(zeros([1, 32], 'i8'), { bits: 8 }), DTypeError, 'needs a float dtype, not i8'],
  [() => q.dequantize({ dtype: 'i32' }), DTypeError, 'needs a float dtype, not i32'],
  [() => from({ ranges: undefined }), FormatError, 'but ranges is undefined'],
  [() => from({ format: zeros([2, 4, 32, 0]) }), FormatError, 'reads version 1'],
  [() => from({ format: zeros([1, 3, 32, 0]) }), FormatError, 'bits must be 4 or 8, not 3'],
  [() => from({ format: zeros([1, 8, 32, 0]) }), FormatError, 'levels must be [out, in / 4] and ranges [out, in / 32], not [4, 4] and [4, 1]'],
  [() => from({ levels: zeros([4, 4]) }), FormatError, 'must be u32, not f32'],
])('mistake %# is refused', (call, kind, message) => {
  expect(call).toThrow(kind);
  expect(call).toThrow(message);
});
