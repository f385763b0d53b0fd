/** Checks on the form of a call, so that no option or argument is passed over in silence. */
import { CustosError, showValue } from '../ir/errors.js';

// A key passes if any call of its family knows it, so that one object of options can serve several calls.
export const CREATION_OPTIONS: readonly string[] = ['dtype', 'memory', 'shape'];
export const REDUCTION_OPTIONS: readonly string[] = ['keepDims', 'ddof', 'dtype'];
/** The options of all the backends of custos. Another backend adds its own to these. */
export const OPEN_OPTIONS: readonly string[] = [
  ...['index', 'memoryLimit', 'realloc', 'cache'],
  ...['engine', 'threads', 'background', 'device', 'url', 'token', 'ca', 'timeoutMs', 'insecure'],
];

/** These are passed as callbacks, or called by JS itself. */
const UNLIMITED = ['constructor', 'toString', 'valueOf', 'dispose', 'keep', 'unkeep'];
const NONE = Object.freeze({});
/** No option is near a key that is longer. */
const LONGEST_KEY = 40;

/** Levenshtein's distance. */
function editsBetween(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + Number(a[i] !== b[j])));
    row = next;
  }
  return row[b.length]!;
}

/** A loop, which V8 inlines, as it does not `includes`. */
function isKnown(key: string, known: readonly string[]): boolean {
  for (let i = 0; i < known.length; i++) if (known[i] === key) return true;
  return false;
}

function refuseKey(op: string, key: string, known: readonly string[]): never {
  const edits = known.map((name) => editsBetween(key.slice(0, LONGEST_KEY).toLowerCase(), name.toLowerCase()));
  const fewest = Math.min(...edits);
  const guess =
    fewest <= key.length / 2 && key.length <= LONGEST_KEY ? ` Did you mean ${known[edits.indexOf(fewest)]}?` : '';
  const advice = key === 'axis' ? ' An axis is an argument, before the options.' : guess;
  throw new CustosError(`${op}: there is no option ${showValue(key)}.${advice} The options are ${known.join(', ')}`);
}

/**
 * Refuses a key that is not `known`, and a bare value in the place of the options, as in `sum(0, true)`. A backend's
 * `open` may leave `known` off.
 */
export function optionsOf<Options extends object>(
  op: string,
  options: Options | undefined,
  known: readonly string[] = OPEN_OPTIONS,
): Partial<Options> {
  if (options === undefined || options === null) return NONE;
  // Typed arrays, maps and promises have a tag, and their contents are no keys.
  if (typeof options !== 'object' || Array.isArray(options) || Symbol.toStringTag in options) {
    throw new CustosError(`${op}: the options are an object, as in { name: value }, not ${showValue(options)}`);
  }
  for (const key in options) if (!isKnown(key, known) && options[key] !== undefined) refuseKey(op, key, known);
  return options;
}

export function refuseExtraArguments(op: string, most: number): never {
  const count = most === 0 ? 'no arguments' : most === 1 ? 'one argument at most' : `${most} arguments at most`;
  throw new CustosError(`${op}: takes ${count}, and was given more`);
}

/** `extra` are the arguments after the first `most`. `undefined` counts as left off. */
export function checkNoMore(op: string, most: number, extra: readonly unknown[]): void {
  if (extra[0] !== undefined) refuseExtraArguments(op, most);
}

/** Makes a class's methods refuse more arguments than they declare, which is four at most. They must have no defaults. */
export function limitArguments(prototype: object, unlimited: readonly string[] = []): void {
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (typeof value !== 'function' || [...UNLIMITED, ...unlimited].includes(name)) continue;
    const method = value as (...args: unknown[]) => unknown;
    const most = method.length;
    const limited = function (this: unknown, a: unknown, b: unknown, c: unknown, d: unknown, e: unknown): unknown {
      // Rest parameters would make an array on every call.
      const extra = most === 0 ? a : most === 1 ? b : most === 2 ? c : most === 3 ? d : e;
      if (extra !== undefined) refuseExtraArguments(name, most);
      return method.call(this, a, b, c, d);
    };
    Object.defineProperty(prototype, name, { value: Object.defineProperty(limited, 'name', { value: name }) });
  }
}
