/** Tests that hold for values of another realm, as under Jest or in an iframe, where `instanceof` does not. */

/** As in `'Map'`, `'Set'`, `'Promise'`, `'Error'` or `'ArrayBuffer'`. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === 'object' && value !== null && 'then' in value && typeof value.then === 'function';
}
