/** What a release wrote loads whole in every later one. Never write these files anew: mend the reader. */
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { inspect, load } from '../dist/index.js';
import { contents, device } from './helpers.js';
import { draw, FILES, SEED } from './released/contents.js';

describe.each(['0.1.0'])('from release %s', (release) => {
  const fileOf = (name) => new URL(`released/${release}/${name}`, import.meta.url);

  test.each(Object.entries(FILES))('%s loads whole', async (file, { arrays, options }) => {
    const loaded = await load(device, fileOf(file));
    const buffers = file.endsWith('.npy') ? [['', loaded]] : Object.entries(loaded);
    const found = await Promise.all(buffers.map(async ([name, buffer]) => [name, await contents(buffer)]));
    expect(new Map(found)).toEqual(new Map(Object.entries(arrays)));
    expect((await inspect(fileOf(file))).metadata).toEqual(options?.metadata ?? {});
  });

  test('a generator goes on with the same numbers', async () => {
    const { normal, ...exact } = JSON.parse(readFileSync(fileOf('next-draws.json'), 'utf8'));
    const rng = device.rng(0);
    rng.state.assign(await load(device, fileOf('rng-state.npy')));
    const found = {};
    for (const [name, buffer] of Object.entries(draw(rng))) found[name] = Array.from(await buffer.read(), Number);
    // The last bits of a normal draw depend on the engine's log and cos.
    expect(found).toEqual({ ...exact, normal: normal.map((value) => expect.closeTo(value, 5)) });
  });

  test('a seed leads to the same state', async () => {
    const rng = device.rng(SEED);
    draw(rng);
    expect(await rng.state.read()).toEqual(await (await load(device, fileOf('rng-state.npy'))).read());
  });
});
