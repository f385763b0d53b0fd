import { execFileSync } from 'node:child_process';
import { DeviceUnavailableError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test, vi } from 'vitest';
import { Network } from '../dist/index.js';
import { serve } from '../dist/server.js';
import { helloOf, MIB, RawClient, startServer } from './helpers.js';

test('listens on loopback, with a token of its own making', async () => {
  const [first, second] = [await startServer(), await startServer()];
  expect(first.server.url).toMatch(/^ws:\/\/127\.0\.0\.1:\d+$/);
  expect(first.server.token).toMatch(/^[\w-]{32}$/);
  expect(first.server.token).not.toBe(second.server.token);

  const client = await first.connect();
  expect(client.info).toMatchObject({ backend: 'network', unifiedMemory: false, dtypes: first.device.info.dtypes });
  expect(await Network.list(first.server)).toEqual([{ backend: 'network', index: 0, name: client.info.name }]);
  await expect(first.connect({ index: 1 })).rejects.toThrow(/index 1 names no device/);
});

test('refuses a wrong token, and logs neither token', async () => {
  const { server, connect, logs } = await startServer({ token: 'right-secret' });
  for (const token of ['wrong-secret', 'right-secre', 'right-secret ']) {
    const error = await connect({ token }).catch((caught) => caught);
    expect(error).toBeInstanceOf(DeviceUnavailableError);
    expect(error.message).toMatch(/the token is wrong/);
  }
  const misplaced = await RawClient.connect(`${server.url}/?token=right-secret`);
  misplaced.send(['hello', 'right-secret', {}]);
  expect(await misplaced.reply()).toEqual(['goodbye', expect.stringMatching(/hello: field 1/)]);
  await connect();
  expect(logs).toHaveLength(5);
  expect(logs.join()).not.toContain('secre');
});

test('does nothing for a client that has not been admitted', async () => {
  const { server, device } = await startServer();
  const client = await RawClient.connect(server.url);
  client.send(['alloc', 0, MIB]);
  expect(await client.reply()).toEqual(['goodbye', 'an item is none of: hello']);
  expect(device.stats().allocations).toBe(0);
});

test.each([
  ['protocol', -1, 'client'],
  ['protocol', 1, 'server'],
  ['primitives', -1, 'client'],
  ['primitives', 1, 'server'],
])('a client whose %s is %d from ours hears that the %s needs the update', async (what, step, side) => {
  const { server } = await startServer();
  const [name, version, details] = helloOf(server.token);
  const client = await RawClient.connect(server.url);
  // Another protocol's hello may hold anything after its version.
  if (what === 'protocol') client.send([name, version + step, 'other', 'fields']);
  else client.send([name, version, { ...details, primitives: details.primitives + step }]);
  expect(await client.reply()).toEqual([
    'goodbye',
    expect.stringMatching(`of the ${what} .*update custos on the ${side}`),
  ]);
});

test.each([
  [
    undefined,
    ['http://localhost:5173', 'http://127.0.0.1', 'http://127.0.0.2', 'https://[::1]:8'],
    ['https://a.test', 'http://localhost.a.test', 'http://127.0.0.1.a.test', 'app://localhost', 'null'],
  ],
  [['https://a.test/'], ['https://a.test'], ['http://a.test', 'https://a.test:444', 'http://localhost']],
])('with origins %j, admits %j and refuses %j', async (origins, admitted, refused) => {
  const { server } = await startServer({ origins });
  for (const origin of admitted) await RawClient.admitted(server, { origin });
  expect(server.clients).toBe(admitted.length);
  for (const origin of refused) await expect(RawClient.connect(server.url, { origin })).rejects.toThrow(/403/);
});

test('speaks TLS, to clients that trust its certificate', async () => {
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -days 1 -subj /CN=test';
  const names = ['-addext', 'subjectAltName=IP:127.0.0.1'];
  const pem = execFileSync('openssl', [...request.split(' '), ...names], { encoding: 'utf8', stdio: 'pipe' });
  const { server, connect } = await startServer({ tls: { cert: pem, key: pem } });
  expect(server.url).toMatch(/^wss:/);
  await expect(connect()).rejects.toThrow(/self.signed/);
  const client = await connect({ ca: pem });
  expect(await client.from([1, 2]).sum().item()).toBe(3);
});

test('refuses a client past the limit, until another leaves', async () => {
  const { server, connect } = await startServer({ limits: { clients: 1 } });
  const first = await connect();
  await expect(connect()).rejects.toThrow(/the server is full: it allows 1 clients/);
  first.dispose();
  await vi.waitFor(() => expect(server.clients).toBe(0));
  await connect();
});

test('connections that never say hello do not keep a client out', async () => {
  const { server, connect } = await startServer();
  const mute = [];
  while (mute.length < 130) mute.push(await RawClient.connect(server.url));
  expect(await mute[0].reply()).toEqual(['goodbye', 'the server is busy']);
  expect(await (await connect()).ones([3]).sum().item()).toBe(3);
});

test('answers a plain request with what it is', async () => {
  const { server } = await startServer();
  const response = await fetch(server.url.replace('ws:', 'http:'));
  expect([response.status, await response.text()]).toEqual([426, expect.stringContaining('Network.open')]);
});

test('refuses bad options by name', async () => {
  const { server } = await startServer();
  const open = () => CPU.open();
  const refusals = [
    [{ token: '' }, /token must be a string/],
    [{ host: '' }, /host must be/],
    [{ port: 70_000 }, /port must be an integer from 0 to 65535/],
    [{ port: Number(new URL(server.url).port) }, /cannot listen.*EADDRINUSE/],
    [{ origins: ['*'] }, /an origin looks like/],
    [{ limits: { clients: 0 } }, /limits.clients must be/],
    [{ tls: { cert: 'no', key: 'no' } }, /TLS certificate/],
  ];
  for (const [options, message] of refusals)
    await expect(serve({ open, port: 0, ...options })).rejects.toThrow(message);

  const { token, url } = server;
  await expect(Network.open({ url: url.replace('ws:', 'http:'), token })).rejects.toThrow(/must look like ws:/);
  await expect(Network.open({ url: `${url}?token=${token}`, token })).rejects.toThrow(/no credentials, query/);
  await expect(Network.open({ url, token, timeoutMs: 0 })).rejects.toThrow(/timeoutMs must be/);
});

test('with no server named, or none there, the list is empty and open says why', async () => {
  vi.stubEnv('CUSTOS_NETWORK_URL', '');
  expect(await Network.list()).toEqual([]);
  await expect(Network.open()).rejects.toThrow(/pass \{ url, token \}/);

  const { server } = await startServer();
  await server.close();
  expect(await Network.list(server)).toEqual([]);
  await expect(Network.open(server)).rejects.toThrow(/ECONNREFUSED/);
});
