/** The little that core takes from the JS host. Node, browsers and workers all have it, or may lack it harmlessly. */
import { messageOf, OutOfMemoryError } from '../ir/errors.js';

interface Globals {
  readonly process?: { readonly env?: Readonly<Record<string, string | undefined>> };
  readonly performance: { now(): number };
  queueMicrotask(run: () => void): void;
  setTimeout(run: () => void): unknown;
  structuredClone<T>(value: T, options: { transfer: readonly T[] }): T;
}

const globals = globalThis as unknown as Globals;

/** What `ask` gives, or `undefined` where the runtime's permissions, Deno's or Node's, forbid asking. */
export function ifPermitted<T>(ask: () => T): T | undefined {
  try {
    return ask();
  } catch (error) {
    const { name, code } = error as Error & { code?: unknown };
    if (name === 'NotCapable' || code === 'ERR_ACCESS_DENIED') return undefined;
    throw error;
  }
}

/** An environment variable, trimmed; `undefined` when it is unset, blank or forbidden, and in a browser. */
export function environment(name: string): string | undefined {
  return ifPermitted(() => globals.process?.env?.[name])?.trim() || undefined;
}

/** `Backend.timed` for a backend whose commands end before `submit` returns. */
export async function timeOnHost(run: () => void): Promise<number> {
  const start = globals.performance.now();
  run();
  return globals.performance.now() - start;
}

/** A new buffer for `op`, or an `OutOfMemoryError`. */
export function hostBuffer(op: string, bytes: number): ArrayBuffer {
  try {
    return new ArrayBuffer(bytes);
  } catch (error) {
    throw new OutOfMemoryError(`${op}: the host has no room for ${bytes} bytes: ${messageOf(error)}`);
  }
}

/** The same memory in a new buffer, with the old one detached; `undefined` where the host will not give it up. */
export function detach(buffer: ArrayBuffer): ArrayBuffer | undefined {
  try {
    const moved = globals.structuredClone(buffer, { transfer: [buffer] });
    // Node 20 copies a buffer that it cannot transfer.
    return buffer.byteLength === 0 && moved.byteLength > 0 ? moved : undefined;
  } catch {
    return undefined;
  }
}

/** Gives a function that has `run` called when the running JS yields: once, however often it is asked until then. */
export function whenYielding(run: () => void): () => void {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    globals.queueMicrotask(() => {
      isDue = false;
      run();
    });
  };
}

/** @internal Runs `run` in a later turn of the event loop, after those that were asked for before. */
export function afterThisTurn(run: () => void): void {
  globals.setTimeout(run);
}
