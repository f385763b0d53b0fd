import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { FormatError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { afterAll, expect } from 'vitest';
import { load } from '../dist/index.js';

export const device = await CPU.open();
export const folder = mkdtempSync(join(tmpdir(), 'custos-io-'));

afterAll(() => {
  device.dispose();
  rmSync(folder, { recursive: true });
});

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const scratch = (name) => join(folder, name);

/** -1, 0, ..., 4, as NumPy casts them. */
export const VALUES = {
  bool: [1, 0, 1, 1, 1, 1],
  i8: [-1, 0, 1, 2, 3, 4],
  u8: [255, 0, 1, 2, 3, 4],
  i16: [-1, 0, 1, 2, 3, 4],
  u16: [65535, 0, 1, 2, 3, 4],
  i32: [-1, 0, 1, 2, 3, 4],
  u32: [2 ** 32 - 1, 0, 1, 2, 3, 4],
  i64: [-1n, 0n, 1n, 2n, 3n, 4n],
  u64: [2n ** 64n - 1n, 0n, 1n, 2n, 3n, 4n],
  f16: [-1, 0, 1, 2, 3, 4],
  f32: [-1, 0, 1, 2, 3, 4],
  f64: [-1, 0, 1, 2, 3, 4],
};

export const NAMES = ['größe 重', 'a/b.npy', '../up', '__proto__', ' x ', 'arr_0'];

export async function contents(buffer) {
  return { dtype: buffer.dtype, shape: [...buffer.shape], values: [...(await buffer.read())] };
}

export function matrix(dtype) {
  return { dtype, shape: [2, 3], values: VALUES[dtype] ?? VALUES.f32 };
}

export async function expectRefusal(source, cause, options?) {
  const { liveBytes } = device.stats();
  const error = await load(device, source, options).then(
    () => 'it loaded',
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(FormatError);
  expect(error.message).toMatch(cause);
  expect(device.stats().liveBytes).toBeLessThanOrEqual(liveBytes);
}

export function npy(header, dataBytes) {
  const lead = Buffer.from('\x93NUMPY\x01\x00..', 'latin1');
  lead.writeUInt16LE(header.length, 8);
  return Buffer.concat([lead, Buffer.from(header), Buffer.alloc(dataBytes)]);
}

export function safetensors(header, dataBytes) {
  const text = Buffer.from(typeof header === 'string' ? header : JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(text.length);
  return Buffer.concat([length, text, Buffer.alloc(dataBytes)]);
}
