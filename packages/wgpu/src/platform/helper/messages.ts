/** What a worker thread and its helper process tell each other. The worker numbers the WebGPU objects. */

/** The object from which adapters are requested. */
export const ROOT = 0;

/**
 * A method call. `result` numbers the object that it returns, and the reply where it returns a promise. In `args`, an
 * object is a `bigint`, which WebGPU has no other use for.
 */
export type Call = readonly [target: number, method: string, args: readonly unknown[], result: number];

/** Not WebGPU's: the worker has dropped the object. */
export const FORGET = 'forget';
/** Not WebGPU's: it is answered when the device is lost. */
export const AWAIT_LOSS = 'awaitLoss';

export type Reply = { readonly to: number } & ({ readonly value: unknown } | { readonly error: string });

/** Of an adapter or a device. */
export interface Facts {
  readonly info: object;
  readonly limits: object;
  readonly features: ReadonlySet<string>;
}

/** Copies nested arrays and plain objects, with everything else put through `change`. */
export function copyWith(value: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => copyWith(item, change));
  if ((value as object | undefined)?.constructor !== Object) return change(value);
  return Object.fromEntries(Object.entries(value as object).map(([key, item]) => [key, copyWith(item, change)]));
}
