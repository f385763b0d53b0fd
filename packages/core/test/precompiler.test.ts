import { expect, test } from 'vitest';
import { KernelCache, Precompiler } from '../dist/backend.js';

/** A compiler whose background work ends when the test says so. */
function setUp() {
  const [precompiler, cache, log, ends] = [new Precompiler(), new KernelCache(), [], []];
  const load = (key) =>
    cache.acquire(key, () =>
      precompiler.step(key, {
        now: () => (log.push(`now ${key}`), key),
        later: () => (log.push(`later ${key}`), new Promise((resolve) => ends.push(() => resolve(key)))),
        discard: () => log.push(`discard ${key}`),
      }),
    );
  const finish = async () => {
    while (ends.length > 0) await (ends.shift()(), new Promise(setImmediate));
  };
  return { log, load, finish, run: (...keys) => precompiler.run(() => keys.map(load)) };
}

test('programs share a step that is in flight, and three are made at a time', async () => {
  const { log, finish, run } = setUp();
  const programs = Promise.all([run('a', 'b'), run('a'), run('c'), run('d')]);
  expect(log).toEqual(['later a', 'later c']);
  await finish();
  expect(await programs).toEqual([['a', 'b'], ['a'], ['c'], ['d']]);
  expect(log.toSorted()).toEqual(['later a', 'later b', 'later c', 'later d']);
});

test('a result is freed if a call compiled the kernel meanwhile', async () => {
  const { log, load, finish, run } = setUp();
  const program = run('a');
  load('a');
  await finish();
  expect([await program, log]).toEqual([['a'], ['later a', 'now a', 'discard a']]);
});
