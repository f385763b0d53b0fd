import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CPU } from '@custos/cpu';
import { afterAll } from 'vitest';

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
