import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { FormatError, StaleBufferError } from '@custos/core';
import { expect, test } from 'vitest';
import { inspect, load, save, toBytes } from '../dist/index.js';
import { device, fixture, folder, scratch } from './helpers.js';

const FORMATS = ['npy', 'npz', 'safetensors'];
const named = (format, x) => (format === 'npy' ? x : { x });
const unnamed = (loaded) => loaded.x ?? loaded;

test.each(['version1.npy', 'scalar.npy', 'empty.npy'])(
  '%s is written byte for byte as NumPy wrote it',
  async (name) => {
    const bytes = await toBytes(await load(device, fixture(name)), { format: 'npy' });
    expect(Buffer.from(bytes)).toEqual(readFileSync(fixture(name)));
  },
);

test.each(FORMATS)('.%s holds what a view shows, as of the call', async (format) => {
  const path = scratch(`view.${format}`);
  await device.scope(() => {
    const x = device.arange(0, 6);
    const saved = save(path, named(format, x.reshape([2, 3]).T.flip(0)));
    x.clear();
    return saved;
  });
  expect(await unnamed(await load(device, path)).toArray()).toEqual([
    [2, 5],
    [1, 4],
    [0, 3],
  ]);
});

test.each(['f16', 'bf16'])('every bit pattern of %s survives', async (dtype) => {
  const bits = Uint16Array.from({ length: 2 ** 16 }, (_, i) => i);
  const { x } = await load(device, await toBytes({ x: device.from(bits).bitcast(dtype) }, { format: 'safetensors' }));
  expect(x.dtype).toBe(dtype);
  expect(await x.bitcast('u16').read()).toEqual(bits);
});

test.each(FORMATS)('a large .%s goes in slabs, with no second copy on the device', async (format) => {
  const path = scratch(`large.${format}`);
  const shape = [2, 3, 2 ** 20 - 1];
  using x = device.arange(0, 6 * shape[2]);
  await save(path, named(format, x.reshape(shape)), { snapshot: false });
  using fresh = await device.constructor.open();
  const loaded = unnamed(await load(fresh, path));
  expect(fresh.stats().peakBytes).toBeLessThan(1.5 * 4 * x.size);
  expect(await loaded.reshape([-1]).eq(fresh.arange(0, x.size)).all().item()).toBeTruthy();
});

test('a large file in Fortran order', async () => {
  using x = device.arange(0, 1500 * 1501);
  const bytes = Buffer.from(await toBytes(x.reshape([1500, 1501]), { format: 'npy' }));
  bytes.write("True,  'shape': (1501, 1500)", bytes.indexOf('False'));
  expect(
    await (
      await load(device, bytes)
    )
      .eq(x.reshape([1500, 1501]).T)
      .all()
      .item(),
  ).toBeTruthy();
});

test.each(['npz', 'safetensors'])('an empty .%s', async (format) => {
  expect(await load(device, await toBytes({}, { format }))).toEqual({});
});

test.each(['npz', 'safetensors'])('a .%s that fails half way leaves the old file, and nothing else', async (format) => {
  const path = scratch(`kept.${format}`);
  writeFileSync(path, 'old');
  const before = readdirSync(folder);
  const record = { a: device.ones([1000]), b: device.ones([1000]) };
  const saved = save(path, record, { snapshot: false });
  record.b.dispose();
  await expect(saved).rejects.toThrow(StaleBufferError);
  expect(readFileSync(path, 'utf8')).toBe('old');
  expect(readdirSync(folder)).toEqual(before);
});

test.each(['npz', 'safetensors'])('a tree is saved in .%s under dotted names', async (format) => {
  class Layer {
    weight = device.from(1);
    forward() {}
  }
  const tree = { layers: [new Layer(), { bias: device.from(2) }], moments: new Map([[7, device.from(3)]]), none: [] };
  const loaded = await load(device, await toBytes(tree, { format }));
  const items = await Promise.all(Object.entries(loaded).map(async ([name, x]) => [name, await x.item()]));
  expect(Object.fromEntries(items)).toEqual({ 'layers.0.weight': 1, 'layers.1.bias': 2, 'moments.7': 3 });
});

test.each([{ format: 'npz' }, { format: 'npz', compress: true }, { format: 'safetensors' }])(
  'any name comes back as it was saved: %j',
  async (options) => {
    const parts = [
      '',
      '__MACOSX/',
      '._',
      'a',
      '.npy',
      '/',
      '\\',
      '..',
      ' ',
      '\n',
      '\ufeff',
      '\ufffd',
      'e\u0301',
      '😀',
      '"',
    ];
    const names = [...new Set(parts.flatMap((first) => parts.map((second) => first + second)))];
    const loaded = await load(device, await toBytes(new Map(names.map((name) => [name, device.from(1)])), options));
    expect(Object.keys(loaded)).toEqual(names);
  },
);

test('metadata is as of the call', async () => {
  const metadata = { epoch: '1' };
  const saved = save(scratch('epoch.safetensors'), {}, { metadata });
  metadata.epoch = '2';
  await saved;
  expect((await inspect(scratch('epoch.safetensors'))).metadata).toEqual({ epoch: '1' });
});

test('what a format cannot hold is refused', async () => {
  const x = device.ones([1]);
  for (const [name, data, options, cause] of [
    ['x.csv', x, {}, /end the path in/],
    ['x.npy', { x }, {}, /holds one buffer/],
    ['x.npz', x, {}, /named arrays/],
    ['x.npz', { x: [1] }, {}, /"x.0" is not a buffer/],
    ['x.npy', x.cast('bf16'), {}, /no bf16/],
    ['x.npz', { x: x.cast('bf16') }, {}, /no bf16/],
    ['x.npz', { x }, { metadata: {} }, /only .safetensors/],
    ['x.safetensors', { x }, { compress: true }, /only .npz/],
    ['x.safetensors', { x }, { metadata: { n: 1 } }, /strings/],
    ['x.safetensors', { x }, { metadata: new Map([['a', 'b']]) }, /plain object/],
    ['x.safetensors', { x }, { metadata: { a: '\ud800' } }, /not valid Unicode/],
    ['x.safetensors', { '\udc00': x }, {}, /not valid Unicode/],
    ['x.npz', { '\ud800': x }, {}, /not valid Unicode/],
    ['x.npz', { 'a\0b': x }, {}, /character 0/],
    ['x.npz', { ['é'.repeat(40_000)]: x }, {}, /limit of 65531 bytes/],
    ['x.npz', { 'a.b': x, a: { b: x } }, {}, /both be named "a.b"/],
    ['x.npz', { a: { b: null } }, {}, /"a.b" is not a buffer/],
    ['x.npz', new Map([[{}, x]]), {}, /keys must be strings or numbers/],
    ['x.safetensors', { __metadata__: x }, {}, /reserves/],
  ]) {
    const error = await save(scratch(name), data, options).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(FormatError);
    expect(error.message).toMatch(cause);
    expect(readdirSync(folder)).not.toContain(name);
  }
  await expect(save(scratch('absent/x.npy'), x)).rejects.toThrow(/cannot write .*x.npy: ENOENT/);
});

test('a path that is no regular file is refused', async () => {
  await expect(save(folder, device.ones([1]), { format: 'npy' })).rejects.toThrow(/cannot write .*not a regular file/);
  await expect(load(device, folder)).rejects.toThrow(/cannot read .*not a regular file/);
});
