// Transfers, waiting, products, graphs, streams and events.
import assert from 'node:assert/strict';
import { Buffer } from 'node:buffer';
import { randomBytes } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { IndexError, OutOfMemoryError } from '@custos/core';
import { blockQueue, ramp, values, withDevice } from '../support.js';

const MiB = 2 ** 20;

withDevice('bytes round-trip at every size of staging, as of the call', async (device) => {
  for (const length of [1, 3, 16384, 16385, 2 * MiB + 1, 9 * MiB + 5, 100 * MiB + 3]) {
    const data = new Uint8Array(randomBytes(length));
    const buffer = device.from(data);
    const reading = buffer.read();
    buffer.clear();
    assert.equal(Buffer.compare(data, await reading), 0, `${length} bytes`);
  }
});

withDevice('small writes, reads and sync do not wait for a running kernel', async (device) => {
  const x = device.zeros([4]);
  x.write(ramp(4));
  await x.read();
  const release = blockQueue(device);
  let settled = false;
  const reads = Array.from({ length: 100 }, (_, i) => (x.write(ramp(4, i)), x.read()));
  const syncing = device.sync().then(() => (settled = true));
  await setTimeout(20);
  assert.equal(settled, false);
  release();
  await syncing;
  (await Promise.all(reads)).forEach((read, i) => assert.deepEqual(read, ramp(4, i)));
});

withDevice('10,000 pending reads each give their own value', async (device) => {
  const x = device.from([0]);
  const reads = Array.from({ length: 10_000 }, (_, i) => device.scope(() => x.add(i).item()));
  assert.deepEqual(await Promise.all(reads), [...ramp(10_000)]);
});

withDevice('an index out of range reaches every read of its result, and no other', async (device) => {
  const x = device.from(ramp(4));
  const before = x.read();
  const y = x.take(device.from(Int32Array.of(9)), 0);
  const settled = await Promise.allSettled([before, x.read(), y.read(), y.read()]);
  assert.deepEqual(
    settled.map(({ reason }) => reason instanceof IndexError),
    [false, false, true, true],
  );
});

withDevice('a faulty buffer spoils an array that it is copied to, until that is filled', async (device) => {
  const array = device.array({ dtype: 'f32', width: 2 });
  array.copyFrom(device.from(ramp(4)).take([0, 9]));
  await assert.rejects(array.read(), IndexError);
  assert.deepEqual([...(await array.fill(1).read())], [1, 1]);
});

withDevice('the device stays usable after running out of memory', async (device) => {
  const { total } = device.memoryInfo();
  assert.throws(() => device.empty([Math.floor(total / 4) - 1024]), OutOfMemoryError);
  assert.deepEqual(await values(device.ones([2])), [1, 1]);
});

withDevice('products keep full precision: no TF32, and 16-bit sums in f32', async (device) => {
  const fine = 1 + 2 ** -20;
  const product = device.full([512, 512], fine).matmul(device.eye(512));
  assert.ok((await product.read()).every((value) => value === fine));
  for (const dtype of ['f16', 'bf16']) {
    const ones = device.ones([8, 16384], { dtype });
    assert.deepEqual(new Set(await ones.matmul(ones.T).read()), new Set([16384]));
  }
});

withDevice('cuBLAS agrees with a sum of products on transposed, offset and batched operands', async (device) => {
  const rng = device.rng(1);
  for (const dtype of ['f32', 'f64', 'f16', 'bf16']) {
    const random = (shape) => rng.integers(-1, 2, shape).cast(dtype);
    const layouts = (rows, columns) => [
      random([3, rows, columns]),
      random([3, columns, rows]).mT,
      random([3, rows + 1, columns + 3]).slice(null, [1], [3]),
      random([rows, columns]),
    ];
    for (const a of layouts(330, 321)) {
      for (const b of layouts(321, 333)) {
        const wrong = device.scope(() =>
          a
            .matmul(b)
            .ne(a.unsqueeze(-1).mul(b.unsqueeze(-3)).sum(-2))
            .sum()
            .item(),
        );
        assert.equal(await wrong, 0);
      }
    }
  }
});

withDevice('a graph follows a changing offset under a product, a changing scalar and new arguments', async (device) => {
  for (const dtype of ['f32', 'f64']) {
    const rows = device.from(ramp(10 * 5 * 33), { dtype, shape: [10, 5, 33] });
    const step = (w, batch, rate) => rows.slice(batch).matmul(w).mul(rate).add(rows.max());
    const compiled = device.compile(step);
    const weights = Array.from({ length: 9 }, (_, i) => device.full([33, 5], i, { dtype }));
    const checks = [];
    for (const i of device.range(100)) {
      const args = [weights[i % 9], i % 10, i];
      checks.push(Promise.all([compiled(...args).read(), step(...args).read()]));
    }
    for (const [got, wanted] of await Promise.all(checks)) assert.deepEqual(got, wanted);
  }
});

withDevice('a copy on a stream runs beside a kernel, and what uses its result waits for it', async (device) => {
  const source = device.full([MiB], 3, { memory: 'pageLocked' });
  const target = device.zeros([MiB]);
  const stream = device.stream();
  stream.run(() => target.copyFrom(source));
  await device.sync();
  const release = blockQueue(device);
  let drained = false;
  const draining = device.sync().then(() => (drained = true));
  const copied = stream.run(() => (target.copyFrom(source), device.event()));
  while (!copied.done) await setTimeout(1);
  assert.equal(drained, false);
  release();
  await draining;

  const large = device.empty([64 * MiB]);
  const staged = device.empty([64 * MiB], { memory: 'pageLocked' });
  for (const i of device.range(4)) {
    staged.fill(i);
    stream.run(() => large.copyFrom(staged));
    assert.equal(await large.min().item(), i);
  }
});

withDevice('events time the work between them, and a stream can wait for one', async (device) => {
  const stream = device.stream();
  const start = device.event();
  const release = blockQueue(device);
  const end = device.event();
  stream.wait(end);
  const later = stream.run(() => device.event());
  await setTimeout(50);
  assert.deepEqual([end.done, later.done], [false, false]);
  release();
  await stream.sync();
  assert.deepEqual([end.done, later.done], [true, true]);
  assert.ok((await end.elapsedSince(start)) >= 45);
  assert.throws(() => stream.run(async () => undefined), /async/);
});
