import { OutOfMemoryError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MIB, RawClient, startServer } from './helpers.js';

describe.each([
  ["the device's memoryLimit", { open: () => CPU.open({ memoryLimit: 12 * MIB }) }],
  ["the server's total", { limits: { totalMemoryBytes: 12 * MIB } }],
])('under %s', (_, options) => {
  test("one client's idle memory goes to another, and back", async () => {
    const { connect } = await startServer(options);
    const clients = [await connect(), await connect()];
    const kept = clients.map((client, index) => client.full([MIB / 4], index + 1));
    for (let round = 1; round <= 4; round++) {
      const client = clients[round % 2];
      const x = client.full([2 * MIB], round);
      expect(await x.max().item()).toBe(round);
      x.dispose();
      await client.sync();
    }
    expect(await Promise.all(kept.map((x) => x.min().item()))).toEqual([1, 2]);
  });

  test("a client's own idle memory makes way for another size", async () => {
    const client = await (await startServer(options)).connect();
    for (const size of [2 * MIB, 1.5 * MIB, 2.5 * MIB, 2 * MIB]) {
      expect(await client.scope(() => client.ones([size]).sum()).item()).toBe(size);
    }
  });

  test('memory that is in use again is not taken', async () => {
    const { connect } = await startServer(options);
    const [first, second] = [await connect(), await connect()];
    first.ones([2 * MIB]).dispose();
    await first.sync();
    const again = first.full([2 * MIB], 2);
    await first.sync();
    await expect(second.ones([2 * MIB]).read()).rejects.toThrow(OutOfMemoryError);
    expect(await again.min().item()).toBe(2);
  });

  test("memory that was taken comes back without the other's data", async () => {
    const { connect } = await startServer(options);
    const [first, second] = [await connect(), await connect()];
    for (const client of [first, second]) {
      client.full([2 * MIB], 7).dispose();
      await client.sync();
    }
    expect(
      await first
        .empty([2 * MIB])
        .max()
        .item(),
    ).toBe(0);
  });
});

test('a client that answers nothing for an hour keeps its buffers', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { server } = await startServer();
  const client = await RawClient.admitted(server);
  client.send(['alloc', 0, 16], ['write', 0, 0, Uint8Array.of(7)]);
  await client.request('sync');
  vi.advanceTimersByTime(3_600_000);
  expect([...(await client.request('read', 0, 0, 1))[2]]).toEqual([7]);
});

test('a client that waits for nothing outlasts a server that is busy for an hour', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const client = await (await startServer()).connect();
  const x = client.from([1, 2]);
  vi.advanceTimersByTime(3_600_000);
  expect(await x.toArray()).toEqual([1, 2]);
});
