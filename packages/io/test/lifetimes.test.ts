import { setImmediate } from 'node:timers/promises';
import { StaleBufferError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { load } from '../dist/index.js';
import { contents, fixture, matrix } from './helpers.js';

test('what is loaded while a loop awaits joins the pass in which the load settles', async () => {
  using device = await CPU.open();
  let loaded, values;
  const loading = load(device, fixture('compressed.npz')).then((record) => {
    values = Promise.all([contents((loaded = record).f32), contents(record.u8)]);
  });
  for (const _ of device.range(Infinity)) {
    await Promise.race([loading, setImmediate()]);
    if (loaded) break;
  }
  expect(await values).toEqual([matrix('f32'), matrix('u8')]);
});

test('a loop that loads in each pass frees what it loaded', async () => {
  using device = await CPU.open();
  const loaded = [];
  for (const _ of device.range(3)) loaded.push(await load(device, fixture('version1.npy')));
  expect(() => loaded[0].neg()).toThrow(StaleBufferError);
  expect(await contents(loaded[2])).toEqual(matrix('f32'));
});
