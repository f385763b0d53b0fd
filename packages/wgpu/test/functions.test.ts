import { describe, expect, test } from 'vitest';
import { WGPU } from '../dist/index.js';
import { tryWebGPU } from './adapter.js';

describe.runIf(tryWebGPU)('the function library', () => {
  test('quotients, roots, remainders and powers that f32 can hold are exact', async () => {
    using device = await WGPU.open();
    const a = device.arange(1, 4000).cast('f32');
    const b = a.flip(0);
    expect(await a.mul(b).div(b).read()).toEqual(await a.read());
    expect(await a.mul(a).sqrt().read()).toEqual(await a.read());
    expect(
      await a
        .mul(2 ** 100)
        .mod(7)
        .read(),
    ).toEqual((await a.read()).map((value) => (value * 2 ** 100) % 7));
    expect(
      await device
        .from([3, 10, -7])
        .pow(device.from([15, 7, 5]))
        .toArray(),
    ).toEqual([3 ** 15, 1e7, -(7 ** 5)]);
  });
});
