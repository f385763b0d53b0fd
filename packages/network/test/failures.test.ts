import { once } from 'node:events';
import { CompileError, DeviceLostError, OutOfMemoryError } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { encode } from 'cborg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { Network } from '../dist/index.js';
import { MIB, RawClient, startLink, startServer } from './helpers.js';

test("a client's memory limit is an OutOfMemoryError at the call", async () => {
  const { connect } = await startServer({ limits: { clientMemoryBytes: 8 * MIB } });
  const client = await connect();
  expect(() => client.zeros([4 * MIB])).toThrow(OutOfMemoryError);
  expect(() => client.zeros([4 * MIB])).toThrow(/allows each client/);
  expect(await client.ones([MIB]).sum().item()).toBe(MIB);
});

test.each([
  ["the device's memoryLimit", { open: () => CPU.open({ memoryLimit: 12 * MIB }) }],
  ["the server's total", { limits: { totalMemoryBytes: 12 * MIB } }],
])('past %s, what depends on the lost work fails, and nothing else', async (_, options) => {
  const { server, connect } = await startServer(options);
  const [hog, client] = [await connect(), await connect()];
  const held = hog.ones([2 * MIB]);
  await hog.sync();

  const small = client.from([1, 2, 3]);
  const twice = client.compile((x) => x.sum().mul(small).cumsum());
  const large = client.ones([2 * MIB]);
  const [eager, compiled] = [large.sum().add(1), twice(large)];
  await expect(client.sync()).rejects.toThrow(OutOfMemoryError);
  await client.sync();
  for (const lost of [large, eager, compiled]) await expect(lost.read()).rejects.toThrow(OutOfMemoryError);
  expect(await small.sum().item()).toBe(6);
  expect(await held.sum().item()).toBe(2 * MIB);

  hog.dispose();
  await vi.waitFor(() => expect(server.clients).toBe(1));
  await expect(large.read()).rejects.toThrow(OutOfMemoryError);
  large.fill(1);
  expect(await twice(large).toArray()).toEqual([2 * MIB, 6 * MIB, 12 * MIB]);
});

test("memory that clients gave back counts towards the server's total", async () => {
  const { server, device } = await startServer({ limits: { totalMemoryBytes: 8 * MIB } });
  const client = await RawClient.admitted(server);
  for (const size of [8, 7, 6, 5, 4]) client.send(['alloc', 0, size * MIB], ['free', 0]);
  expect((await client.request('sync'))[0]).toBe('done');
  expect(device.stats().peakBytes).toBe(8 * MIB);
});

test.each(['native', 'js'])(
  "a sort's working memory is held to the client's limit on the %s engine",
  async (engine) => {
    const { connect } = await startServer({ open: () => CPU.open({ engine }), limits: { clientMemoryBytes: MIB } });
    const one = (await connect()).ones([1]);
    await expect(
      one
        .broadcastTo([8 * MIB])
        .topK(60_000)
        .values.read(),
    ).rejects.toThrow(/bytes of working memory/);
    expect(await one.broadcastTo([1000]).topK(1).values.toArray()).toEqual([1]);
  },
);

test("a compiler's refusal arrives with its log, and the result is never read as zeros", async () => {
  const { device, connect } = await startServer();
  const client = await connect();
  const x = client.from([1, 2]);
  await client.sync();
  vi.spyOn(backendOf(device), 'compile').mockImplementation(() => {
    throw new CompileError('it did not compile', 'line 1: no');
  });
  const y = x.exp();
  for (let i = 0; i < 2; i++) {
    const error = await y.read().catch((caught) => caught);
    expect(error).toBeInstanceOf(CompileError);
    expect(error).toMatchObject({ message: 'it did not compile\nline 1: no', log: 'line 1: no' });
  }
  expect(await x.toArray()).toEqual([1, 2]);
});

test('a failure reaches no other read, no sync once a read has reported it, and no later buffer', async () => {
  const { device, connect } = await startServer();
  const client = await connect();
  const x = client.from([1, 2]);
  await client.sync();
  vi.spyOn(backendOf(device), 'compile').mockImplementationOnce(() => {
    throw new CompileError('it did not compile', '');
  });
  const y = x.exp();
  expect(await x.toArray()).toEqual([1, 2]);
  await expect(y.read()).rejects.toThrow(CompileError);
  const sum = y.sum();
  await client.sync();
  await expect(sum.read()).rejects.toThrow(CompileError);
  y.dispose();
  expect(await client.empty([2]).read()).toHaveLength(2);
});

