import { DeviceError } from '@custos/core';
import { expect, test } from 'vitest';
import { Backlog } from '../dist/runtime/backlog.js';

test('a full queue is refused with advice, and has room again once the work has ended', async () => {
  const device = { queue: { onSubmittedWorkDone: async () => undefined } };
  const backlog = new Backlog(device, 100, 'kernels');
  backlog.add(99);
  backlog.check();
  backlog.add(1);
  expect(() => backlog.check()).toThrow(DeviceError);
  expect(() => backlog.check()).toThrow('await device.sync()');
  await new Promise(setImmediate);
  expect(() => backlog.check()).not.toThrow();
});
