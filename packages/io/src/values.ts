/** Tests of a value's kind that also hold for values from another realm, where `instanceof` fails. */
import { tagOf } from '@custos/core/backend';

export function isPath(value: unknown): value is string | URL {
  return typeof value === 'string' || tagOf(value) === 'URL';
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
