/** What arrays, textures, streams and events share: a native object that lives until disposal or collection. */
import { CustosError, StaleBufferError } from '@custos/core';
import type { Connection } from './connection.js';
import type { NativeDevice } from './native.js';

const collected = new FinalizationRegistry<() => void>((release) => release());

export class Resource {
  readonly #connection: Connection;
  readonly #what: string;
  readonly #handle: number;
  #release: (() => void) | undefined;

  /** `remove` must not hold the object that this resource belongs to, which would then never be collected. */
  constructor(
    connection: Connection,
    what: string,
    add: (native: NativeDevice) => number,
    remove: (native: NativeDevice, handle: number) => void,
  ) {
    this.#connection = connection;
    this.#what = what;
    this.#handle = connection.call(add);
    this.#release = releaser(connection, remove, this.#handle);
    collected.register(this, this.#release, this);
  }

  /** The handle, for use by `op` on the device behind `connection`. */
  handle(op: string, connection: Connection = this.#connection): number {
    if (!this.#release) throw new StaleBufferError(`${op}: the ${this.#what} was disposed of`);
    if (connection !== this.#connection) throw new CustosError(`${op}: the ${this.#what} belongs to another device`);
    return this.#handle;
  }

  dispose(): void {
    collected.unregister(this);
    this.#release?.();
    this.#release = undefined;
  }
}

function releaser(
  connection: Connection,
  remove: (native: NativeDevice, handle: number) => void,
  handle: number,
): () => void {
  return () => connection.release((native) => remove(native, handle));
}
