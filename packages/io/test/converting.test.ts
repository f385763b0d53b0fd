/** Arrays long enough for the device to convert them. Short ones are in load.test.ts. */
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { load, toBytes } from '../dist/index.js';
import { device } from './helpers.js';

const LENGTH = 2 ** 14 + 3;

async function loadAs(source, dtype, format = 'safetensors') {
  return (await load(device, await toBytes({ source }, { format }), { format, dtype })).source;
}

function endingIn(value, dtype) {
  return device.from([...Array(LENGTH - 1).fill(1), value], { dtype });
}

test.each(device.info.dtypes)('%s loads as every dtype', async (from) => {
  const values = Float64Array.from({ length: LENGTH }, (_, i) => (i * 7) % 101);
  for (const to of device.info.dtypes) {
    const held = from === 'bool' || to === 'bool' ? values.map((value) => value % 2) : values;
    const loaded = await loadAs(device.from(held, { dtype: from }), to);
    expect(loaded.dtype).toBe(to);
    expect((await loaded.read()).findIndex((value, i) => Number(value) !== held[i])).toBe(-1);
  }
});

test.each([
  ['i64', 2n ** 31n, 'i32'],
  ['i64', -1n, 'u64'],
  ['u64', 2n ** 63n, 'i64'],
  ['u32', 2 ** 31, 'i32'],
  ['i8', -1, 'u32'],
  ['i32', 2, 'bool'],
  ['f32', 2 ** 31, 'i32'],
  ['f64', 2 ** 63, 'i64'],
  ['f32', NaN, 'u8'],
  ['bf16', -Infinity, 'i16'],
])('the %s %s is refused as %s', async (from, value, to) => {
  await expect(loadAs(endingIn(value, from), to)).rejects.toThrow(`${to} cannot hold ${value}`);
});

test.each(['f16', 'bf16', 'f32', 'f64'])('a fraction between the extremes of %s is refused', async (from) => {
  const source = endingIn(1.5, from);
  source.slice(0).assign(2);
  await expect(loadAs(source, 'i32')).rejects.toThrow('i32 cannot hold 1.5');
});

test('a float rounds once', async () => {
  const f16 = await loadAs(endingIn(1 + 2 ** -11 + 2 ** -40, 'f64'), 'f16', 'npz');
  expect((await f16.read()).at(-1)).toBe(1 + 2 ** -10);
  const f32 = await loadAs(endingIn(2n ** 60n + 2n ** 36n + 1n, 'i64'), 'f32', 'npz');
  expect((await f32.read()).at(-1)).toBe(2 ** 60 + 2 ** 37);
});

test("the device never holds the whole array in the file's dtype", async () => {
  const bytes = await toBytes(device.ones([2 ** 12, 2 ** 11], { dtype: 'f64' }), { format: 'npy' });
  using fresh = await CPU.open();
  const loaded = await load(fresh, bytes, { format: 'npy', dtype: 'u8' });
  expect(fresh.stats().peakBytes).toBeLessThan(bytes.length / 2 + loaded.size);
  expect(await loaded.sum().item()).toBe(2 ** 23);
});
