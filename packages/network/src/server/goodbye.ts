import type { WebSocket } from 'ws';
import { encodeItem } from '../protocol/wire.js';

const PATIENCE_MS = 1000;

/** Tells a client why its connection ends, and cuts it off if it does not close in turn. */
export function sayGoodbye(socket: WebSocket, reason: string): void {
  if (socket.readyState === socket.CLOSED) return;
  socket.send(encodeItem(['goodbye', reason]));
  socket.close();
  const timer = setTimeout(() => socket.terminate(), PATIENCE_MS);
  socket.once('close', () => clearTimeout(timer));
}
