import { backendOf } from '@custos/core/backend';
import { expect, test, vi } from 'vitest';
import { RawClient, startServer } from './helpers.js';

const OPERAND = { dtype: 'f32', strides: [4, 1], align: 1, written: true };
const SCAN = { kind: 'scan', reducer: 'sum', shape: [1, 4], operands: [{ ...OPERAND, written: false }, OPERAND] };

/** A server whose compiler ends when the test says so. */
async function startSlowServer() {
  const started = await startServer();
  const backend = backendOf(started.device);
  const [ends, programs] = [[], []];
  backend.precompile = async (kernel) => {
    await new Promise((end) => ends.push(end));
    const program = backend.compile(kernel);
    programs.push(vi.spyOn(program, 'dispose'));
    return program;
  };
  return { ...started, ends, programs };
}

test('prepare waits for the server, which serves all clients meanwhile', async () => {
  const { connect, ends } = await startSlowServer();
  const [client, other] = [await connect(), await connect()];
  const x = client.from([1, 2]);
  const square = client.compile(() => x.mul(x));
  let ready = false;
  const pending = square.prepare().then(() => (ready = true));
  await client.sync();
  expect([await other.from([3]).neg().item(), ends.length, ready]).toEqual([-3, 1, false]);
  ends[0]();
  await pending;
  expect([...(await square().read())]).toEqual([1, 4]);
});

test('a program that is freed while it compiles is not kept', async () => {
  const { server, ends, programs } = await startSlowServer();
  const client = await RawClient.admitted(server);
  const reply = client.request('precompile', 0, SCAN, [0, 1]);
  client.send(['free', 0]);
  await client.request('sync');
  ends[0]();
  expect((await reply)[0]).toBe('done');
  expect(programs[0]).toHaveBeenCalledOnce();
});

test.each([[[0]], [[1, 1]], [[0, 2]]])('the aliases %j are refused', async (aliases) => {
  const client = await RawClient.admitted((await startServer()).server);
  expect(await client.request('precompile', 0, SCAN, aliases)).toEqual(['goodbye', expect.stringMatching(/aliases/)]);
});
