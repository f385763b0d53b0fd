import dns from 'node:dns';
import { inspect } from 'node:util';
import { DeviceUnavailableError } from '@custos/core';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Network } from '../dist/index.js';
import { serve } from '../dist/server.js';
import { startServer } from './helpers.js';

// Every name leads to loopback, so no test can reach another machine, even where a refusal is missing.
beforeEach(() => {
  const local = { address: '127.0.0.1', family: 4 };
  vi.spyOn(dns, 'lookup').mockImplementation((...args) =>
    process.nextTick(args.at(-1), null, ...(args[1]?.all ? [[local]] : [local.address, local.family])),
  );
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test.each(['gpu.test', 'localhost.test', '127.0.0.1.test'])('ws: to %s needs insecure', async (name) => {
  const { server, connect, logs } = await startServer();
  const url = server.url.replace('127.0.0.1', name);
  for (const insecure of [undefined, false, 'false']) {
    const error = await connect({ url, insecure }).catch((caught) => caught);
    expect(error).toBeInstanceOf(DeviceUnavailableError);
    expect(error.message).toMatch(/unencrypted.*insecure: true/);
  }
  expect(await Network.list({ url, token: server.token })).toEqual([]);
  expect(logs).toEqual([]);
  expect(await (await connect({ url, insecure: true })).ones([2]).sum().item()).toBe(2);
});

test.each(['0.0.0.0', '::', '0', '192.0.2.1', 'fe80::1%eth0', 'gpu.test'])(
  'serving on %s needs tls or insecure',
  async (host) => {
    // The device is opened before anything listens.
    const open = () => Promise.reject(new Error('it went on'));
    await expect(serve({ open, host })).rejects.toThrow(/unencrypted.*--insecure/);
    await expect(serve({ open, host, insecure: true })).rejects.toThrow('it went on');
  },
);

test.each(['localhost', '127.0.0.2', '::1', '0:0:0:0:0:0:0:1'])('serving on %s needs neither', async (host) => {
  await expect(serve({ open: () => Promise.reject(new Error('it went on')), host })).rejects.toThrow('it went on');
});

test("the environment's token goes only to the environment's url", async () => {
  const [own, other] = [await startServer(), await startServer()];
  vi.stubEnv('CUSTOS_NETWORK_TOKEN', own.server.token);
  await expect(Network.open({ url: own.server.url })).rejects.toThrow(/no token for/);
  vi.stubEnv('CUSTOS_NETWORK_URL', own.server.url);
  for (const url of [other.server.url, `${own.server.url}/proxied`]) {
    await expect(Network.open({ url })).rejects.toThrow(/no token for/);
    expect(await Network.list({ url })).toEqual([]);
  }
  expect([own.logs, other.logs]).toEqual([[], []]);
  for (const options of [{}, { url: `${own.server.url}/` }]) expect(await Network.list(options)).toHaveLength(1);
});

test('printing shows no token', async () => {
  const { server, connect } = await startServer();
  const client = await connect();
  const all = [server, client, client.ones([1]), client.rng(1), client.compile(() => 1)];
  expect(inspect(all, { depth: Infinity, showHidden: true, customInspect: false })).not.toContain(server.token);
});
