import { setImmediate } from 'node:timers/promises';
import { messageOf } from '@custos/core/backend';
import type { WebSocket } from 'ws';
import type { Capabilities, Reply, Result } from '../protocol/replies.js';
import { REQUESTS, type Request } from '../protocol/requests.js';
import { parseItem } from '../protocol/schema.js';
import { decodeItems, encodeItem, errorToWire, SILENT_BEATS, WINDOW_BYTES, windowCost } from '../protocol/wire.js';
import { demand } from './demand.js';
import { sayGoodbye } from './goodbye.js';
import type { SharedDevice } from './shared-device.js';
import { Workspace } from './workspace.js';

/** After this long, a client's turn ends at the next item, and the sockets and other clients are served. */
const TURN_MS = 10;
/** A client's requests wait while this much of its replies is unsent. */
const MAX_UNSENT_BYTES = WINDOW_BYTES;
const REPLY_OVERHEAD_BYTES = 1024;
/** What a pending `precompile` counts as among the unsent replies, so that a client has at most 64. */
const PRECOMPILE_BYTES = MAX_UNSENT_BYTES / 64;

export interface SessionSettings {
  readonly capabilities: Capabilities;
  readonly idleMs: number | undefined;
  /** How often the client wants to hear from the server. */
  readonly heartbeatMs: number;
}

/** One admitted client: its queue of messages, its replies, and its end. */
export class Session {
  /** Gives the reason, once the client's memory is freed. */
  readonly ended: Promise<string>;
  readonly #workspace: Workspace;
  readonly #timers: NodeJS.Timeout[];
  #inbox: Uint8Array[] = [];
  #uncredited = 0;
  #consumed = 0;
  #unsentBytes = 0;
  #compiles = 0;
  #silentBeats = 0;
  #endReason: string | undefined;
  #wake: (() => void) | undefined;

