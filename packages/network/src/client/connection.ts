import { connect } from '#socket';
import { DeviceLostError, DeviceUnavailableError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { REPLIES, type Capabilities, type Reply, type Result } from '../protocol/replies.js';
import { parseItem } from '../protocol/schema.js';
import {
  decodeItems,
  encodeItem,
  errorFromWire,
  PRIMITIVES,
  PROTOCOL_VERSION,
  ProtocolError,
  SILENT_BEATS,
} from '../protocol/wire.js';
import { Outbox } from './outbox.js';
import type { Socket } from './socket.js';

export interface Endpoint {
  readonly url: URL;
  readonly token: string;
  readonly ca: string | undefined;
  readonly timeoutMs: number;
}

interface Pending<T> {
  resolve(value: T): void;
  reject(error: unknown): void;
}

/** One client's side of the protocol: the handshake, requests and their replies, and noticing a lost server. */
export class Connection {
  readonly outbox = new Outbox((message) => this.#socket.send(message));
  readonly welcome: Promise<Capabilities>;
  /** The kernels that the server had compiled for this client, as of its last reply. */
  compiles = 0;

  readonly #host: string;
  readonly #socket: Socket;
  readonly #pending = new Map<number, Pending<Result>>();
  #opening: Pending<Capabilities> | undefined;
  #nextRequest = 0;
  #silentBeats = 0;
  #closing = false;
  #lost: string | undefined;

  /** The token goes into no field, where printing a device would show it. */
  constructor({ url, token, ca, timeoutMs }: Endpoint) {
    this.#host = url.host;
    const heartbeatMs = Math.ceil(timeoutMs / SILENT_BEATS);
    this.#socket = connect(
      url,
      { tickMs: heartbeatMs, ca },
      {
        open: () =>
          this.#socket.send(encodeItem(['hello', PROTOCOL_VERSION, { token, primitives: PRIMITIVES, heartbeatMs }])),
        message: (message) => this.#receive(message),
        closed: (reason) => this.#end(reason),
        // Counting beats rather than time keeps a long synchronous stretch of our own from looking like silence.
        tick: () => {
          // A server that is busy for others costs nothing to a client that waits for nothing.
          if (!this.#opening && this.#pending.size === 0) this.#silentBeats = 0;
          else if (++this.#silentBeats > SILENT_BEATS) {
            this.#end(`${this.#opening ? 'it sent no welcome' : 'it was silent'} for ${timeoutMs} ms`);
          }
        },
      },
    );
    this.welcome = new Promise((resolve, reject) => (this.#opening = { resolve, reject }));
  }

  checkAlive(): void {
    if (this.#lost !== undefined) throw this.#lostError();
  }

  /** Does nothing once the connection has ended. */
  post(item: Uint8Array, dataBytes = 0): void {
    if (this.#lost === undefined) this.outbox.add(item, dataBytes);
  }

  request(name: 'read' | 'timed' | 'sync' | 'precompile', ...fields: unknown[]): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.checkAlive();
      const id = this.#nextRequest++;
      if (this.#pending.size === 0) this.#socket.hold(true);
      this.#pending.set(id, { resolve, reject });
      this.post(encodeItem([name, id, ...fields]));
    });
  }

  /** Closes as soon as the pending requests have their replies. */
  close(): void {
    this.#closing = true;
    this.#restIfIdle();
  }

  #restIfIdle(): void {
    if (this.#pending.size > 0) return;
    if (this.#closing) this.#end('the device was disposed of');
    else this.#socket.hold(false);
  }

  #receive(message: Uint8Array): void {
    // Until the welcome nothing counts as a sign of life, so that opening ends in time whatever the peer sends.
    if (!this.#opening) this.#silentBeats = 0;
    try {
      for (const item of decodeItems(message)) if (this.#lost === undefined) this.#handle(parseItem(REPLIES, item));
    } catch (error) {
      this.#end(`it does not speak this protocol: ${messageOf(error)}`);
    }
  }

  #handle(reply: Reply): void {
    switch (reply[0]) {
      case 'welcome':
        this.#opening?.resolve(reply[1]);
        this.#opening = undefined;
        return this.#restIfIdle();
      case 'done':
        this.compiles = reply[3];
        this.#takePending(reply[1]).resolve(reply[2]);
        return this.#restIfIdle();
      case 'failed':
        this.#takePending(reply[1]).reject(errorFromWire(reply[2]));
        return this.#restIfIdle();
      case 'credit':
        return this.outbox.addCredit(reply[1]);
      case 'goodbye':
        return this.#end(reply[1]);
    }
  }

  #takePending(id: number): Pending<Result> {
    const pending = this.#pending.get(id);
    if (!pending) throw new ProtocolError('a reply answers no request');
    this.#pending.delete(id);
    return pending;
  }

  #lostError(): DeviceLostError {
    return new DeviceLostError(`network: the connection to ${this.#host} ended: ${this.#lost}`);
  }

  #end(reason: string): void {
    if (this.#lost !== undefined) return;
    this.#lost = reason;
    this.outbox.discard();
    this.#socket.close();
    this.#opening?.reject(new DeviceUnavailableError(`Network.open: cannot use ${this.#host}: ${reason}`));
    for (const pending of this.#pending.values()) pending.reject(this.#lostError());
    this.#pending.clear();
  }
}
