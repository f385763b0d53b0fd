/** Streams, whose work may overlap, and events, which mark and time it. */
import { CustosError } from '@custos/core';
import type { Connection } from './connection.js';
import { Resource, type Remove } from './resource.js';

const removeEvent: Remove = (native, handle) => native.removeEvent(handle);
const removeStream: Remove = (native, handle) => native.removeStream(handle);

/** The streams whose `run` is under way on each device, innermost last. */
const running = new WeakMap<Connection, number[]>();

/** A point in a stream's work. */
export class CUDAEvent implements Disposable {
  /** @internal */
  readonly resource: Resource;
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
    this.resource = new Resource(connection, 'event', (native) => native.addEvent(), removeEvent);
  }

  /** Whether the work before it has ended. */
  get done(): boolean {
    return this.#connection.call((native) => native.eventDone(this.resource.handle('done')));
  }

  /** Resolves when the work before it has ended. */
  sync(): Promise<void> {
    return this.#connection.wait((native) => native.awaitEvent(this.resource.handle('sync')));
  }

  /** Waits for both events, and gives the milliseconds from `start` to this one by the card's clock. */
  elapsedSince(start: CUDAEvent): Promise<number> {
    const handleOf = (event: CUDAEvent): number => eventHandle('elapsedSince', event, this.#connection);
    return this.#connection.wait((native) => native.elapsed(handleOf(start), handleOf(this)));
  }

  dispose(): void {
    this.resource.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

function eventHandle(op: string, event: CUDAEvent, connection: Connection): number {
  if (!(event instanceof CUDAEvent)) throw new CustosError(`${op}: needs an event from device.event()`);
  return event.resource.handle(op, connection);
}

/**
 * A queue beside the device's own. Work on different streams may overlap, but work on one buffer or its views always
 * runs in the order of the calls, so results are those of a single queue.
 */
export class CUDAStream implements Disposable {
  readonly #resource: Resource;
  readonly #connection: Connection;
  readonly #running: number[];

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
    this.#resource = new Resource(connection, 'stream', (native) => native.addStream(), removeStream);
    this.#running = running.get(connection) ?? [];
    running.set(connection, this.#running);
  }

  /** Calls `fn`, and puts all that it queues on this stream: copies, operations, compiled calls and events. */
  run<T>(fn: () => T): T {
    if (typeof fn !== 'function' || fn.constructor.name === 'AsyncFunction') {
      throw new CustosError('run: needs a function that is not async, since the stream is left when it returns');
    }
    const handle = this.#resource.handle('run');
    this.#running.push(handle);
    try {
      this.#connection.call((native) => native.switchStream(handle));
      return fn();
    } finally {
      this.#running.pop();
      this.#connection.release((native) => native.switchStream(this.#running.at(-1) ?? 0));
    }
  }

  /** Makes this stream's later work wait for the event. */
  wait(event: CUDAEvent): void {
    const handle = eventHandle('wait', event, this.#connection);
    this.run(() => this.#connection.call((native) => native.delayUntil(handle)));
  }

  /** Resolves when this stream's work so far has ended. `device.sync()` waits for every stream. */
  async sync(): Promise<void> {
    using end = this.run(() => new CUDAEvent(this.#connection));
    await end.sync();
  }

  /** Its queued work still runs. */
  dispose(): void {
    if (this.#running.length > 0) throw new CustosError("dispose: a stream cannot end inside a stream's run");
    this.#resource.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
