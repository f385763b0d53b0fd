/** Tests of a value's kind that also hold for values from another realm, where `instanceof` fails. */

/** Such as `'Blob'`. It is `'Object'` for plain objects and for instances of users' classes. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

export function isPath(value: unknown): value is string | URL {
  return typeof value === 'string' || tagOf(value) === 'URL';
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
