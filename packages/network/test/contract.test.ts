/** What the network device passes on of the backend behind it, and what it takes from a server. */
import { once } from 'node:events';
import { backendOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { encode } from 'cborg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { Network } from '../dist/index.js';
import { helloOf, RawClient, startServer } from './helpers.js';

/** Opens the CPU with some members of its backend replaced. */
const cpuWith = (replace) => async () => {
  const device = await CPU.open();
  const backend = backendOf(device);
  for (const [name, value] of Object.entries(replace(backend))) Object.defineProperty(backend, name, { value });
  return device;
};

test.each([
  [{ gemm: ['f32'] }, 1],
  [{ gemm: ['f64'] }, 0],
  [undefined, 0],
])('a server that runs %j gets %d gemm for a product of f32', async (runs, count) => {
  const { device, connect } = await startServer({ open: cpuWith(() => ({ runs })) });
  const gemm = vi.spyOn(backendOf(device), 'gemm');
  const client = await connect();
  expect(backendOf(client).runs).toEqual(runs ?? {});
  expect([
    ...(await client
      .ones([2, 3])
      .matmul(client.ones([3, 2]))
      .read()),
  ]).toEqual([3, 3, 3, 3]);
  expect(gemm).toHaveBeenCalledTimes(count);
});

test('kernels with effects keep their order in a recording, though they share no operand', async () => {
  const record = vi.fn(() => ({ replay() {}, dispose() {} }));
  const compile = () => ({ scratchBytes: 0, dispose() {} });
  const open = cpuWith(({ info }) => ({ info: { ...info, kernelLanguage: 'cuda' }, compile, record }));
  const client = await RawClient.admitted((await startServer({ open, allowKernels: true })).server);
  const raw = { kind: 'raw', source: '', name: 'x', parameters: [], operands: [], grid: [1, 1, 1], sharedBytes: 0 };
  const step = { program: 0, buffers: [], offsets: [], scalars: [] };
  client.send(['compile', 0, raw], ['record', 1, [step, step, step]], ['replay', 1, [], []]);
  await client.request('sync');
  expect(record.mock.calls[0][0].map(({ after }) => after)).toEqual([[], [0], [1]]);
});

test('a hello with an unknown field is refused by name', async () => {
  const { server } = await startServer();
  const hello = helloOf(server.token);
  const client = await RawClient.connect(server.url);
  client.send(hello.with(2, { ...hello[2], compress: true }));
  expect(await client.reply()).toEqual(['goodbye', 'hello: field 2.compress: there is no such field']);
});

test.each([
  ['1.rank', (welcome) => welcome.with(1, { ...welcome[1], rank: 0 })],
  ['1.runs.teleport', (welcome) => welcome.with(1, { ...welcome[1], runs: { teleport: ['f32'] } })],
  ['2', (welcome) => [...welcome, 'more']],
])('a welcome with the unknown field %s is refused by name', async (field, change) => {
  const { replies } = await RawClient.admitted((await startServer()).server);
  const peer = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => peer.close());
  peer.on('connection', (socket) => socket.send(encode(change(replies[0]))));
  await once(peer, 'listening');
  await expect(Network.open({ url: `ws://127.0.0.1:${peer.address().port}`, token: 't' })).rejects.toThrow(
    `welcome: field ${field}: there is no such field`,
  );
});
