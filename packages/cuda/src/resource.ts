/** What arrays, streams and events share: a native object that lives until disposal or collection. */
import { CustosError, StaleBufferError } from '@custos/core';
import type { NativeObject } from '@custos/core/backend';
import type { Connection } from './connection.js';
import type { NativeDevice } from './native.js';

export type Remove = (native: NativeDevice, handle: number) => void;

export class Resource {
  readonly #connection: Connection;
  readonly #what: string;
  #object: NativeObject<number> | undefined;

  /** `remove` must not hold the object that this resource belongs to, which would then never be collected. */
  constructor(
    connection: Connection,
    what: string,
    add: (native: NativeDevice) => number,
    remove: Remove,
    bytes: number = 0,
  ) {
    this.#connection = connection;
    this.#what = what;
    this.#object = connection.objects.add(bytes, () => connection.call(add), releaser(connection, remove));
  }

  /** The handle, for use by `op` on the device behind `connection`. */
  handle(op: string, connection: Connection = this.#connection): number {
    if (!this.#object) throw new StaleBufferError(`${op}: the ${this.#what} was disposed of`);
    if (connection !== this.#connection) throw new CustosError(`${op}: the ${this.#what} belongs to another device`);
    return this.#object.handle;
  }

  dispose(): void {
    this.#object?.dispose();
    this.#object = undefined;
  }
}

function releaser(connection: Connection, remove: Remove): (handle: number) => void {
  return (handle) => connection.release((native) => remove(native, handle));
}
