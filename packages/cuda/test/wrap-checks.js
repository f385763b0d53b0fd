// What holds of wrapped memory without a kernel's result, so on the stand-in driver and on a card alike.
import assert from 'node:assert/strict';
import { DTypeError, ShapeError, StaleBufferError } from '@custos/core';
import { CUDA } from '../dist/index.js';
import { allocate, download, driver, free, upload } from './owner.js';
import { ramp, values, withDevice } from './support.js';

withDevice("a wrapper reads and writes the owner's memory in place, and never frees it", async (device) => {
  const address = upload(ramp(10));
  const before = device.stats();
  const x = device.wrap(device.ptrOf(address + 12n, 7, 'f32'), { shape: [2, 3] });
  assert.deepEqual([x.ptr.flag, x.headAddress, x.memoryType], ['Wrapper', address + 12n, 'device']);
  assert.deepEqual(await x.toArray(), [
    [3, 4, 5],
    [6, 7, 8],
  ]);
  assert.deepEqual(device.stats(), before);
  x.write(ramp(6, 100));
  x.dispose();
  device.trim();
  assert.deepEqual(download(address, 10), [0, 1, 2, ...ramp(6, 100), 9]);
  device.wrap(device.ptrOf(Number(address), 10, 'f32'));
  device.dispose();
  assert.deepEqual(download(address, 1), [0]);
  free(address);
});

withDevice('an address that cannot be wrapped is refused, with what to write', async (device) => {
  const address = allocate(64);
  const pageLocked = allocate(64, 'cuMemHostAlloc', 0);
  const own = device.empty([100]);
  const refused = (args, message) => assert.throws(() => device.ptrOf(...args), message);
  refused([own.headAddress, 100, 'f32'], /device manages itself: use the buffer/);
  refused([own.headAddress + 40n, 1, 'f32'], /device manages itself/);
  refused([device.empty([4], { memory: 'pageLocked' }).headAddress, 1, 'f32'], /device manages itself/);
  refused([address + 2n, 1, 'f32'], /misaligned: f32 needs a multiple of 4/);
  refused([address + 4n, 16, 'f32'], { name: 'ShapeError', message: /ends after 15 elements of f32, not 16/ });
  refused([pageLocked, 1, 'f32'], /page-locked host memory.*register/);
  refused([4096n, 1, 'f32'], /unknown to the driver/);
  for (const wrong of [-1n, 2n ** 64n, 0.5, '16', undefined]) refused([wrong, 1, 'f32'], /address is a bigint/);
  for (const wrong of [-1, 1.5, 4n]) refused([address, wrong, 'f32'], ShapeError);
  refused([address, 1, 'float'], DTypeError);
  assert.deepEqual(device.wrap(device.ptrOf(0n, 0, 'f32'), { shape: [0, 3] }).shape, [0, 3]);

  const ptr = device.ptrOf(address, 16, 'f32');
  const other = await CUDA.open();
  assert.throws(() => other.wrap(ptr), /made by another device/);
  other.dispose();
  assert.throws(() => device.wrap(own.ptr), /manages that memory itself/);
  assert.throws(() => device.wrap(ptr, { shape: [17] }), /17 elements, but the ptr has only 16/);
  await assert.rejects(
    device.wrap(ptr).withHostView(() => 0),
    /host/,
  );
  driver('cuMemFreeHost', pageLocked);
  free(address);
});

withDevice('memory that its owner has freed is refused, though the address is in use again', async (device) => {
  const address = upload(ramp(4));
  const ptr = device.ptrOf(address, 4, 'f32');
  const [x, kept] = [device.wrap(ptr), device.from(ramp(4))];
  const step = device.compile((y) => y.sub(y.max()).sum());
  step(x);
  x.neg();
  await device.sync();
  free(address);
  const next = upload(ramp(4, 50));
  for (const use of [() => x.neg(), () => step(x), () => x.write(ramp(4)), () => device.wrap(ptr)]) {
    assert.throws(use, { name: 'StaleBufferError', message: /freed by its owner/ });
  }
  await assert.rejects(x.read(), StaleBufferError);
  assert.deepEqual(await values(device.wrap(device.ptrOf(next, 4, 'f32'))), [...ramp(4, 50)]);
  assert.deepEqual(await values(kept), [...ramp(4)]);
  free(next);
});
