// Kernels on memory that another library allocated in this process.
import assert from 'node:assert/strict';
import { valueAndGrad } from '@custos/core';
import { CUDA } from '../../dist/index.js';
import { allocate, copy, download, driver, free, upload } from '../owner.js';
import { ramp, values, withDevice } from '../support.js';
import '../wrap-checks.js';

withDevice('at any offset and length, kernels get the elements and leave their neighbours alone', async (device) => {
  for (const [dtype, Type] of [
    ['f32', Float32Array],
    ['u8', Uint8Array],
  ]) {
    for (const [start, length] of [
      [0, 1],
      [1, 5],
      [3, 4099],
      [16, 4097],
    ]) {
      const all = Type.from({ length: start + length + 5 }, (_, i) => i % 100);
      const inside = all.slice(start, start + length);
      const address = upload(all);
      const x = device.wrap(device.ptrOf(address + BigInt(start * Type.BYTES_PER_ELEMENT), length, dtype));
      assert.equal(
        await x.sum().item(),
        inside.reduce((a, b) => a + b, 0),
      );
      x.assign(x.add(1));
      all.set(
        inside.map((value) => value + 1),
        start,
      );
      assert.deepEqual(download(address, all.length, Type), [...all], `${dtype} ${start} ${length}`);
      free(address);
    }
  }
});

withDevice('cuBLAS takes a matrix that is aligned only to its elements', async (device) => {
  const data = Float32Array.from({ length: 1 + 512 * 512 }, (_, i) => i % 3);
  const address = upload(data);
  const x = device.wrap(device.ptrOf(address + 4n, 512 * 512, 'f32'), { shape: [512, 512] });
  const own = device.from(data.subarray(1), { shape: [512, 512] });
  assert.deepEqual(await x.matmul(x).read(), await own.matmul(own).read());
  free(address);
});

withDevice('overlapping wrappers act as views of one buffer: eagerly, compiled and on the tape', async (device) => {
  const n = 100_000;
  const shift = (a, b) => (b.assign(a.add(1)), a.sum());
  for (const run of [shift, device.compile(shift), device.compile(shift, { frozen: true })]) {
    const data = ramp(n + 1).map((i) => i % 7);
    const [address, own] = [upload(data), device.from(data)];
    const [a, b] = [0n, 4n].map((offset) => device.wrap(device.ptrOf(address + offset, n, 'f32')));
    assert.equal(await run(a, b).item(), await shift(own.slice([0, n]), own.slice([1])).item());
    assert.deepEqual(download(address, n + 1), await values(own));
    free(address);
  }
  const address = upload(ramp(3, 1));
  const [a, b] = [0, 0].map(() => device.wrap(device.ptrOf(address, 3, 'f32')));
  const w = device.ones([3]);
  const { grads } = valueAndGrad(() => [w.mul(a).sum(), b.fill(0)][0], [w]);
  assert.deepEqual(await values(grads[0]), [1, 2, 3]);
  free(address);
});

withDevice('work is in order with the default stream, both ways, with no sync', async (device) => {
  const n = 2 ** 26;
  const [address, snapshot] = [allocate(4 * n), allocate(4)];
  const x = device.wrap(device.ptrOf(address, n, 'i32'));
  const last = x.slice([-1]);
  const stream = device.stream();
  for (let round = 0; round < 4; round++) {
    for (let value = 1; value <= 20; value++) driver('cuMemsetD32Async', address, 100 * round + value, n, 0);
    const seen = last.add(1);
    stream.run(() => {
      for (let i = 0; i < 20; i++) x.assign(x.add(1));
    });
    copy(snapshot, address + BigInt(4 * (n - 1)), 4);
    assert.deepEqual([await seen.item(), ...download(snapshot, 1, Int32Array)], [100 * round + 21, 100 * round + 40]);
  }
  [address, snapshot].forEach(free);
});

withDevice("managed memory, a pool's memory and another device's buffer can be wrapped", async (device) => {
  const other = await CUDA.open();
  const theirs = other.zeros([4]);
  await other.sync();
  const [managed, pooled] = [allocate(16, 'cuMemAllocManaged', 1), allocate(16, 'cuMemAllocAsync', 0)];
  for (const address of [managed, pooled, theirs.headAddress]) {
    const x = device.wrap(device.ptrOf(copy(address, ramp(4), 16), 4, 'f32'));
    x.assign(x.mul(2));
    assert.deepEqual(download(address, 4), [0, 2, 4, 6]);
  }
  assert.deepEqual(await values(theirs), [0, 2, 4, 6]);
  other.dispose();
  [managed, pooled].forEach(free);
});
