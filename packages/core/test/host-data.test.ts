import { runInNewContext } from 'node:vm';
import { DTYPES, DTypeError, ShapeError } from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test('whole numbers that f32 would change need a dtype', async () => {
  const device = await openCpu();
  for (const call of [
    () => device.from([1760000000123]),
    () => device.from(2 ** 24 + 1),
    () => device.from([[1], [-(2 ** 24) - 1]]),
    () => device.from([NaN, 1760000001]),
    () => device.from([1, 2n ** 40n + 1n]),
    () => device.from([Int32Array.of(2 ** 24 + 1), [1]]),
    () => device.from([1e300]),
    () => device.full([2], 1760000000123),
    () => device.linspace(1760000000000, 1760000000999, 4),
  ]) {
    expect(call).toThrow(DTypeError);
    expect(call).toThrow(/f32 by default.*dtype: 'f64'/);
  }
  expect(() => device.from([1760000000123])).toThrow("{ dtype: 'i64' }");
  for (const data of [
    [1e12, -25e9, 2 ** 40, 2 ** 24],
    [6.02214076e23, Infinity],
    [2 ** 24 + 1, 0.5],
  ])
    expect(await valuesOf(device.from(data))).toEqual(data.map(Math.fround));
  expect(await device.full([], -1e9).item()).toBe(-1e9);
  expect(await device.from([2 ** 24 + 1], { dtype: 'f32' }).item()).toBe(2 ** 24);
  expect(await device.full([], 2 ** 24 + 1, { dtype: 'f32' }).item()).toBe(2 ** 24);
  using compiled = device.compile((id) => device.full([1], id));
  expect(await compiled(7).item()).toBe(7);
  expect(() => compiled(2 ** 24 + 1)).toThrow(DTypeError);
});

test('write and from take exactly the values that fill takes, from every kind of array', async () => {
  const device = await openCpu();
  const edges = [7, 8, 15, 16, 31, 32, 63, 64].flatMap((bits) => [
    2 ** bits - 1,
    2 ** bits,
    -(2 ** bits),
    -(2 ** bits) - 1,
  ]);
  const numbers = [0, -0, 1, 2, -1, 0.5, -0.5, NaN, Infinity, 5e9, ...edges];
  const bigints = numbers.filter(Number.isInteger).map(BigInt);
  const kinds = [
    Array,
    Int8Array,
    Uint8Array,
    Int16Array,
    Uint16Array,
    Int32Array,
    Uint32Array,
    Float32Array,
    Float64Array,
  ];
  const rows = [
    ...kinds.flatMap((kind) => numbers.map((value) => kind.of(1, value))),
    ...[Array, BigInt64Array, BigUint64Array].flatMap((kind) => bigints.map((value) => kind.of(1n, value))),
  ];
  const outcome = async (make) => {
    try {
      return (await make().read())[1];
    } catch (error) {
      return error.name;
    }
  };
  for (const dtype of DTYPES) {
    const target = device.zeros([2], { dtype });
    for (const row of rows) {
      const isMask = dtype === 'bool' && row instanceof Uint8Array;
      const expected = await outcome(() => target.fill(isMask ? row[1] !== 0 : row[1]));
      const got = [await outcome(() => target.clear().write(row)), await outcome(() => device.from(row, { dtype }))];
      if (!got.every((each) => Object.is(each, expected)))
        expect.fail(`${row[1]} as ${dtype}: ${got}, not ${expected}`);
    }
  }
});

test('a refused write changes nothing, and the error names a dtype that would do', async () => {
  const device = await openCpu();
  const bytes = device.from(Uint8Array.of(1, 2));
  expect(() => bytes.write(Int32Array.of(7, 300))).toThrow(
    "write: u8 cannot hold 300. Use a dtype that can, with cast('i32')",
  );
  expect(() => device.from(BigInt64Array.of(5000000000n), { dtype: 'i32' })).toThrow("dtype: 'i64'");
  expect(await valuesOf(bytes)).toEqual([1, 2]);
});

