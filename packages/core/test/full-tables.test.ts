// Forms, lowered steps and programs are kept in bounded tables. Work that outgrows one must slow by degrees.
import { backendOf } from '@custos/core/backend';
import { expect, test, vi } from 'vitest';
import { BoundedList } from '../src/ir/bounded-list.js';
import { formOf } from '../src/ir/form.js';
import { newMemo } from '../src/steps/memo.js';
import { openCpu } from './support/cpu.js';

/** The share of the third pass that gives something other than the second did. */
function missRate(count, lookUp) {
  const [, second, third] = [0, 1, 2].map(() => Array.from({ length: count }, (_, i) => lookUp(i)));
  return third.filter((value, i) => value !== second[i]).length / count;
}

// First, because the table of forms is the process's, and the next test fills it.
test('a loop over a tenth more eager steps than have programs compiles few of them again', async () => {
  const device = await openCpu();
  const x = device.zeros([4500], { dtype: 'u8' });
  const compile = vi.spyOn(backendOf(device), 'compile');
  for (let pass = 0; pass < 3; pass++) {
    compile.mockClear();
    for (let i = 1; i <= x.size; i++) x.slice([0, i]).add(1).dispose();
  }
  expect(compile.mock.calls.length).toBeGreaterThan(0);
  expect(compile.mock.calls.length).toBeLessThan(0.3 * x.size);
});

test.each([false, true])('a record of 8,300 shapes is traced once, with frozen %s', async (frozen) => {
  const device = await openCpu();
  const all = device.ones([8300], { dtype: 'u8' });
  const record = Object.fromEntries(Array.from({ length: 8300 }, (_, i) => [`w${i}`, all.slice([0, i + 1])]));
  const step = device.compile(({ w0, w8299 }) => w0.add(w8299).sum(), { frozen });
  for (let call = 0; call < 3; call++) {
    expect(await step(record).item()).toBe(16_600);
    for (let i = 0; i < 20_000; i++) all.slice(0).broadcastTo([call + 2, i]);
  }
  expect(step.traces).toBe(1);
});

test('a loop over a tenth more forms than are kept finds most of them', () => {
  const rate = missRate(18_000, (i) => formOf('u8', [i + 2], [1], 16));
  expect(rate).toBeGreaterThan(0);
  expect(rate).toBeLessThan(0.3);
});

test('a loop over a tenth more paths than a memo keeps finds most of them', () => {
  const memo = newMemo();
  const rate = missRate(18_000, (i) =>
    memo
      .at('add')
      .at(i)
      .at('number')
      .remember(() => ({ i })),
  );
  expect(rate).toBeGreaterThan(0);
  expect(rate).toBeLessThan(0.4);
});

test('a full list gives up one item for each, and in time all the old ones', () => {
  const list = new BoundedList(64);
  const evicted = Array.from({ length: 1000 }, (_, i) => list.add(i)).filter((item) => item !== undefined);
  expect(new Set(evicted).size).toBe(1000 - 64);
  expect(evicted.filter((item) => item < 64)).toHaveLength(64);
});
