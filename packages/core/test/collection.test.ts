import { execFile } from 'node:child_process';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { execOnCpu, OutOfMemoryError, StaleBufferError } from '@custos/core';
import { backendOf, NativeObjects, wrapMemory } from '@custos/core/backend';
import { Network } from '@custos/network';
import { serve } from '@custos/network/server';
import { expect, onTestFinished, test } from 'vitest';
import { openCpu } from './support/cpu.js';

const MIB = 2 ** 20;

async function inNode(flags, program) {
  const source = `import { CPU } from '@custos/cpu'; const MIB = 2 ** 20; ${program}`;
  const options = { cwd: new URL('.', import.meta.url) };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...flags, '--input-type=module', '-e', source],
    options,
  );
  return JSON.parse(stdout);
}

async function collectUntil(done) {
  for (let round = 0; round < 50 && !done(); round++) await setImmediate(globalThis.gc());
  expect(done()).toBe(true);
}

function* counting(device) {
  for (const i of device.range(10)) yield i;
}

test('a plain loop is bounded in a process with no flags, which gets no global gc', async () => {
  const [peak, value, exposed] = await inNode(
    [],
    `import { inspect } from 'node:util';
    import { runInNewContext } from 'node:vm';
    inspect.defaultOptions = { maxArrayLength: 1, depth: 0, customInspect: false };
    const device = await CPU.open();
    const kept = Array.from({ length: 200 }, (_, i) => device.from([i]));
    let u = device.ones([MIB / 4]);
    for (let i = 0; i < 500; i++) u = u.mul(0.999).add(0.002);
    u = kept.reduce((total, each) => total.add(each), u.max());
    console.log(JSON.stringify([device.stats().peakBytes / MIB, await u.item(), runInNewContext('typeof gc')]));`,
  );
  expect(peak).toBeLessThan(32);
  expect(value).toBeCloseTo(19_900 + 2 - 0.999 ** 500, 1);
  expect(exposed).toBe('undefined');
});

test("with a browser's means, a loop that awaits only reads is bounded, and one that never awaits is told of scope", async () => {
  const [peak, refusal, recovered, noTask] = await inNode(
    // A collection that is already marking when the buffers are dropped spares them, and chance decides whether one is.
    ['--conditions=browser', '--no-incremental-marking'],
    `const device = await CPU.open();
    const request = (on) => on.empty([MIB / 4]).slice([0, 1]).fill(3).item();
    for (let i = 0; i < 2000; i++) await request(device);
    const limited = await CPU.open({ memoryLimit: 8 * MIB });
    const messageOf = (run) => { try { run(); } catch (error) { return error.message; } };
    const refusal = messageOf(() => { for (;;) limited.empty([MIB / 4]); });
    for (let i = 0; i < 1000 && limited.stats().liveBytes > 0; i++) await new Promise((resolve) => setTimeout(resolve, 5));
    const noTask = messageOf(() => device.task(() => 1));
    console.log(JSON.stringify([device.stats().peakBytes / MIB, refusal, await request(limited), noTask]));`,
  );
  expect(peak).toBeLessThan(100);
  expect(refusal).toMatch(/device\.scope.*await/);
  expect(recovered).toBe(3);
  expect(noTask).toMatch(/AsyncLocalStorage.*device\.scope/);
});

test('buffers that grow old before they are dropped are collected too', async () => {
  const device = await openCpu();
  const window = [];
  for (let i = 0; i < 4000; i++) if (window.push(device.empty([MIB / 4])) > 64) window.shift();
  expect(device.stats().peakBytes / MIB).toBeLessThan(600);
});

test('a plain loop is bounded inside a task, when it adopts, and when its compiled function closes over its state', async () => {
  const device = await openCpu();
  let w = device.zeros([MIB / 4]);
  const step = device.compile(() => w.add(1));
  for (let i = 0; i < 300; i++) w = step();
  for (let i = 0; i < 300; i++) device.adopt(new Float32Array(MIB / 4));
  const result = await device.task(async () => {
    let u = w;
    for (let i = 0; i < 300; i++) u = u.add(1);
    return u;
  });
  expect(await result.min().item()).toBe(600);
  expect(device.stats().peakBytes / MIB).toBeLessThan(128);
});

