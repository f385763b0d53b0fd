import type { Storage } from '../memory/storage.js';
import type { HostScalar } from '../steps/host-scalar.js';
import type { View } from '../steps/view.js';

/** @internal The `epoch` of a handle that owns nothing. */
export const NOT_OWNER = -1;

/** A buffer, without its methods. */
export class Handle {
  /** @internal What ended this handle, apart from its memory. */
  ended: string | null = null;

  /** @internal */
  constructor(
    /** @internal */ readonly runtime: HandleOwner,
    /** @internal */ readonly view: View,
    /** @internal */ readonly storage: Storage,
    /** @internal The storage's epoch when this handle became one of its owners. */ public epoch: number,
  ) {}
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
