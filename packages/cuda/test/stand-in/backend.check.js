// The backend on the stand-in driver: transfers, handles, waiting, graphs' bookkeeping and teardown.
import assert from 'node:assert/strict';
import { Buffer } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { URL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { DeviceError, DeviceLostError, OutOfMemoryError } from '@custos/core';
import { CUDABackend } from '../../dist/backend.js';
import { CUDA } from '../../dist/index.js';
import { withDevice } from '../support.js';
import { count } from './counters.js';

const MiB = 2 ** 20;

function withBackend(name, body) {
  test(name, async () => {
    const backend = CUDABackend.open();
    try {
      await body(backend);
    } finally {
      backend.dispose();
    }
    assert.equal(count('liveBlocks'), 0);
  });
}

const kernel = ({ grid = 1, milliseconds = 0 } = {}) => ({
  kind: 'raw',
  source: '__global__ void scale(float* x, float by) { *x *= by; }',
  name: 'scale',
  parameters: [
    { kind: 'buffer', operand: 0, length: 1 },
    { kind: 'scalar', slot: 0, dtype: 'f32' },
  ],
  operands: [{ dtype: 'f32', strides: [1], align: 1, written: true }],
  grid: [grid, 1, 1],
  block: [1, 1, 1],
  sharedBytes: milliseconds,
});

function launch(backend, ptr, options) {
  const program = backend.compile(kernel(options));
  backend.submit([{ program, buffers: [ptr], offsets: [0], scalars: [2], scratch: null }]);
}

withBackend('bytes round-trip at every size of staging, and when there is no room for a snapshot', async (backend) => {
  const ptr = backend.alloc(40 * MiB);
  for (const length of [1, 3, 4096, 4097, 16384, 16385, 2 * MiB, 2 * MiB + 1, 9 * MiB + 5, 33 * MiB]) {
    const data = randomBytes(length);
    backend.write(ptr, 7, data);
    const reading = backend.read(ptr, 7, length);
    backend.write(ptr, 7, new Uint8Array(length));
    assert.ok(data.equals(Buffer.from(await reading)), `${length} bytes`);
  }
});

withBackend('a range outside an allocation, and a freed one, are refused', async (backend) => {
  const ptr = backend.alloc(16);
  assert.throws(() => backend.write(ptr, 13, new Uint8Array(4)), /4 bytes at 13 do not fit in 16/);
  await assert.rejects(backend.read(ptr, -1, 4), DeviceError);
  backend.free(ptr);
  assert.throws(() => launch(backend, ptr), /names no live allocation/);
  assert.throws(() => backend.alloc(65 * MiB), OutOfMemoryError);
  await backend.sync();
});

withBackend('managed memory beyond what is free never reaches the driver', (backend) => {
  const before = count('managedBlocks');
  const first = backend.alloc(40 * MiB, 'managed');
  assert.throws(() => backend.alloc(40 * MiB, 'managed'), OutOfMemoryError);
  assert.equal(count('managedBlocks'), before + 1);
  backend.free(first);
  backend.alloc(40 * MiB, 'managed');
});

withBackend('new memory of every kind is zeroed', async (backend) => {
  for (const kind of ['device', 'pageLocked', 'managed']) {
    assert.deepEqual(
      new Uint8Array(await backend.read(backend.alloc(4096, kind), 0, 4096)),
      new Uint8Array(4096),
      kind,
    );
  }
});

withBackend('10,000 reads wait off the event loop and off the thread pool', async (backend) => {
  const ptr = backend.alloc(16);
  backend.write(ptr, 0, Uint8Array.of(42));
  launch(backend, ptr, { milliseconds: 40_000 });
  let settled = false;
  const reads = Array.from({ length: 10_000 }, () => backend.read(ptr, 0, 1));
  const syncing = backend.sync().then(() => (settled = true));
  await stat('.');
  assert.equal(settled, false);
  assert.ok(count('liveBlocks') > 9_900);
  await syncing;
  assert.ok((await Promise.all(reads)).every((bytes) => new Uint8Array(bytes)[0] === 42));
});

withBackend('a small read that takes long gives its own bytes', async (backend) => {
  const ptr = backend.alloc(16);
  for (let round = 0; round < 3; round++) {
    launch(backend, ptr, { milliseconds: 10 });
    const reads = Array.from({ length: 64 }, (_, i) => {
      backend.write(ptr, 0, Uint8Array.of(round + i));
      return backend.read(ptr, 0, 1);
    });
    const blocks = await Promise.all(reads);
    blocks.forEach((bytes, i) => assert.equal(new Uint8Array(bytes)[0], round + i));
  }
});

withBackend('a loop of small reads lets timers run', async (backend) => {
  const ptr = backend.alloc(16);
  let fired = false;
  void setTimeout(1).then(() => (fired = true));
  for (let reads = 0; !fired && reads < 1e6; reads++) await backend.read(ptr, 0, 4);
  assert.ok(fired);
});

withBackend('pending reads give their values after disposal, and a loan stays valid', async (backend) => {
  const ptr = backend.alloc(16, 'pageLocked');
  backend.write(ptr, 0, Uint8Array.of(1, 2, 3));
  launch(backend, ptr, { milliseconds: 20 });
  const reading = backend.read(ptr, 0, 3);
  const loan = backend.lend(ptr, 1, 2);
  backend.dispose();
  assert.deepEqual([...new Uint8Array(await reading)], [1, 2, 3]);
  assert.deepEqual([...new Uint8Array(loan.buffer)], [2, 3]);
  loan.end();
  assert.equal(loan.buffer.byteLength, 0);
  assert.throws(() => backend.alloc(16), DeviceLostError);
});

withBackend('a replay keeps a graph for each set of allocations, and patches only what changed', (backend) => {
  const program = backend.compile(kernel());
  const command = (i) => ({ program, buffers: [i], offsets: [0], scalars: [i], scratch: -1, after: [] });
  const recording = backend.record([command(0), command(1)]);
  const [fixed, ...others] = Array.from({ length: 21 }, () => backend.alloc(16));
  const replay = (result, rate) => recording.replay([fixed, result], [0, 0], [1, rate]);
  const counts = () => [count('instances'), count('patches'), count('graphLaunches')];
  for (let i = 0; i < 10; i++) replay(others[i % 2], 0.5);
  assert.deepEqual(counts(), [2, 0, 10]);
  for (let i = 0; i < 10; i++) replay(others[i % 2], i);
  assert.deepEqual(counts(), [2, 10, 20]);
  for (const result of others) replay(result, 0.5);
  assert.deepEqual(counts(), [6, 26, 40]);
});

withDevice('a function with many checks is replayed without a patch', (device) => {
  const [next, start] = [device.zeros([8], { dtype: 'i32' }), device.zeros([2], { dtype: 'i32' })];
  const chase = device.compile(() => void start.assign([1, 2, 3, 4, 5].reduce((at) => next.take(at, 0).sort(), start)));
  chase();
  const before = count('patches');
  for (let call = 0; call < 5; call++) chase();
  assert.equal(count('patches'), before);
});

function briefFill(backend, ptr) {
  const program = backend.compile({
    kind: 'map',
    shape: [4],
    operands: [{ dtype: 'f32', strides: [1], align: 1, written: true }],
    scalars: [],
    nodes: [{ op: 'const', type: 'f32', args: [], value: 1 }],
    stores: [{ operand: 0, node: 0 }],
  });
  return () => backend.submit([{ program, buffers: [ptr], offsets: [0], scalars: [], scratch: null }]);
}

withBackend('a brief kernel is launched once, before any later call and when JS yields', async (backend) => {
  const ptr = backend.alloc(16);
  const fill = briefFill(backend, ptr);
  const program = backend.compile(kernel());
  const recording = backend.record([{ program, buffers: [0], offsets: [0], scalars: [0], scratch: -1, after: [] }]);
  const launchedBy = async (next) => {
    const before = count('launches');
    for (let i = 0; i < 101; i++) fill();
    const early = count('launches') - before;
    const result = next();
    const after = count('launches') - before;
    await result;
    assert.ok(early > 70 && early < 101);
    return [after === early ? 'held' : after, count('launches') - before];
  };
  assert.deepEqual(await launchedBy(() => undefined), ['held', 101]);
  assert.deepEqual(await launchedBy(() => backend.read(ptr, 0, 4)), [101, 101]);
  assert.deepEqual(await launchedBy(() => recording.replay([ptr], [0], [1])), [101, 101]);
  assert.deepEqual(await launchedBy(() => launch(backend, ptr)), [102, 102]);
  assert.deepEqual(await launchedBy(() => backend.free(ptr)), [101, 101]);
});

withBackend('a brief kernel that is refused later loses the device, and is not passed over', async (backend) => {
  const ptr = backend.alloc(16);
  const fill = briefFill(backend, ptr);
  backend.free(ptr);
  fill();
  await assert.rejects(backend.sync(), { name: 'DeviceLostError', message: /no live allocation.*open the device/ });
  assert.throws(fill, DeviceLostError);
});

test('workers that are terminated with reads pending free everything', async () => {
  const program = `
    import { parentPort } from 'node:worker_threads';
    import { CUDABackend } from '${new URL('../../dist/backend.js', import.meta.url)}';
    const backend = CUDABackend.open();
    const ptr = backend.alloc(1 << 20, 'pageLocked');
    globalThis.loan = backend.lend(ptr, 0, 16);
    parentPort.postMessage('working');
    for (;;) await Promise.all(Array.from({ length: 20 }, () => backend.read(ptr, 0, 1 << 20)));`;
  const run = async (delay) => {
    const worker = new Worker(new URL(`data:text/javascript,${encodeURIComponent(program)}`));
    await once(worker, 'message');
    await setTimeout(delay);
    await worker.terminate();
  };
  await Promise.all([0, 5, 20, 50].map(run));
  assert.equal(count('liveBlocks'), 0);
});

// Last, since the fault is sticky.
withBackend('after a fault every call but free and dispose throws DeviceLostError', async (backend) => {
  const ptr = backend.alloc(16);
  launch(backend, ptr, { grid: 666 });
  await assert.rejects(backend.sync(), { name: 'DeviceLostError', message: /CUDA_ERROR_ILLEGAL_ADDRESS/ });
  await assert.rejects(backend.read(ptr, 0, 4), DeviceLostError);
  assert.throws(() => backend.alloc(16), DeviceLostError);
  backend.free(ptr);
});

test('the list names the driver', async () => {
  const [{ driver }] = await CUDA.list();
  assert.equal(driver, 'NVIDIA, for CUDA 13.0');
});
