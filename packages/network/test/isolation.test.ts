import { DeviceLostError, IndexError } from '@custos/core';
import { expect, test, vi } from 'vitest';
import { MIB, RawClient, startLink, startServer } from './helpers.js';

test('memory that one client gave back is zeroed for the next', async () => {
  const { device, connect } = await startServer();
  const [first, second] = [await connect(), await connect()];
  first.scope(() => void first.full([1000], 7));
  first.trim();
  await first.sync();
  const { allocations } = device.stats();
  expect(new Set(await second.empty([1000]).read())).toEqual(new Set([0]));
  expect(device.stats().allocations).toBe(allocations);
});

test("one client's handles mean nothing to another", async () => {
  const { server } = await startServer();
  const [owner, other] = [await RawClient.admitted(server), await RawClient.admitted(server)];
  owner.send(['alloc', 5, 16], ['write', 5, 0, Uint8Array.of(1, 2, 3)]);
  await owner.request('sync');
  expect(await other.request('read', 5, 0, 3)).toEqual(['goodbye', expect.stringMatching(/this client's resources/)]);
  expect((await owner.request('read', 5, 0, 3))[2]).toEqual(Uint8Array.of(1, 2, 3));
});

test('an IndexError reaches the client that caused it, and no other', async () => {
  const { connect } = await startServer();
  const [careless, careful] = [await connect(), await connect()];
  const x = careless.from([1, 2, 3]);
  const outside = careless.from([3], { dtype: 'i32' });
  for (let round = 0; round < 20; round++) {
    x.take(outside, 0);
    expect(await careful.full([2], round).sum().item()).toBe(2 * round);
    const taken = x.take(outside, 0);
    await careful.sync();
    await expect(round % 2 ? taken.read() : careless.sync()).rejects.toThrow(IndexError);
    expect(await x.sum().item()).toBe(6);
  }
  x.take(outside, 0);
  await new Promise((resolve) => setTimeout(resolve, 20));
  careless.dispose();
  await careful.sync();
  expect(await careful.ones([2]).toArray()).toEqual([1, 1]);
});

test("20 clients get right answers while others are cut off in mid-transfer, and the server's memory returns", async () => {
  const { server, device, connect } = await startServer();
  const before = device.stats();

  async function work(id) {
    const client = await connect();
    const size = 100_000 + id;
    const x = client.from(Int32Array.from({ length: size }, (_, index) => (index + id) % 7));
    const step = client.compile((shift) => x.add(shift).sort().cumsum());
    const total = (await x.read()).reduce((sum, value) => sum + value);
    for (const pass of client.range(4)) expect((await step(pass).read()).at(-1)).toBe(total + pass * size);
    client.dispose();
  }

  async function getCutOff(id) {
    const client = await connect({ url: (await startLink(server.url, (id + 1) * 700_001)).url });
    await expect(client.from(new Uint8Array(4 * MIB).fill(id)).read()).rejects.toThrow(DeviceLostError);
  }

  const many = (count, task) => Array.from({ length: count }, (_, id) => task(id));
  await Promise.all([...many(20, work), ...many(10, getCutOff)]);
  await vi.waitFor(() => expect(server.clients).toBe(0), 10_000);
  expect(device.stats()).toMatchObject({ liveBytes: before.liveBytes, reservedBytes: before.reservedBytes });
});
