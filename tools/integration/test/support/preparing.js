// A plain Node program that checks `prepare` on the device class that its arguments name: a module's URL and an export.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import process from 'node:process';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath, URL } from 'node:url';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';

const [url, name, only] = process.argv.slice(2);
const { [name]: DeviceClass } = await import(url);
const inWorker = (scenario) => new Worker(new URL(import.meta.url), { argv: [url, name, scenario] });

/** Of four kernels that no cache has seen, too large to share a launch. */
function freshFunction(device) {
  const x = device.empty([2 ** 17]);
  const steps = Array.from({ length: 4 }, () => Array.from({ length: 12 }, () => randomInt(4)));
  const apply = (value, step) => value[['add', 'mul', 'sub', 'maximum'][step]](x);
  const results = steps.map((_, rows) => device.empty([rows + 1, x.size]));
  return device.compile(() => results.map((first, i) => steps[i].reduce(apply, first)));
}

async function pendingPrepare() {
  const device = await DeviceClass.open();
  const compiled = freshFunction(device);
  const pending = compiled.prepare();
  await setImmediate();
  return { device, compiled, pending };
}

const SCENARIOS = {
  async turning() {
    const device = await DeviceClass.open();
    const compiled = freshFunction(device);
    const before = device.stats().compiles;
    let ready = false;
    const pending = compiled.prepare().then(() => (ready = true));
    await new Promise((resolve) => process.nextTick(resolve));
    assert.equal(device.stats().compiles, before, 'a kernel was compiled before the event loop had turned');
    let turns = 0;
    for (; !ready; turns++) await setImmediate();
    await pending;
    const { compiles } = device.stats();
    assert.ok(turns > 1 && compiles === before + 4, `${compiles - before} compiles in ${turns} turns`);
    compiled();
    await device.sync();
    assert.equal(device.stats().compiles, compiles);
    device.dispose();
  },
  async turningInWorker() {
    assert.deepEqual(await once(inWorker('turning'), 'exit'), [0]);
  },
  async disposing() {
    const { device, pending } = await pendingPrepare();
    device.dispose();
    await pending;
  },
  async exiting() {
    await pendingPrepare();
    if (isMainThread) process.exit(0);
    parentPort.postMessage('compiling');
  },
  async terminating() {
    const worker = inWorker('exiting');
    await once(worker, 'message');
    await worker.terminate();
  },
};

if (only) await SCENARIOS[only]();
for (const scenario of only ? [] : Object.keys(SCENARIOS)) {
  const args = [fileURLToPath(import.meta.url), url, name, scenario];
  const { status, signal, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  assert.equal(status, 0, `${scenario}: ${signal ?? ''} ${stderr}`);
}
