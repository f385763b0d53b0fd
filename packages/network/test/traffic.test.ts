import { backendOf } from '@custos/core/backend';
import { expect, test, vi } from 'vitest';
import { itemsOf, MIB, RawClient, startLink, startRecorder, startServer } from './helpers.js';

async function recordedClient() {
  const { server, connect } = await startServer();
  const { url, messages } = await startRecorder(server.url);
  return { client: await connect({ url }), messages };
}

test('operations travel in batches', async () => {
  const { client, messages } = await recordedClient();
  // Batches are also cut by the clock, which a busy machine would make tell.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
  let x = client.zeros([4]);
  for (const _ of client.range(1000)) x = x.add(1);
  const values = await x.toArray();
  clock.mockRestore();
  expect(values).toEqual([1000, 1000, 1000, 1000]);
  expect(messages.map((message) => itemsOf(message)[0][0])).toEqual(['hello', 'alloc']);
});

test('a compiled call is one small item, which holds only what changed', async () => {
  const { client, messages } = await recordedClient();
  const [x, w] = [client.ones([8, 8]), client.eye(8)];
  const step = client.compile((rate) => {
    w.assign(w.sub(x.matmul(w).matmul(w).softmax().mul(rate)));
    return w.sum();
  });
  for (const pass of client.range(8)) {
    messages.length = 0;
    step(pass === 7 ? 0.25 : 0.5);
    await client.sync();
    if (pass < 4) continue;
    const [[name, , bindings, scalars], ...others] = messages.flatMap(itemsOf);
    expect([name, bindings.length, scalars.length]).toEqual(['replay', 1, pass === 7 ? 1 : 0]);
    expect(others).toEqual([['sync', expect.any(Number)]]);
    expect(Buffer.concat(messages).length).toBeLessThan(40);
  }
});

test('a recording too large for one message still runs', async () => {
  const { connect } = await startServer();
  const backend = backendOf(await connect());
  const operand = (written) => ({ dtype: 'i32', strides: [1], align: 1, written });
  const program = backend.compile({
    kind: 'map',
    shape: [2],
    operands: [operand(false), operand(true)],
    scalars: ['i32'],
    nodes: [
      { op: 'load', type: 'i32', args: [], operand: 0 },
      { op: 'scalar', type: 'i32', args: [], slot: 0 },
      { op: 'add', type: 'i32', args: [0, 1] },
    ],
    stores: [{ operand: 1, node: 2 }],
  });
  const command = { program, buffers: [0, 0], offsets: [1, 1], scalars: [0], scratch: -1, after: [] };
  const memory = backend.alloc(16);
  backend.record(Array(60_000).fill(command)).replay([memory], [4], [2]);
  expect([...new Int32Array(await backend.read(memory, 0, 16))]).toEqual([0, 0, 120_000, 120_000]);
});

test('large transfers go in chunks, with the values as of each call', async () => {
  const { client, messages } = await recordedClient();
  const data = Int32Array.from({ length: 5 * MIB + 3 }, (_, index) => index);
  const expected = Buffer.from(data.slice().buffer);
  const x = client.from(data);
  data.fill(0);
  const before = x.read();
  x.fill(7);
  expect(Buffer.from((await before).buffer).equals(expected)).toBe(true);
  expect(Math.max(...messages.map(({ length }) => length))).toBeLessThanOrEqual(2 * MIB);
});

test('a client sends no more than the window until the server has taken it in', async () => {
  const { server, connect } = await startServer();
  const link = await startLink(server.url);
  const { url, messages } = await startRecorder(link.url);
  const client = await connect({ url });
  link.freeze();
  client.from(new Uint8Array(32 * MIB));
  await vi.waitFor(() => expect(messages.length).toBeGreaterThan(7), 10_000);
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect(Buffer.concat(messages).length).toBeLessThanOrEqual(8 * MIB);
});

test('a client that takes no replies is held up, alone, and then cut off for sending past its window', async () => {
  const { server, device, connect, logs } = await startServer();
  const reads = vi.spyOn(backendOf(device), 'read');
  const greedy = await RawClient.admitted(server);
  greedy.socket.pause();
  greedy.send(['alloc', 0, MIB], ...Array.from({ length: 1000 }, (_, id) => ['read', id, 0, 0, MIB]));

  const other = await connect();
  for (let i = 0; i < 20; i++) expect(await other.full([2], i).sum().item()).toBe(2 * i);
  expect(reads.mock.calls.length).toBeLessThan(100);

  for (let i = 0; i < 9; i++) greedy.send(['write', 0, 0, new Uint8Array(MIB)]);
  await vi.waitFor(() => expect(logs.at(-1)).toMatch(/at most 8388608 bytes may await credit/), 10_000);
});

test('a synchronous loop cannot queue without bound, and the device goes on', async () => {
  const { connect } = await startServer();
  const client = await connect();
  const data = new Uint8Array(16 * MIB).fill(1);
  const x = client.from(data);
  expect(() => {
    for (let i = 0; i < 100; i++) x.write(data);
  }).toThrow(/await device.sync\(\)/);
  await client.sync();
  expect(await x.sum().item()).toBe(16 * MIB);
});
