/** The little of a WebSocket that the client needs. The package's `#socket` import picks Node's or the browser's. */
export interface Socket {
  send(message: Uint8Array): void;
  close(): void;
  /** Whether the connection keeps the process running. */
  hold(held: boolean): void;
}

export interface SocketEvents {
  open(): void;
  message(message: Uint8Array): void;
  /** May come more than once. */
  closed(reason: string): void;
  /** Comes at a fixed interval until `close`. */
  tick(): void;
}

export interface SocketOptions {
  readonly tickMs: number;
  readonly ca: string | undefined;
}
