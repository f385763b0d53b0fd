import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { DTypeError } from '@custos/core';
import { expect, test } from 'vitest';
import { inspect, load, toBytes } from '../dist/index.js';
import { contents, device, fixture, matrix, NAMES, VALUES } from './helpers.js';

test.each([1, 2, 3])('.npy version %i', async (version) => {
  expect(await contents(await load(device, fixture(`version${version}.npy`)))).toEqual(matrix('f32'));
});

test('Fortran order, rank 0 and empty arrays', async () => {
  const values = Array.from({ length: 24 }, (_, i) => i);
  const loaded = async (name) => contents(await load(device, fixture(name)));
  expect(await loaded('fortran.npy')).toEqual({ dtype: 'i16', shape: [2, 3, 4], values });
  expect(await loaded('scalar.npy')).toEqual({ dtype: 'f64', shape: [], values: [0.1] });
  expect(await loaded('empty.npy')).toEqual({ dtype: 'f32', shape: [0, 3], values: [] });
});

test.each(['stored.npz', 'compressed.npz', 'zip64.npz', 'big-endian.npz', 'dtypes.safetensors'])(
  'every dtype in %s',
  async (name) => {
    const record = await load(device, fixture(name));
    expect(Object.keys(record).sort()).toEqual(Object.keys(VALUES).sort());
    for (const dtype of Object.keys(VALUES)) expect(await contents(record[dtype])).toEqual(matrix(dtype));
  },
);

test("the records of NumPy's archives of 2 to 4 GiB are not mistaken for a first member", async () => {
  const { images, labels } = await load(device, fixture('zip64-pair.npz'));
  expect([await contents(images), await contents(labels)]).toEqual([matrix('f32'), matrix('f32')]);
});

test('bf16, as it is and converted', async () => {
  for (const dtype of [undefined, 'f64', 'f16']) {
    const { bf16 } = await load(device, fixture('bf16.safetensors'), { dtype });
    expect(await contents(bf16)).toEqual(matrix(dtype ?? 'bf16'));
  }
});

test('dtype converts values, of the chosen keys only', async () => {
  const keys = ['f64', 'i8', 'f16', 'i64'];
  for (const dtype of ['f32', 'i32', 'bf16']) {
    const record = await load(device, fixture('big-endian.npz'), { keys, dtype });
    expect(Object.keys(record)).toEqual(keys);
    for (const key of keys) expect(await contents(record[key])).toEqual(matrix(dtype));
  }
});

test('any names', async () => {
  const record = await load(device, fixture('names.npz'));
  expect(Object.keys(record)).toEqual(NAMES);
  expect(Object.getPrototypeOf(record)).toBe(Object.prototype);
});

test.each(['version1.npy', 'compressed.npz', 'dtypes.safetensors'])('every kind of source for %s', async (name) => {
  const bytes = readFileSync(fixture(name));
  const misaligned = Uint8Array.of(0, ...bytes).subarray(1);
  for (const source of [
    pathToFileURL(fixture(name)),
    bytes,
    misaligned,
    new Uint8Array(bytes).buffer,
    new Blob([bytes]),
  ]) {
    const loaded = await load(device, source);
    expect(await contents(loaded.f32 ?? loaded)).toEqual(matrix('f32'));
  }
  expect(Buffer.from(misaligned)).toEqual(bytes);
});

test('of appended arrays, the first', async () => {
  const bytes = Buffer.concat([readFileSync(fixture('version1.npy')), readFileSync(fixture('scalar.npy'))]);
  expect(await contents(await load(device, bytes))).toEqual(matrix('f32'));
});

test('inspect gives headers and metadata', async () => {
  const arrays = { u8: { dtype: 'u8', shape: [2, 3] } };
  expect(await inspect(fixture('dtypes.safetensors'), { keys: ['u8'] })).toEqual({
    format: 'safetensors',
    arrays,
    metadata: { note: 'größe' },
  });
  expect(await inspect(fixture('compressed.npz'), { keys: ['u8'] })).toEqual({ format: 'npz', arrays, metadata: {} });
});

test('an integer that the dtype cannot hold is refused, not wrapped', async () => {
  for (const [key, dtype] of [
    ['u64', 'i64'],
    ['u32', 'i32'],
    ['i8', 'u64'],
  ]) {
    await expect(load(device, fixture('stored.npz'), { keys: [key], dtype })).rejects.toThrow(
      new RegExp(`stored.npz: "${key}": .*${VALUES[key][0]}`),
    );
  }
});

test.each([5e9, 0.5, NaN])('the f64 %d as i32 is the error that fill gives', async (value) => {
  const bytes = await toBytes(device.from(Float64Array.of(1, value)), { format: 'npy' });
  const error = await load(device, bytes, { dtype: 'i32' }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DTypeError);
  expect(() => device.zeros([1], { dtype: 'i32' }).fill(value)).toThrow(error.message.replace('load: write', 'fill'));
});