test('a task that the collector has looked into still ends what is left', async () => {
  const device = await openCpu();
  const made = [];
  await device.task(async () => {
    for (let i = 0; i < 100; i++) made[i % 2] = device.empty([MIB / 4]);
  });
  expect(() => made[0].neg()).toThrow(StaleBufferError);
  expect(device.stats().liveBytes).toBe(0);
});

test('a loop with long passes holds on to them once it has advanced, and then allocates nothing', async () => {
  const device = await openCpu();
  const counts = [];
  for (const _ of device.range(6)) {
    for (let i = 0; i < 300; i++) device.empty([MIB / 4]);
    counts.push(device.stats().allocations);
  }
  expect(new Set(counts.slice(2)).size).toBe(1);
});

test('after an abandoned loop, or a generator that stands still, garbage collection frees later buffers', async () => {
  const device = await openCpu();
  (() => void counting(device).next())();
  (() => void device.ones([8]))();
  await collectUntil(() => device.stats().liveBytes === 0);
  expect(device.ones([1]).ptr.flag).toBe('None');

  const standing = counting(device);
  standing.next();
  const held = device.ones([2]);
  (() => void device.ones([1024]))();
  await collectUntil(() => device.stats().liveBytes === 8);
  standing.next();
  standing.next();
  expect(() => held.neg()).toThrow(/range pass.*device\.task/);
});

test('dropped wrappers and native objects are released within the turn', async () => {
  const device = await openCpu();
  const ptr = backendOf(device).alloc(MIB);
  const objects = new NativeObjects();
  const released = { wrappers: 0, objects: [] };
  const add = (handle) =>
    objects.add(
      MIB,
      () => handle,
      () => released.objects.push(handle),
    );
  const held = add(-1);
  for (let i = 0; i < 200; i++) {
    wrapMemory(device, ptr, { shape: [MIB], dtype: 'u8', onRelease: () => released.wrappers++ });
    add(i);
  }
  expect(Math.min(released.wrappers, released.objects.length)).toBeGreaterThan(150);
  expect(released.objects).not.toContain(held.handle);
});

test('a client recovers from a server whose memory its garbage has filled', async () => {
  const server = await serve({ open: () => openCpu({ memoryLimit: 8 * MIB }), port: 0 });
  onTestFinished(() => server.close());
  using client = await Network.open({ url: server.url, token: server.token });
  const outcomes = [];
  for (let i = 0; i < 120; i++) {
    const request = () =>
      client
        .full([MIB / 4], i)
        .add(1)
        .max()
        .item();
    outcomes.push(await request().catch((error) => error));
  }
  const refusals = outcomes.filter((outcome) => outcome instanceof OutOfMemoryError);
  expect(refusals[0].message).toContain('device.scope');
  expect(outcomes.slice(40)).toEqual(Array.from({ length: 80 }, (_, i) => 41 + i));
});

test("execOnCpu's results join the pass in which it settles, however many have gone by", async () => {
  const [home, cpu] = [await openCpu({ engine: 'js' }), await openCpu()];
  const x = home.from([1, 2]);
  let settled, values;
  const running = execOnCpu(cpu, [x], (on) => [on.add(1), on.T.mul(2).sum()]).then((results) => {
    values = Promise.all((settled = results).map((result) => result.toArray()));
  });
  for (const _ of home.range(1000)) await null;
  await running;
  expect(await values).toEqual([[2, 3], 6]);
  expect(() => settled[0].neg()).toThrow(StaleBufferError);
});

test('range and task refuse what they cannot mean', async () => {
  const device = await openCpu();
  for (const history of [-1, 0.5, '2', Infinity])
    expect(() => device.range(3, { history })).toThrow(/history is a whole/);
  expect(() => device.range(0, 10, 2)).toThrow(/range: the options are an object/);
  expect(() => device.range(3, { histroy: 2 })).toThrow(/Did you mean history/);
  expect(() => device.task(Promise.resolve())).toThrow(/task: needs a function/);
  expect(() => device.scope(async () => 1)).toThrow(/device\.task/);
});
