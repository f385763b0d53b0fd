import { CustosError, FormatError } from '@custos/core';
import { expect, test } from 'vitest';
import { load, save, toBytes } from '../dist/index.js';
import { device, scratch } from './helpers.js';

const x = device.from([1, 2, 3]);

class Hidden {
  #x = x;
  get x() {
    return this.#x;
  }
}

test.each([
  ['a promise', Promise.resolve({ x })],
  ['a Map', new Map([['x', x]])],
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
  [() => save(x, 'x.npy'), /the path comes first/],
])('a mistaken call says what to do: %#', async (call, advice) => {
  await expect(call()).rejects.toThrow(CustosError);
  await expect(call()).rejects.toThrow(advice);
});

test("of the names under __MACOSX, only macOS's own are passed over", async () => {
  const bytes = await toBytes({ '__MACOSX/x': x, '__MACOSX/._x': x }, { format: 'npz' });
  expect(Object.keys(await load(device, bytes))).toEqual(['__MACOSX/x']);
});

test('any bool byte but 0 converts to 1', async () => {
  const bytes = (await toBytes(device.from([false, true]), { format: 'npy' })).with(-1, 255);
  for (const dtype of ['bool', 'i8', 'f32'])
    expect([...(await (await load(device, bytes, { dtype })).read())]).toEqual([0, 1]);
});
