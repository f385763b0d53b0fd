import { readFileSync } from 'node:fs';
import { DTypeError } from '@custos/core';
import { expect, test } from 'vitest';
import { load, toBytes } from '../dist/index.js';
import { device, fixture } from './helpers.js';

const PARTS = Array.from({ length: 12 }, (_, i) => i);
const described = async (z) => [z.dtype, z.shape, [...(await z.read())]];

test("NumPy's complex arrays load in either order of bytes and of axes", async () => {
  const { c64, c128, big, fortran } = await load(device, fixture('complex.npz'));
  for (const z of [c64, big]) expect(await described(z)).toEqual(['c64', [2, 3], PARTS]);
  for (const z of [c128, fortran]) expect(await described(z)).toEqual(['c128', [2, 3], PARTS]);
});

test('dtype converts to a complex dtype, and never from one', async () => {
  for (const z of Object.values(await load(device, fixture('complex.npz'), { dtype: 'c64' })))
    expect(await described(z)).toEqual(['c64', [2, 3], PARTS]);
  const { real } = await load(device, await toBytes({ real: device.from([1, 2]) }, { format: 'npz' }), {
    dtype: 'c128',
  });
  expect(await described(real)).toEqual(['c128', [2], [1, 0, 2, 0]]);
  await expect(load(device, fixture('complex.npy'), { dtype: 'f32' })).rejects.toThrow(DTypeError);
});

test('they are saved as NumPy saves them, and c64 in safetensors too', async () => {
  const z = (await load(device, fixture('complex.npy'))).T.clone().T;
  expect(Buffer.from(await toBytes(z, { format: 'npy' }))).toEqual(readFileSync(fixture('complex.npy')));
  for (const format of ['npz', 'safetensors'])
    expect(await described((await load(device, await toBytes({ z }, { format }))).z)).toEqual(['c64', [2, 3], PARTS]);
  await expect(toBytes({ z: z.cast('c128') }, { format: 'safetensors' })).rejects.toThrow(/has no c128/);
});
