// Run by two ranks: transfers of several pieces, and a count past 2^31.
import console from 'node:console';
import assert from 'node:assert/strict';
import { join } from '../dist/index.js';
import { open } from './open.js';

const group = await join(open);
const { device, rank } = group;
const length = 2 ** 26 + 5;
const isAll = async (x, expected) => assert.equal(await x.eq(expected).all().item(), 1);
const places = device.arange(length, { dtype: 'i32' });
for (const transfer of [
  () => [group.allReduce(places.add(rank)), places.mul(2).add(1)],
  () => [group.allGather(places.add(rank * length)), device.arange(2 * length, { dtype: 'i32' })],
  () => [group.reduceScatter(device.arange(2 * length, { dtype: 'i32' })), places.add(rank * length).mul(2)],
])
  await device.task(() => isAll(...transfer()));
device.trim();
const bytes = device.full([2 ** 31 + 3], rank + 1, { dtype: 'u8' });
bytes.slice([-1, null]).fill(10 + rank);
const got = group.exchange(bytes, { to: 1 - rank, from: 1 - rank });
assert.deepEqual(await got.slice([-3, null]).toArray(), [2 - rank, 2 - rank, 11 - rank]);
assert.equal(await got.min().item(), 2 - rank);
console.log(`rank ${rank} of 2 passed`);