  constructor(
    private readonly socket: WebSocket,
    private readonly shared: SharedDevice,
    { capabilities, idleMs, heartbeatMs }: SessionSettings,
  ) {
    this.#workspace = new Workspace(shared, capabilities);
    socket.on('message', (message: Buffer, isBinary) => this.#receive(message, isBinary));
    socket.on('pong', () => (this.#silentBeats = 0));
    socket.on('error', (error) => this.end(error.message));
    socket.on('close', () => this.end('it disconnected'));
    // A blocked client answers no ping, but its system acknowledges heartbeats. When that stops, TCP ends the connection.
    this.#timers = [setInterval(() => this.#sendCredit(), heartbeatMs)];
    if (idleMs !== undefined) this.#timers.push(setInterval(() => this.#checkSilence(idleMs), idleMs / SILENT_BEATS));
    this.#send(['welcome', capabilities]);
    this.ended = this.#serve();
  }

  end(reason: string): void {
    if (this.#endReason !== undefined) return;
    this.#endReason = reason;
    this.#inbox = [];
    this.shared.heap.remove(this);
    this.#timers.forEach(clearInterval);
    sayGoodbye(this.socket, reason);
    this.#wake?.();
  }

  get #open(): boolean {
    return this.#endReason === undefined;
  }

  /** Beats are counted, not time, so that a long kernel on this thread does not look like a client's silence. */
  #checkSilence(idleMs: number): void {
    if (++this.#silentBeats > SILENT_BEATS) this.end(`the client was silent for ${idleMs} ms`);
    else this.socket.ping();
  }

  #receive(message: Uint8Array, isBinary: boolean): void {
    if (!this.#open) return;
    this.#silentBeats = 0;
    this.#uncredited += windowCost(message);
    if (!isBinary) return this.end('refused: a message must be binary');
    if (this.#uncredited > WINDOW_BYTES) return this.end(`refused: at most ${WINDOW_BYTES} bytes may await credit`);
    this.#inbox.push(message);
    this.#wake?.();
  }

  async #until(ready: () => boolean): Promise<void> {
    while (this.#open && !ready()) await new Promise<void>((resolve) => (this.#wake = resolve));
  }

  async #serve(): Promise<string> {
    try {
      while (this.#open) {
        await this.#until(() => this.#inbox.length > 0);
        await this.#work(this.#requests(this.#inbox.splice(0)));
      }
    } catch (error) {
      this.end(`refused: ${messageOf(error)}`);
    }
    await this.#release();
    return this.#endReason!;
  }

  *#requests(messages: readonly Uint8Array[]): Generator<Request, void> {
    for (const message of messages) {
      demand(message.length > 0, 'a message must not be empty');
      for (const item of decodeItems(message)) yield parseItem(REQUESTS, item);
      this.#consumed += windowCost(message);
      if (this.#consumed >= WINDOW_BYTES / 4) this.#sendCredit();
    }
  }

  async #work(requests: Iterator<Request, void>): Promise<void> {
    while (this.#open) {
      // A client that is slow to take its replies waits here, where it holds up nobody else.
      await this.#until(() => this.#unsentBytes < MAX_UNSENT_BYTES);
      if (await this.shared.turn(this.#workspace, () => this.#takeTurn(requests))) return;
      await setImmediate();
    }
  }

  /** Whether the requests ran out. */
  async #takeTurn(requests: Iterator<Request, void>): Promise<boolean> {
    const { shared } = this;
    const deadline = performance.now() + TURN_MS;
    while (this.#open && this.#unsentBytes < MAX_UNSENT_BYTES && performance.now() < deadline) {
      const next = requests.next();
      if (next.done) return true;
      const compilesBefore = shared.backend.compiles;
      const waiting = this.#carryOut(next.value);
      this.#compiles += shared.claimCompiles(shared.backend.compiles - compilesBefore);
      if (waiting) await waiting;
      this.#workspace.restScratch();
      if (this.#open) shared.heap.set(this, this.#workspace.heapBytes);
      if (shared.full) await shared.drain();
    }
    return false;
  }

  /** Gives a promise when the next request must wait for this one. */
  #carryOut(request: Request): Promise<void> | undefined {
    const workspace = this.#workspace;
    switch (request[0]) {
      case 'alloc':
        return void workspace.alloc(request[1], request[2]);
      case 'compile':
        return void workspace.compile(request[1], request[2]);
      case 'precompile': {
        const claim = (): number => (this.#compiles += this.shared.claimCompiles());
        const compiled = workspace.precompile(request[2], request[3], request[4]);
        return void this.#answer(request[1], PRECOMPILE_BYTES, compiled.finally(claim));
      }
      case 'record':
        return void workspace.record(request[1], request[2]);
      case 'free':
        return void workspace.free(request[1]);
      case 'idle':
        return void workspace.idle(request[1]);
      case 'write':
        return void workspace.write(request[1], request[2], request[3]);
      case 'run':
        return void workspace.run([request[1], request[2], request[3], request[4]]);
      case 'replay':
        return void workspace.replay(request[1], request[2], request[3]);
      case 'read': {
        const read = workspace.prepareRead(request[2], request[3], request[4]);
        return void this.#answer(request[1], request[4], read());
      }
      case 'timed':
        return this.#answer(request[1], 0, workspace.prepareTimed([request[2], request[3], request[4], request[5]])());
      case 'sync':
        return this.#answer(request[1], 0, workspace.sync());
    }
  }

  async #answer(id: number, expectedBytes: number, result: Promise<Result> | Promise<void>): Promise<void> {
    const reserved = expectedBytes + REPLY_OVERHEAD_BYTES;
    this.#unsentBytes += reserved;
    try {
      this.#send(['done', id, (await result) ?? null, this.#compiles]);
    } catch (error) {
      this.shared.notice(error);
      this.#send(['failed', id, errorToWire(error)]);
    }
    this.#unsentBytes -= reserved;
  }

  #sendCredit(): void {
    // Where replies are already waiting, a heartbeat would only add to the pile.
    if (this.#consumed === 0 && this.socket.bufferedAmount > 0) return;
    this.#send(['credit', this.#consumed]);
    this.#uncredited -= this.#consumed;
    this.#consumed = 0;
  }

  #send(reply: Reply): void {
    if (!this.#open) return;
    const message = encodeItem(reply);
    const cost = message.length + REPLY_OVERHEAD_BYTES;
    this.#unsentBytes += cost;
    this.socket.send(message, () => {
      this.#unsentBytes -= cost;
      this.#wake?.();
    });
  }

  async #release(): Promise<void> {
    const { shared } = this;
    try {
      await shared.turn(this.#workspace, async () => {
        await shared.drain();
        this.#workspace.freeAll();
        if (!shared.lost) shared.device.trim();
      });
    } catch (error) {
      shared.notice(error);
      this.#endReason += `; freeing its memory failed: ${messageOf(error)}`;
    }
  }
}
