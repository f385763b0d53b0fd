/**
 * Serves a device to `Network` clients. Node only.
 *
 * @packageDocumentation
 */
import { once } from 'node:events';
import { createServer as createHttpServer, type RequestListener, type Server as HttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { CustosError } from '@custos/core';
import { checkPrimitives, messageOf } from '@custos/core/backend';
import { WebSocketServer, type WebSocket } from 'ws';
import { MAX_MESSAGE_BYTES, PRIMITIVES } from './protocol/wire.js';
import { originPolicy } from './server/admission.js';
import { Clients, MAX_WAITING } from './server/clients.js';
import { hostInUrl, settingsOf, type ServeOptions } from './server/options.js';

export type { ServeOptions, ServerLimits } from './server/options.js';

export interface Server extends AsyncDisposable {
  /** What `Network.open` takes. It never holds the token. */
  readonly url: string;
  readonly token: string;
  /** The clients that hold resources now. */
  readonly clients: number;
  /** Tells the clients, frees their memory and disposes of the device. */
  close(): Promise<void>;
}

const HANDSHAKE_MS = 10_000;

const refusePlainRequest: RequestListener = (_request, response) => {
  response.writeHead(426, { 'Content-Type': 'text/plain', Upgrade: 'websocket', Connection: 'close' });
  response.end('This is a custos server. Connect with Network.open from @custos/network.\n');
};

function createListener(tls: ServeOptions['tls']): HttpServer {
  const timeouts = { headersTimeout: HANDSHAKE_MS, requestTimeout: HANDSHAKE_MS, connectionsCheckingInterval: 1000 };
  if (!tls) return createHttpServer(timeouts, refusePlainRequest);
  try {
    const keys = { cert: Buffer.from(tls.cert), key: Buffer.from(tls.key) };
    return createHttpsServer({ ...timeouts, ...keys, handshakeTimeout: HANDSHAKE_MS }, refusePlainRequest);
  } catch (error) {
    throw new CustosError(`serve: the TLS certificate and key cannot be used: ${messageOf(error)}`);
  }
}

/** A pong for every ping would let a client that reads nothing fill the server's memory. */
function answerPings(socket: WebSocket): void {
  socket.on('ping', (data) => socket.bufferedAmount === 0 && socket.pong(data));
}

export async function serve(options: ServeOptions): Promise<Server> {
  checkPrimitives('serve', '@custos/network', PRIMITIVES);
  const settings = settingsOf(options);
  const { host, port, token, log } = settings;
  const allowsOrigin = originPolicy(options.origins);
  const listener = createListener(options.tls);
  const clients = new Clients(settings);
  await clients.device();

  const streams = new Set<Socket>();
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES, autoPong: false });
  listener.maxConnections = settings.clients + 4 * MAX_WAITING;
  listener.on('connection', (stream: Socket) => {
    streams.add(stream);
    stream.once('close', () => streams.delete(stream));
  });
  listener.on('upgrade', (request, stream, head) => {
    const address = request.socket.remoteAddress ?? 'unknown address';
    const { origin } = request.headers;
    if (allowsOrigin(origin)) {
      return sockets.handleUpgrade(request, stream, head, (socket) => {
        answerPings(socket);
        clients.accept(socket, address);
      });
    }
    log(`a page at ${encodeURI(origin!.slice(0, 200))} (${address}) refused: its origin is not allowed`);
    stream.on('error', () => stream.destroy());
    stream.end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n', () => stream.destroy());
  });

  try {
    await once(listener.listen(port, host), 'listening');
  } catch (error) {
    await clients.close();
    throw new CustosError(`serve: cannot listen on ${host} port ${port}: ${messageOf(error)}`);
  }
  listener.on('error', (error) => log(`a connection could not be accepted: ${error.message}`));

  const shutDown = async (): Promise<void> => {
    const stopped = once(listener.close(), 'close');
    const dismissed = once(sockets, 'close');
    sockets.close();
    await Promise.all([clients.close(), dismissed]);
    for (const stream of streams) stream.destroy();
    await stopped;
  };
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= shutDown());

  const bound = listener.address() as AddressInfo;
  const server: Server = {
    url: `${options.tls ? 'wss' : 'ws'}://${hostInUrl(host)}:${bound.port}`,
    // A getter, so that printing the server does not show it.
    get token() {
      return token;
    },
    get clients() {
      return clients.count;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
  // With only `url` and `token` as its keys, a server serves as the options of `Network.open`.
  return Object.defineProperties(server, { clients: { enumerable: false }, close: { enumerable: false } });
}
