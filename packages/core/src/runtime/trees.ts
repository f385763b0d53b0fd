/** Buffers nested in arrays and objects. */
import { CustosError } from '../ir/errors.js';
import { Handle, OPAQUE, ScalarHandle } from './handle.js';

const MAX_DEPTH = 256;
/** A part that is shared counts each time it is reached. */
const MAX_VALUES = 1 << 20;

/** By tag, so that those of another realm count too. */
export function isMap(value: object): value is Map<unknown, unknown> {
  return (value as Partial<Map<unknown, unknown>>)[Symbol.toStringTag] === 'Map';
}

export function isSet(value: object): value is Set<unknown> {
  return (value as Partial<Set<unknown>>)[Symbol.toStringTag] === 'Set';
}

/** Whether buffers may be nested in it. */
export function isContainer(value: unknown): value is object {
  if (typeof value !== 'object' || value === null || isLeaf(value)) return false;
  return !ArrayBuffer.isView(value) && !(OPAQUE in value) && !(value instanceof ScalarHandle);
}

function isLeaf(value: object): value is Handle | ResultMark {
  return value instanceof Handle || value instanceof ResultMark;
}

function forEachLeaf(root: object, visit: (leaf: Handle | ResultMark) => void): void {
  const found = new Set<object>([root]);
  for (const value of found) {
    if (isLeaf(value)) visit(value);
    else if (isContainer(value)) {
      const children = isMap(value) ? [...value].flat() : isSet(value) ? value : Object.values(value);
      for (const child of children) if (typeof child === 'object' && child !== null) found.add(child as object);
    }
  }
}

/** Finds buffers at any depth: in arrays, maps, sets and the own properties of any object. */
export function forEachBuffer(root: unknown, visit: (buffer: Handle) => void): void {
  if (root instanceof Handle) visit(root);
  else if (typeof root === 'object' && root !== null && !(root instanceof Promise)) {
    forEachLeaf(root, (leaf) => leaf instanceof Handle && visit(leaf));
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function checkSize(op: string, depth: number, visited: number): void {
  if (visited > MAX_VALUES) throw new CustosError(`${op}: the arrays and objects hold over ${MAX_VALUES} values`);
  if (depth > MAX_DEPTH) throw new CustosError(`${op}: values nest over ${MAX_DEPTH} deep, or contain themselves`);
}

/** Stands for a buffer in the form of a trace's result. */
export class ResultMark {
  constructor(readonly place: number) {}
}

export function contentsOf(container: object): [key: unknown, value: unknown][] {
  if (isMap(container)) return [...container];
  return isSet(container) ? [...container].map((item, place) => [place, item]) : Object.entries(container);
}

/**
 * The children of a map, a plain object, or a class's instance that holds buffers. Any other value is a leaf, and
 * gives `null`.
 */
export function entriesOf(value: unknown): [unknown, unknown][] | null {
  if (typeof value !== 'object' || value === null || isLeaf(value)) return null;
  let holdsBuffers = isRecord(value) || isMap(value) || isSet(value);
  if (!holdsBuffers) forEachLeaf(value, () => (holdsBuffers = true));
  return holdsBuffers ? contentsOf(value) : null;
}

/** A copy of nested arrays and objects, with every leaf passed through `change`, beside the keys that lead to it. */
export function mapLeaves(
  op: string,
  root: unknown,
  change: (leaf: unknown, keys: readonly unknown[]) => unknown,
): unknown {
  if (root instanceof Handle) return change(root, []);
  let visited = 0;
  const keys: unknown[] = [];
  const child = (key: unknown, value: unknown): unknown => {
    keys.push(key);
    const changed = visit(value);
    keys.pop();
    return changed;
  };
  const visit = (value: unknown): unknown => {
    checkSize(op, keys.length, ++visited);
    if (Array.isArray(value)) {
      const items: unknown[] = [];
      for (let i = 0; i < value.length; i++) items.push(child(i, value[i]));
      return items;
    }
    const entries = value instanceof Handle ? null : entriesOf(value);
    if (!entries) return change(value, keys);
    for (const entry of entries) entry[1] = child(entry[0], entry[1]);
    if (isMap(value as object)) return new Map(entries);
    if (isSet(value as object)) return new Set(entries.map(([, item]) => item));
    const copy: unknown = Object.fromEntries(entries);
    const prototype = Object.getPrototypeOf(value) as object | null;
    return prototype === Object.prototype ? copy : Object.setPrototypeOf(copy, prototype);
  };
  return visit(root);
}

/** As `mapLeaves`, for the buffers alone. `place` counts them. */
export function withBuffers(op: string, root: unknown, change: (place: number, buffer: Handle) => unknown): unknown {
  let place = 0;
  return mapLeaves(op, root, (leaf) => (leaf instanceof Handle ? change(place++, leaf) : leaf));
}

/** In the order of `withBuffers`. */
export function buffersOf(op: string, root: unknown): Handle[] {
  const buffers: Handle[] = [];
  withBuffers(op, root, (_, buffer) => buffers.push(buffer));
  return buffers;
}

export function childAt(container: object, key: unknown): unknown {
  if (isMap(container)) return container.get(key);
  return ((isSet(container) ? [...container] : container) as Record<string, unknown>)[key as string];
}

/** The buffers of `other` at the places of those of `first`. With `whole`, the other leaves must be equal too. */
export function matchingBuffers(
  op: string,
  first: unknown,
  other: unknown,
  what: string,
  whole: boolean = false,
): Handle[] {
  const found: Handle[] = [];
  const compare = (from: unknown, to: unknown, lacks: string): unknown =>
    mapLeaves(op, from, (leaf, keys) => {
      const match = keys.reduce((part, key) => (isContainer(part) ? childAt(part, key) : undefined), to);
      const where = keys.length > 0 ? ` at ${keys.map(String).join('.')}` : '';
      if (leaf instanceof Handle) {
        if (!(match instanceof Handle))
          throw new CustosError(`${op}: ${what} ${lacks}${where}; the trees must have one form`);
        found.push(match);
      } else if (whole && !(match instanceof Handle) && !Object.is(leaf, match)) {
        throw new CustosError(
          `${op}: ${what} has another JS value${where}, which only a buffer could follow. Use device.from`,
        );
      }
    });
  compare(first, other, 'must have a buffer');
  const count = found.length;
  compare(other, first, 'must have no buffer');
  return found.slice(0, count);
}
