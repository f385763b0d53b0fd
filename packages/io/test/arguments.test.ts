import { runInNewContext } from 'node:vm';
import { CustosError, FormatError } from '@custos/core';
import { expect, test } from 'vitest';
import { inspect, load, save, toBytes } from '../dist/index.js';
import { device, fixture, scratch } from './helpers.js';

const x = device.from([1, 2, 3]);

class Hidden {
  #x = x;
  get x() {
    return this.#x;
  }
}

test.each([
  ['a promise', Promise.resolve({ x })],
  ['a promise in a tree', { x, later: Promise.resolve(x) }],
  ['a Set', new Set([x])],
  ['a typed array', new Float32Array(0)],
  ['an object with only getters', new Hidden()],
])('saving %s is refused, and does not empty the old file', async (_, data) => {
  const path = scratch('kept.npz');
  await save(path, { x });
  await expect(save(path, data)).rejects.toThrow(FormatError);
  expect(await (await load(device, path)).x.toArray()).toEqual([1, 2, 3]);
});

test.each([
  [() => load('x.npy'), /an open device comes first/],
  [() => load(Promise.resolve(device), 'x.npy'), /an open device comes first/],
  [() => load(device, 'http://127.0.0.1/x.npy'), /Fetch the file/],
  [() => load(device, 'x.npy', { dType: 'f32' }), /Did you mean dtype/],
  [() => load(device, 'x.npy', 'f32'), /options are an object/],
  [() => inspect('x.npz', { key: ['a'] }), /Did you mean keys/],
  [() => save(scratch('x.npz'), { x }, { compressed: true }), /Did you mean compress/],
  [() => toBytes({ x }, { format: 'safetensors', metaData: {} }), /Did you mean metadata/],
  [() => save(x, 'x.npy'), /the path comes first/],
])('a mistaken call says what to do: %#', async (call, advice) => {
  await expect(call()).rejects.toThrow(CustosError);
  await expect(call()).rejects.toThrow(advice);
});

test("of the names under __MACOSX, only macOS's own are passed over", async () => {
  expect(Object.keys(await load(device, fixture('finder.npz')))).toEqual(['x']);
});

test('one object of options serves every call', async () => {
  const options = { format: 'npz', compress: true, keys: ['x'], dtype: 'i32' };
  expect(await (await load(device, await toBytes({ x }, options), options)).x.read()).toEqual(Int32Array.of(1, 2, 3));
});

test('values from another realm, as under Jest', async () => {
  const bytes = await toBytes(runInNewContext('({ a: [new Map([["b", x]])], none: {} })', { x }), {
    format: 'safetensors',
    metadata: runInNewContext('({ note: "n" })'),
  });
  const foreign = runInNewContext('Uint8Array.from(bytes)', { bytes });
  for (const source of [foreign, foreign.buffer]) {
    expect(await (await load(device, source))['a.0.b'].toArray()).toEqual([1, 2, 3]);
    expect((await inspect(source)).metadata).toEqual({ note: 'n' });
  }
});

test('any bool byte but 0 converts to 1', async () => {
  const bytes = (await toBytes(device.from([false, true]), { format: 'npy' })).with(-1, 255);
  for (const dtype of ['bool', 'i8', 'f32'])
    expect([...(await (await load(device, bytes, { dtype })).read())]).toEqual([0, 1]);
});
