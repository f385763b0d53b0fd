import type { DeviceBuffer } from '@custos/core';

export class Mismatch extends Error {
  override name = 'Mismatch';
}

export function show(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(show).join(', ')}]`;
  return ArrayBuffer.isView(value) ? show(Array.from(value as Uint8Array)) : String(value);
}

export function check(condition: boolean, claim: string): asserts condition {
  if (!condition) throw new Mismatch(`expected that ${claim}`);
}

/** Compares by printed form, so NaN equals NaN, -0 equals 0, and a bigint equals its number. */
export function same(actual: unknown, expected: unknown, what: string): void {
  if (show(actual) !== show(expected)) throw new Mismatch(`${what}: got ${show(actual)}, expected ${show(expected)}`);
}

export async function holds(
  buffer: DeviceBuffer,
  expected: ArrayLike<number | bigint>,
  what = 'the values',
): Promise<void> {
  same(await buffer.read(), expected, what);
}

/** `action` throws or rejects with an error of that class, whose message matches. */
export async function refuses(
  kind: new (...args: never[]) => Error,
  action: () => unknown,
  message = /./,
): Promise<void> {
  try {
    await action();
  } catch (error) {
    if (error instanceof kind && message.test(error.message)) return;
    throw new Mismatch(`${String(action)}: expected a ${kind.name} matching ${message}, got ${String(error)}`);
  }
  throw new Mismatch(`${String(action)}: expected a ${kind.name}, and nothing was thrown`);
}
