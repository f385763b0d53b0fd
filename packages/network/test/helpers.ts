import { once } from 'node:events';
import { connect as connectTcp, createServer } from 'node:net';
import { CPU } from '@custos/cpu';
import { decodeFirst, encode } from 'cborg';
import { onTestFinished } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { Network } from '../dist/index.js';
import { PRIMITIVES, PROTOCOL_VERSION } from '../dist/protocol/wire.js';
import { serve } from '../dist/server.js';

export const MIB = 2 ** 20;

/** A server on loopback that lasts for one test. */
export async function startServer({ open = () => CPU.open(), ...options } = {}) {
  const devices = [];
  const logs = [];
  const server = await serve({
    open: async () => devices[devices.push(await open()) - 1],
    port: 0,
    log: (line) => logs.push(line),
    ...options,
  });
  onTestFinished(() => server.close());
  async function connect(clientOptions = {}) {
    const client = await Network.open({ url: server.url, token: server.token, ...clientOptions });
    onTestFinished(() => client.dispose());
    return client;
  }
  return { server, device: devices[0], devices, logs, connect };
}

export function itemsOf(message) {
  const items = [];
  for (let rest = message; rest.length > 0;) [items[items.length], rest] = decodeFirst(rest);
  return items;
}

export const helloOf = (token, version = PROTOCOL_VERSION) => [
  'hello',
  version,
  { token, primitives: PRIMITIVES, heartbeatMs: 60_000 },
];

/** A client that sends whatever it is told to. */
export class RawClient {
  replies = [];
  #requests = 1_000_000;

  static async connect(url, options = {}) {
    const client = new RawClient(new WebSocket(url, options));
    await once(client.socket, 'open');
    return client;
  }

  static async admitted({ url, token }, options = {}) {
    const client = await RawClient.connect(url, options);
    client.send(helloOf(token));
    await client.reply(([name]) => name === 'welcome');
    return client;
  }

  constructor(socket) {
    this.socket = socket;
    socket.on('message', (message) => this.replies.push(...itemsOf(message)));
    socket.on('error', () => socket.terminate());
  }

  send(...items) {
    this.socket.send(Buffer.concat(items.map((item) => encode(item))));
  }

  /** The first reply that matches, or else the server's goodbye. */
  reply(matches = () => false) {
    return new Promise((resolve) => {
      const look = () => {
        const closed = this.socket.readyState === WebSocket.CLOSED ? ['closed'] : undefined;
        const found = this.replies.find((reply) => matches(reply) || reply[0] === 'goodbye') ?? closed;
        if (!found) return;
        this.socket.off('message', look).off('close', look);
        resolve(found);
      };
      this.socket.on('message', look).on('close', look);
      look();
    });
  }

  request(name, ...fields) {
    const id = this.#requests++;
    this.send([name, id, ...fields]);
    return this.reply(([kind, answered]) => (kind === 'done' || kind === 'failed') && answered === id);
  }
}

/** Stands before a server, and keeps the messages that clients send. */
export async function startRecorder(target) {
  const messages = [];
  const recorder = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  recorder.on('connection', (client) => {
    const upstream = new WebSocket(target);
    const opened = once(upstream, 'open');
    client.on('message', (message) => {
      messages.push(message);
      void opened.then(() => upstream.send(message));
    });
    upstream.on('message', (message) => client.send(message));
    client.on('close', () => upstream.close());
  });
  await once(recorder, 'listening');
  onTestFinished(() => recorder.close());
  return { url: `ws://127.0.0.1:${recorder.address().port}`, messages };
}

/** A link to a server that can go dead without closing, or break after so many bytes in either direction. */
export async function startLink(target, breakAfterBytes = Infinity) {
  const streams = [];
  const link = createServer((near) => {
    const far = connectTcp(Number(new URL(target).port), '127.0.0.1');
    let carried = 0;
    const cut = () => [near, far].forEach((stream) => stream.destroy());
    for (const stream of [near, far]) {
      streams.push(stream);
      stream.on('error', cut).on('close', cut);
      stream.on('data', ({ length }) => (carried += length) > breakAfterBytes && cut());
    }
    near.pipe(far).pipe(near);
  });
  await once(link.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    streams.forEach((stream) => stream.destroy());
    link.close();
  });
  return {
    url: `ws://127.0.0.1:${link.address().port}`,
    freeze: () => streams.forEach((stream) => stream.unpipe().pause()),
  };
}
