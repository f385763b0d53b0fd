import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { Network } from '../dist/index.js';

/** Whether the token can be read in the first frame that a client sends to `host`, which is a server on loopback. */
async function isUnmasked(host) {
  const listener = createServer();
  onTestFinished(() => void listener.close());
  const frame = new Promise((resolve) =>
    new WebSocketServer({ server: listener }).on('connection', (socket, request) =>
      // Before `ws`, which unmasks in place.
      request.socket.prependOnceListener('data', (bytes) => {
        resolve(Buffer.from(bytes));
        socket.terminate();
      }),
    ),
  );
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const lookup = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((_host, _options, done) => done(null, [{ address: '127.0.0.1', family: 4 }]));
  onTestFinished(() => lookup.mockRestore());
  await Network.list({ url: `ws://${host}:${listener.address().port}`, token: 'a token', insecure: true });
  return (await frame).includes('a token');
}

test.each([
  ['127.0.0.1', true],
  ['localhost', true],
  ['server.test', false],
  ['127.0.0.1.test', false],
])('frames to %s go unmasked: %s', async (host, expected) => expect(await isUnmasked(host)).toBe(expected));
