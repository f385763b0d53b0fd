import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { CustosError, IndexError } from '@custos/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CPU } from '../../dist/index.js';

const PACKAGE = JSON.stringify(new URL('../../dist/index.js', import.meta.url).href);

async function open(options = {}) {
  const device = await CPU.open({ background: true, threads: 2, ...options });
  onTestFinished(() => device.dispose());
  return device;
}

/** Holds back what is queued next, and gives 512. */
const slow = (device) =>
  device
    .ones([512, 512])
    .matmul(device.ones([512, 512]))
    .slice(0, 0);

/** Queues work that would take hours. */
const ENDLESS = `
  const { CPU } = await import(${PACKAGE});
  const device = await CPU.open({ background: true, threads: 2 });
  const x = device.adopt(new Float32Array(2 ** 18), { shape: [512, 512] });
  const power = device.compile((y) => Array.from({ length: 200 }).reduce((z) => z.matmul(x), y), { frozen: true });
  const queue = () => { for (const _ of device.range(1000)) power(x); };
`;

function run(program, ...flags) {
  const args = [...flags, '--input-type=module', '-e', program];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', timeout: 30_000 });
  return { status, output: stdout + stderr };
}

describe('a CPU in the background', () => {
  test('refuses what cannot queue', async () => {
    await expect(CPU.open({ background: true, engine: 'js' })).rejects.toThrow('needs the native engine');
    await expect(CPU.open({ background: 'yes' })).rejects.toThrow(CustosError);
  });

  test('finds a fault at the read, and goes on', async () => {
    const device = await open();
    const x = device.from([1, 2, 3]);
    const wrong = x.take(device.from(Int32Array.of(3)));
    await expect(wrong.read()).rejects.toThrow(IndexError);
    expect(await x.sum().item()).toBe(6);
  });

  test('keeps writes, reads and loans in order with queued work', async () => {
    const device = await open();
    const x = device.from([1, 2]);
    const sum = x.add(slow(device));
    const before = x.read();
    const data = Float32Array.of(10, 20);
    x.write(data);
    data.fill(0);
    x.assign(x.add(slow(device)));
    expect(await x.withHostView((values) => [...values])).toEqual([522, 532]);
    expect([...(await before)]).toEqual([1, 2]);
    expect(await sum.toArray()).toEqual([513, 514]);
  });

  test('keeps freed memory, adopted too, until its work has ended', async () => {
    const device = await open({ realloc: true });
    const first = slow(device);
    const sums = Array.from({ length: 8 }, (_, i) => {
      const values = new Float32Array(2 ** 18).fill(i);
      using x = i % 2 ? device.adopt(values) : device.from(values);
      return x.add(first).mean();
    });
    expect(await Promise.all(sums.map((sum) => sum.item()))).toEqual(sums.map((_, i) => 512 + i));
  });

  test('runs more commands than its queue holds', async () => {
    const device = await open();
    const total = device.zeros([]).add(slow(device));
    for (const _ of device.range(10_000)) total.assign(total.add(1));
    expect(await total.item()).toBe(10_512);
  });

  test('holds little freed memory, however far the caller runs ahead', () => {
    const { output } = run(`
      const { CPU } = await import(${PACKAGE});
      const device = await CPU.open({ background: true, realloc: true });
      const [x, data] = [device.ones([1024, 1024]), new Float32Array(2 ** 23).fill(1)];
      for (const _ of device.range(30)) x.matmul(x);
      for (const _ of device.range(40)) device.from(data).sum();
      await device.sync();
      console.log(process.resourceUsage().maxRSS < 700 * 1024);`);
    expect(output).toBe('true\n');
  });

  test('gives the values of reads that are pending when it is disposed of', async () => {
    const device = await open();
    const pending = slow(device).item();
    await setImmediate();
    const later = slow(device).item();
    device.dispose();
    expect([await pending, await later]).toEqual([512, 512]);
  });

  test.each([
    ['the end of the program', 'queue();'],
    ['dispose', 'queue(); device.dispose();'],
    ['process.exit, with a read pending', 'queue(); x.sum().item().then(console.log); setTimeout(process.exit, 20);'],
  ])('leaves the event loop free, and drops its work at %s', (_, ending) => {
    expect(run(ENDLESS + ending)).toEqual({ status: 0, output: '' });
  });

  test('keeps the process alive for a read of a device that nothing holds', () => {
    const program = `
      const { CPU } = await import(${PACKAGE});
      CPU.open({ background: true })
        .then((device) => device.ones([1024, 1024]).matmul(device.ones([1024, 1024])).mean().item())
        .then(console.log);
      setImmediate(gc);`;
    expect(run(program, '--expose-gc')).toEqual({ status: 0, output: '1024\n' });
  });

  test('ends with a worker that is terminated in the middle of a read', async () => {
    const program = `(async () => {
      ${ENDLESS}
      const value = await x.add(2).mean().item();
      queue();
      void x.sum().item();
      require('node:worker_threads').parentPort.postMessage(value);
    })()`;
    const worker = new Worker(program, { eval: true });
    expect(await once(worker, 'message')).toEqual([2]);
    expect(await worker.terminate()).toBe(1);
  });
});
