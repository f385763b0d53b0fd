/** Core's tracking of faults, on the JS engine made to look like a device whose work is queued. */
import { Device, DeviceError, execOnCpu, IndexError } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import fc from 'fast-check';
import { expect, test } from 'vitest';

async function openQueued(overrides = (_inner) => ({})) {
  const inner = backendOf(await CPU.open({ engine: 'js' }));
  const own = { peek: undefined, ...overrides(inner) };
  const member = (_, name) => (name in own ? own[name] : (inner[name]?.bind?.(inner) ?? inner[name]));
  return new Device(new Proxy({}, { get: member }));
}

const isFaulty = (buffer) =>
  buffer.read().then(
    () => false,
    (error) => error instanceof IndexError || Promise.reject(error),
  );

/** Each changes the buffers, and beside them which ones must be faulty. */
const STEPS = {
  take: (x, faulty, a, b, indices) => ([x[a], faulty[a]] = [x[b].take(indices.good), faulty[b]]),
  takeBadly: (x, faulty, a, b, indices) => ([x[a], faulty[a]] = [x[b].take(indices.bad), true]),
  add: (x, faulty, a, b) => ([x[a], faulty[a]] = [x[a].add(x[b].sum()), faulty[a] || faulty[b]]),
  sort: (x, faulty, a, b) => ([x[a], faulty[a]] = [x[b].sort(), faulty[b]]),
  assign: (x, faulty, a, b) => (x[a].assign(x[b].flip()), (faulty[a] = faulty[b])),
  assignPart: (x, faulty, a, b) => (x[a].slice(0).assign(x[b].slice(1)), (faulty[a] ||= faulty[b])),
  put: (x, faulty, a, b, indices) => (x[a].put(indices.good, x[b]), (faulty[a] ||= faulty[b])),
  fill: (x, faulty, a) => (x[a].fill(1), (faulty[a] = false)),
};
const place = fc.nat(3);
const block = fc.record({
  steps: fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), place, place), { maxLength: 6 }),
  compiled: fc.boolean(),
  reads: fc.subarray([0, 1, 2, 3]),
  waits: fc.boolean(),
});

test('random programs, eager and compiled, spoil exactly what rests on a bad index', async () => {
  const device = await openQueued();
  // Both are out of range, so that no fused part of a result escapes.
  const indices = { good: device.from(Int32Array.of(1, 0)), bad: device.from(Int32Array.of(2, 2)) };
  const property = fc.asyncProperty(fc.array(block, { maxLength: 8 }), async (blocks) => {
    const x = [0, 1, 2, 3].map(() => device.ones([2]));
    const faulty = x.map(() => false);
    const pending = [];
    for (const { steps, compiled, reads, waits } of blocks) {
      const run = () => (steps.forEach(([name, a, b]) => STEPS[name](x, faulty, a, b, indices)), x);
      (compiled ? device.compile(run) : run)();
      for (const a of reads) pending.push(Promise.all([isFaulty(x[a]), faulty[a]]));
      if (waits) await Promise.all(pending);
    }
    for (const [got, wanted] of await Promise.all(pending)) expect(got).toBe(wanted);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a clean buffer costs one read, and checks with no reader few', async () => {
  let reads = 0;
  const device = await openQueued((inner) => ({ read: (...args) => (reads++, inner.read(...args)) }));
  const [x, indices] = [device.ones([2]), device.from(Int32Array.of(1, 0))];
  const y = x.take(indices);
  for (const [buffer, cost] of [
    [x, 1],
    [y, 2],
    [y, 1],
  ]) {
    reads = 0;
    await buffer.read();
    expect(reads).toBe(cost);
  }
  reads = 0;
  for (const _ of device.range(10_000)) y.assign(y.take(indices));
  expect(reads).toBeLessThanOrEqual(5);
});

test('a compiled call may hold more checks than the table has words', async () => {
  const device = await openQueued();
  const x = device.ones([2]);
  const indices = device.from(Int32Array.from({ length: 2100 }, (_, i) => (i === 2090 ? 2 : 0)));
  const early = x.take(indices);
  const results = device.compile(() => Array.from({ length: 2100 }, (_, i) => x.take(indices.slice(i))))();
  expect((await Promise.all([early, ...results].map(isFaulty))).flatMap((bad, i) => (bad ? i : []))).toEqual([0, 2091]);
});

test("a device's failure that a read of the fault words meets reaches the next reader", async () => {
  let failure;
  const device = await openQueued((inner) => ({
    async read(...args) {
      const met = failure;
      failure = undefined;
      if (met) throw met;
      return inner.read(...args);
    },
  }));
  const [x, indices] = [device.ones([2]), device.from(Int32Array.of(1, 0))];
  const unknown = x.take(indices);
  failure = new DeviceError('the queue broke');
  for (const _ of device.range(3000)) x.take(indices);
  await expect(x.read()).rejects.toThrow('the queue broke');
  await expect(unknown.read()).rejects.toThrow('the queue broke');
  expect(await x.toArray()).toEqual([1, 1]);
});

test('a faulty buffer does not reach the CPU through execOnCpu', async () => {
  const [device, cpu] = [await openQueued(), await CPU.open()];
  await expect(execOnCpu(cpu, [device.ones([2]).take([2])], (y) => y.add(1))).rejects.toThrow(IndexError);
});

test.each([
  ['js', false],
  [undefined, false],
  [undefined, true],
])(
  'what a compiled call writes from a fault that it throws stays faulty: engine %s, frozen %s',
  async (engine, frozen) => {
    using device = await CPU.open({ engine });
    const [table, first, second] = [device.from([10, 20]), device.ones([2]), device.ones([2])];
    const [good, bad] = [device.from(Int32Array.of(1, 0)), device.from(Int32Array.of(1, 7))];
    const update = (i, j) => {
      first.assign(first.add(table.take(i)));
      second.assign(second.add(table.take(j)));
    };
    const step = device.compile(update, { frozen });
    const other = good.clone();
    expect(() => step(good, bad)).toThrow(IndexError);
    expect([await first.toArray(), await isFaulty(second), await isFaulty(second.add(1))]).toEqual([
      [21, 11],
      true,
      true,
    ]);
    expect(String(second)).not.toContain('21');
    step(good, other);
    expect([await isFaulty(first), await isFaulty(second)]).toEqual([false, true]);
    expect(() => step(bad, other)).toThrow(IndexError);
    expect([await isFaulty(first.add(second)), await isFaulty(first), await isFaulty(second)]).toEqual([
      true,
      true,
      true,
    ]);
    await device.sync();
    expect(await second.fill(3).toArray()).toEqual([3, 3]);
  },
);
