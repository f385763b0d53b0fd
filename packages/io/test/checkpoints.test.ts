import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DTypeError } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { describe, expect, test, vi } from 'vitest';
import { inspect, load, save } from '../dist/index.js';
import { contents, device, expectRefusal, fixture, matrix, npy, safetensors, scratch } from './helpers.js';

test('inspect lists what cannot be loaded, and why', async () => {
  expect((await inspect(fixture('unsupported.npz'))).arrays).toEqual({
    good: { dtype: 'f32', shape: [2, 3] },
    pickled: { dtype: '|O', shape: [1], unsupported: expect.stringMatching(/pickled/) },
    complex: { dtype: 'c128', shape: [1] },
    strings: { dtype: '<U4', shape: [1], unsupported: expect.stringMatching(/strings/) },
    structured: { dtype: 'structured', shape: [2], unsupported: expect.stringMatching(/structured/) },
  });
  const header = {
    packed: { dtype: 'F4', shape: [2], data_offsets: [0, 1] },
    small: { dtype: 'F8_E4M3', shape: [], data_offsets: [1, 2] },
  };
  expect((await inspect(safetensors(header, 2))).arrays).toEqual({
    packed: { dtype: 'F4', shape: [2], unsupported: 'unsupported dtype "F4"' },
    small: { dtype: 'f8e4m3', shape: [] },
  });
  const deep = npy(`{'descr': '|u1', 'fortran_order': False, 'shape': (${'1,'.repeat(40)})}`, 1);
  expect((await inspect(deep)).arrays[''].shape).toHaveLength(40);
});

test.each(['F8_E4M3', 'F8_E4M3FNUZ', 'F8_E5M2', 'F8_E5M2FNUZ', 'F8_E8M0'])(
  'every %s has the value that ml_dtypes gives it',
  async (code) => {
    const { values } = await contents((await load(device, fixture('float8-values.npz')))[code]);
    const header = safetensors({ x: { dtype: code, shape: [256], data_offsets: [0, 256] } }, 0);
    const bytes = Buffer.concat([header, Uint8Array.from(values.keys())]);
    for (const dtype of [undefined, 'bf16', 'f64']) {
      const { x } = await load(device, bytes, { dtype });
      expect(await contents(x)).toEqual({ dtype: dtype ?? 'f32', shape: [256], values });
    }
  },
);

test('bf16 and f8e5m2, as ml_dtypes writes them through NumPy', async () => {
  const { bf16, f8e5m2 } = await load(device, fixture('extensions.npz'));
  expect([await contents(bf16), await contents(f8e5m2)]).toEqual([matrix('bf16'), matrix('f32')]);
});

test('a dtype that the device lacks is named with its file and array, and a function converts it alone', async () => {
  using narrow = await CPU.open();
  Object.assign(backendOf(narrow), { info: { ...narrow.info, dtypes: ['bool', 'u16', 'i32', 'u32', 'f16', 'f32'] } });
  const [path, keys] = [fixture('dtypes.safetensors'), ['f16', 'i64']];
  const error = await load(narrow, path, { keys }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DTypeError);
  expect(error.message).toMatch(/dtypes.safetensors: "i64": .* has no i64.*dtype: \(name, info\) =>/);
  expect(narrow.stats().liveBytes).toBe(0);

  const dtype = vi.fn((_, info) => (info.dtype === 'i64' ? 'i32' : undefined));
  const { f16, i64 } = await load(narrow, path, { keys, dtype });
  expect([await contents(f16), await contents(i64)]).toEqual([matrix('f16'), matrix('i32')]);
  expect(dtype.mock.calls).toEqual(expect.arrayContaining(keys.map((key) => [key, { dtype: key, shape: [2, 3] }])));
});

describe('a sharded checkpoint', async () => {
  const folder = scratch('sharded');
  mkdirSync(join(folder, 'more'), { recursive: true });
  await save(join(folder, 'one.safetensors'), { a: device.from(1), c: device.from(3) });
  await save(scratch('outside.safetensors'), { b: device.from(2) });
  // As in a cache of downloads, whose files are links into a store.
  symlinkSync(scratch('outside.safetensors'), join(folder, 'more/two.safetensors'));
  const SHARDS = { a: 'one.safetensors', b: 'more/two.safetensors', c: 'one.safetensors' };
  const indexOf = (shards) => {
    const path = join(folder, 'model.safetensors.index.json');
    writeFileSync(path, JSON.stringify({ metadata: { total_size: 12 }, weight_map: shards }, null, 2));
    return path;
  };

  test('loads and is listed as one file', async () => {
    for (const source of [indexOf(SHARDS), pathToFileURL(indexOf(SHARDS))]) {
      const loaded = await load(device, source, { dtype: 'i32' });
      expect(Object.keys(loaded)).toEqual(['a', 'b', 'c']);
      expect(await Promise.all(Object.values(loaded).map((x) => x.item()))).toEqual([1, 2, 3]);
    }
    const scalar = { dtype: 'f32', shape: [] };
    expect(await inspect(indexOf(SHARDS))).toEqual({
      format: 'safetensors',
      arrays: { a: scalar, b: scalar, c: scalar },
      metadata: { total_size: '12' },
    });
  });

  test('needs only the shards of the chosen keys', async () => {
    const index = indexOf({ ...SHARDS, b: 'absent.safetensors' });
    expect(await (await load(device, index, { keys: ['c'] })).c.item()).toBe(3);
    await expect(load(device, index)).rejects.toThrow(/cannot read .*absent.safetensors: ENOENT/);
  });

  test.each([
    '../outside.safetensors',
    'more/../../outside.safetensors',
    '..\\outside.safetensors',
    'C:outside.safetensors',
    scratch('outside.safetensors'),
    pathToFileURL(scratch('outside.safetensors')).href,
    '',
  ])('may not leave its folder: %#', (shard) =>
    expectRefusal(indexOf({ ...SHARDS, b: shard }), /puts "b" in .*no file in the index's folder/),
  );

  test('says what is wrong, and where', async () => {
    writeFileSync(join(folder, 'pointer.safetensors'), 'version https://git-lfs.github.com/spec/v1\n');
    await expectRefusal(indexOf({ ...SHARDS, b: 'pointer.safetensors' }), /"b": in "pointer.safetensors": .*Git LFS/);
    await expectRefusal(indexOf({ ...SHARDS, b: SHARDS.a }), /index.json: "b": in "one.safetensors": .*no such array/);
    await expectRefusal(indexOf({ b: 2 }), /names no file for "b"/);
    await expectRefusal(indexOf(undefined), /no weight_map/);
    await expectRefusal(readFileSync(indexOf(SHARDS)), /only by its path/);
  });
});
