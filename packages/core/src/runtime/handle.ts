import type { Storage } from '../memory/storage.js';
import type { HostScalar } from '../steps/host-scalar.js';
import type { View } from '../steps/view.js';

/** @internal The `epoch` of a handle that owns nothing. */
export const NOT_OWNER = -1;

/** A buffer, without its methods. */
export abstract class Handle {
  /** @internal */
  declare readonly runtime: HandleOwner;
  /** @internal */
  declare readonly view: View;
  /** @internal */
  declare readonly storage: Storage;
  /** @internal The storage's epoch when this handle became one of its owners. */
  declare epoch: number;
  /** @internal What ended this handle, apart from its memory. */
  declare ended: string | null;
}

/** @internal */
export interface HandleOwner {
  readonly backend: { readonly info: { readonly name: string } };
  checkOpen(op: string): void;
}

/** A `Scalar`, without its methods. */
export class ScalarHandle {
  /** @internal */
  constructor(/** @internal */ readonly host: HostScalar) {}
}

/** @internal Marks an object that no buffers are looked for in. */
export const OPAQUE: unique symbol = Symbol('opaque');
