/** Errors for code that takes a buffer for a JS number or array, which JS would run to a wrong result. */
import { CustosError } from '../ir/errors.js';

export function refuseAsNumber(): never {
  throw new CustosError(
    'a buffer is no JS number, and operators do not work on it. Use its methods, as in x.add(1) and x.eq(1), or ' +
      'await x.item() for its value. For text, use `${x}`',
  );
}

function refuseAsArray(what: string): never {
  throw new CustosError(`a buffer is no JS array: ${what}. For its values, await x.read(), x.toArray() or x.item()`);
}

const refuseIterating = (): never => refuseAsArray('it cannot be iterated');
const refuseJson = (): never => refuseAsArray('it has no JSON form');

function isIndex(key: string | symbol): boolean {
  return typeof key === 'string' && /^-?\d/.test(key);
}

const MISUSE: object = new Proxy(
  {},
  {
    get(target, key, buffer): unknown {
      if (key === Symbol.iterator) return refuseIterating;
      if (key === 'toJSON') return refuseJson;
      if (key === 'length') refuseAsArray('it has size and shape, and no length');
      if (isIndex(key)) refuseAsArray('x.slice(i) takes the place of x[i]');
      return Reflect.get(target, key, buffer);
    },
    set(target, key, value, buffer): boolean {
      if (isIndex(key)) refuseAsArray('x.slice(i).fill(value) takes the place of x[i] = value');
      return Reflect.set(target, key, value, buffer);
    },
  },
);

/**
 * Ends the prototype chain in a proxy, which only a key that buffers lack can reach. A failing `instanceof` walks
 * through it slowly, so a hot path tests for `DeviceBuffer` first.
 */
export function refuseArrayUse(prototype: object, fields: readonly string[]): void {
  // Without these, the constructor's first write to each field would go all the way up the chain.
  for (const field of fields) Object.defineProperty(prototype, field, { value: undefined, writable: true });
  Object.setPrototypeOf(prototype, MISUSE);
}
