/** Names the buffers of nested objects, arrays and maps by their paths, as in `layers.0.weight`. */
import { DeviceBuffer, FormatError } from '@custos/core';
import { tagOf } from '@custos/core/backend';
import { quote } from './messages.js';
import { isPlainObject } from './values.js';

const MAX_DEPTH = 64;
/** A few containers that share their children can stand for any number. */
const MAX_REPEATS = 2 ** 19;

/** `undefined` for what is no container. An instance that shows no fields may hide them, and would be saved as nothing. */
function entriesOf(value: unknown): [unknown, unknown][] | undefined {
  const tag = tagOf(value);
  if (tag === 'Map') return [...(value as Map<unknown, unknown>)];
  if (value instanceof DeviceBuffer || (tag !== 'Object' && tag !== 'Array' && !isPlainObject(value))) return undefined;
  const entries = Object.entries(value as object);
  return entries.length > 0 || tag === 'Array' || isPlainObject(value) ? entries : undefined;
}

export function flatten(root: unknown): Map<string, DeviceBuffer> {
  const buffers = new Map<string, DeviceBuffer>();
  const seen = new Set<unknown>();
  let repeats = 0;
  const visit = (entries: readonly [unknown, unknown][], prefix: string, depth: number): void => {
    if (depth > MAX_DEPTH) throw new FormatError(`the data nests past the limit of ${MAX_DEPTH}, or contains itself`);
    for (const [key, value] of entries) {
      if (typeof key !== 'string' && typeof key !== 'number') {
        throw new FormatError(`a Map's keys must be strings or numbers, and one under ${quote(prefix)} is not`);
      }
      const name = `${prefix}${key}`;
      const children = entriesOf(value);
      if (children) {
        if (seen.has(value) && (repeats += children.length) > MAX_REPEATS) {
          throw new FormatError(`the data's shared containers repeat more entries than the limit of ${MAX_REPEATS}`);
        }
        seen.add(value);
        visit(children, `${name}.`, depth + 1);
      } else if (!(value instanceof DeviceBuffer)) throw new FormatError(`${quote(name)} is not a buffer`);
      else if (buffers.has(name)) throw new FormatError(`two buffers would both be named ${quote(name)}`);
      else buffers.set(name, value);
    }
  };
  const entries = entriesOf(root);
  if (!entries) throw new FormatError('this format holds named arrays: pass an object of buffers, such as { weights }');
  visit(entries, '', 1);
  return buffers;
}
