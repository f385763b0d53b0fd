import type { Socket as Stream } from 'node:net';
import { WebSocket } from 'ws';
import { isLoopback } from '../protocol/loopback.js';
import { MAX_MESSAGE_BYTES } from '../protocol/wire.js';
import type { Socket, SocketEvents, SocketOptions } from './socket.js';

export function connect(url: URL, { tickMs, ca }: SocketOptions, events: SocketEvents): Socket {
  const socket = new WebSocket(url, {
    ca,
    maxPayload: MAX_MESSAGE_BYTES,
    perMessageDeflate: false,
    // Masks protect proxies on the way, and more than double an upload's cost. `ws` skips a mask of zeros.
    ...(isLoopback(url) && { generateMask: (mask: Buffer) => mask.fill(0) }),
  });
  const timer = setInterval(() => events.tick(), tickMs).unref();
  let stream: Stream | undefined;
  socket.on('upgrade', (response) => (stream = response.socket));
  socket.on('open', () => events.open());
  socket.on('message', (message: Buffer) => events.message(message));
  socket.on('error', (error: NodeJS.ErrnoException) => events.closed(error.message || String(error.code)));
  socket.on('close', () => events.closed('the connection closed'));
  return {
    send: (message) => socket.send(message),
    close() {
      clearInterval(timer);
      socket.terminate();
    },
    hold: (held) => void (held ? stream?.ref() : stream?.unref()),
  };
}