test("what a client's refused kernel should have written is never read", async () => {
  const { device, connect } = await startServer({
    allowKernels: true,
    open: async () => {
      const cpu = await CPU.open();
      Object.assign(backendOf(cpu).info, { kernelLanguage: 'opencl' });
      return cpu;
    },
  });
  const client = await connect();
  const [x, y] = [client.from([1, 2]), client.from([3, 4])];
  await client.sync();
  vi.spyOn(backendOf(device), 'compile').mockImplementationOnce(() => {
    throw new CompileError('it did not compile', '');
  });
  client.kernel('nonsense', { name: 'f' }).launch([x, y], { grid: [1], block: [1], readOnly: [0] });
  await expect(client.sync()).rejects.toThrow(CompileError);
  for (const lost of [y, y, y.add(1)]) await expect(lost.read()).rejects.toThrow(CompileError);
  expect(await x.toArray()).toEqual([1, 2]);
});

test('a kernel past the limit is refused at the call', async () => {
  const { connect } = await startServer({ limits: { kernelPositions: 1000 } });
  const client = await connect();
  const one = client.ones([1]);
  expect(() => one.broadcastTo([1001]).sum()).toThrow(/1001 positions; the server allows 1000/);
  expect(await one.broadcastTo([1000]).sum().item()).toBe(1000);
});

async function expectLoss(client, x, pending, reason) {
  const error = await pending.catch((caught) => caught);
  expect(error).toBeInstanceOf(DeviceLostError);
  expect(error.message).toMatch(reason);
  expect(() => x.add(1)).toThrow(DeviceLostError);
  await expect(async () => x.read()).rejects.toThrow(DeviceLostError);
  await expect(async () => client.sync()).rejects.toThrow(DeviceLostError);
  x.dispose();
  client.dispose();
}

test('a server that shuts down fails pending and later calls', async () => {
  const { server, connect } = await startServer();
  const client = await connect();
  const x = client.ones([8 * MIB]);
  await Promise.all([expectLoss(client, x, x.read(), /shutting down/), server.close()]);
});

test('a connection that breaks in mid-transfer fails the read', async () => {
  const { server, connect } = await startServer();
  const client = await connect({ url: (await startLink(server.url, 3 * MIB)).url });
  const x = client.ones([8 * MIB]);
  await expectLoss(client, x, x.read(), /connection/);
});

test('when the link goes dead, the client gives up and the server frees its memory', async () => {
  const { server, device, connect, logs } = await startServer({ limits: { idleMs: 400 } });
  const link = await startLink(server.url);
  const client = await connect({ url: link.url, timeoutMs: 400 });
  const x = client.ones([MIB]);
  await client.sync();
  expect(device.stats().liveBytes).toBeGreaterThanOrEqual(4 * MIB);
  link.freeze();
  await expectLoss(client, x, x.read(), /silent for 400 ms/);
  await vi.waitFor(() => expect(logs.at(-1)).toMatch(/the client was silent for 400 ms/), 10_000);
  expect(device.stats()).toMatchObject({ liveBytes: 0, reservedBytes: 0 });
});

test('opening ends in time when a peer talks but sends no welcome', async () => {
  const peer = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  const timer = setInterval(() => peer.clients.forEach((socket) => socket.send(encode(['credit', 0]))), 20);
  onTestFinished(() => {
    clearInterval(timer);
    peer.close();
  });
  await once(peer, 'listening');
  const url = `ws://127.0.0.1:${peer.address().port}`;
  await expect(Network.open({ url, token: 't', timeoutMs: 400 })).rejects.toThrow(/no welcome for 400 ms/);
});

test('a client that is merely idle stays connected', async () => {
  const { connect } = await startServer({ limits: { idleMs: 400 } });
  const client = await connect({ timeoutMs: 400 });
  const x = client.from([1, 2]);
  await new Promise((resolve) => setTimeout(resolve, 1200));
  expect(await x.toArray()).toEqual([1, 2]);
});

test('a lost device ends its clients, and is opened again for the next', async () => {
  const { device, devices, connect } = await startServer();
  const client = await connect();
  const x = client.ones([2]);
  await client.sync();
  vi.spyOn(backendOf(device), 'read').mockRejectedValue(new DeviceLostError('it fell off the bus'));
  await expectLoss(client, x, x.read(), /its device was lost: it fell off the bus/);
  expect(await (await connect()).ones([2]).toArray()).toEqual([1, 1]);
  expect(devices).toHaveLength(2);
});

test('a lost device that cannot be disposed of does not end the server', async () => {
  const { device, connect, logs } = await startServer();
  const client = await connect();
  vi.spyOn(backendOf(device), 'sync').mockRejectedValue(new DeviceLostError('it fell off the bus'));
  vi.spyOn(device, 'dispose').mockImplementation(() => {
    throw new Error('it is stuck');
  });
  await expect(client.sync()).rejects.toThrow(DeviceLostError);
  expect(await (await connect()).ones([2]).toArray()).toEqual([1, 1]);
  expect(logs).toContain('the device could not be disposed of: it is stuck');
});