test('sequences are refused where they do not fit, and exact where they do', async () => {
  const device = await openCpu();
  expect(() => device.linspace(0, 600, 4, { dtype: 'u8' })).toThrow('u8 cannot hold 400');
  expect(() => device.arange(250, 260, { dtype: 'u8' })).toThrow('u8 cannot hold 259');
  expect(() => device.arange(5e9, 5e9 + 2)).toThrow("dtype: 'i64'");
  expect(await valuesOf(device.linspace(0, 10, 4, { dtype: 'u8' }))).toEqual([0, 3, 6, 10]);
  expect(await valuesOf(device.arange(2 ** 32 - 1, 0, -(2 ** 31) - 1, { dtype: 'u32' }))).toEqual([
    2 ** 32 - 1,
    2 ** 31 - 2,
  ]);
  const long = device.arange(2 ** 63, 2 ** 63 + 2048, 1001, { dtype: 'u64' });
  expect(await valuesOf(long)).toEqual([0n, 1001n, 2002n].map((step) => 2n ** 63n + step));
  expect(await valuesOf(device.linspace(-1e308, 1e308, 3, { dtype: 'f64' }))).toEqual([-1e308, 0, 1e308]);
});

test('input past all reason is refused at a stated limit', async () => {
  const device = await openCpu();
  const cyclic = [];
  cyclic.push(cyclic, cyclic);
  const doubled = (leaf) => Array.from({ length: 30 }).reduce((inner) => [inner, inner], leaf);
  const x = device.zeros([2]);
  for (const data of [
    cyclic,
    doubled(1),
    doubled([]),
    ...[Array(1e5).fill(0), new Float32Array(1e5)].map((row) => Array(1e5).fill(row)),
  ]) {
    for (const call of [() => device.from(data), () => x.write(data), () => x.take(data)]) {
      expect(call).toThrow(ShapeError);
      expect(call).toThrow('limit');
    }
  }
  for (const nested of [cyclic, doubled(1)]) {
    for (const method of ['reshape', 'sum', 'permute', 'pad', 'roll', 'split', 'slice', 'tril', 'cast', 'add'])
      expect(() => x[method](nested), method).toThrow(/^\w+: /);
    for (const method of ['zeros', 'eye', 'arange', 'rng'])
      expect(() => device[method](nested), method).toThrow(/^\w+: /);
  }
  expect(() => device.zeros([0]).split(1e9)).toThrow('over the limit of 1048576');
  await expect(device.zeros([1e9, 0]).toArray()).rejects.toThrow(/limit.*Use read/);
  await expect(x.broadcastTo([1e9, 2]).toArray()).rejects.toThrow(/limit.*Use read/);
  expect(await device.zeros([0, 1e9]).toArray()).toEqual([]);
});

test('arrays, options and promises of another realm are taken', async () => {
  const device = await openCpu();
  const foreign = (code) => runInNewContext(`(${code})`);
  const x = device.from(foreign('[[1, 2], Float32Array.of(3, 4)]'), foreign('{ shape: [4] }'));
  x.copyFrom(foreign('Float32Array.of(5, 6, 7, 8)'));
  expect(await valuesOf(x.take(foreign('[3, 0]')).add(device.adopt(foreign('Float32Array.of(1, 1)'))))).toEqual([9, 6]);
  expect(device.arange(3, foreign("{ dtype: 'u8' }")).dtype).toBe('u8');
  expect(() => device.compile(foreign('() => Promise.resolve()'))()).toThrow('not a promise');
  expect(await valuesOf(device.scope(() => new (foreign('Map'))([[0, x.neg()]])).get(0))).toEqual([-5, -6, -7, -8]);
  await x.withHostView(foreign('async (view) => { await 0; view[0] = 42; }'));
  expect(await x.slice(0).item()).toBe(42);
});

test('the advice for a fraction beside integers keeps their digits', async () => {
  const device = await openCpu();
  const scaled = (dtype) => () => device.ones([1], { dtype }).mul(0.001);
  expect(scaled('u8')).toThrow(/cast\('f32'\) or \{ dtype: 'f32' \}$/);
  expect(scaled('i32')).toThrow(/cast\('f32'\).*Past 2\^24, whole numbers need 'f64'/);
  expect(scaled('i64')).toThrow(/cast\('f64'\)/);
});
