/** Buffers nested in arrays and objects. */
import { CustosError } from '../ir/errors.js';
import { DeviceBuffer } from './buffer.js';
import { Device } from './device.js';
import { Scalar } from './scalar.js';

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
  return !ArrayBuffer.isView(value) && !(value instanceof Device) && !(value instanceof Scalar);
}

function isLeaf(value: object): value is DeviceBuffer | ResultMark {
  return value instanceof DeviceBuffer || value instanceof ResultMark;
}

function forEachLeaf(root: object, visit: (leaf: DeviceBuffer | ResultMark) => void): void {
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
export function forEachBuffer(root: unknown, visit: (buffer: DeviceBuffer) => void): void {
  if (root instanceof DeviceBuffer) visit(root);
  else if (typeof root === 'object' && root !== null && !(root instanceof Promise)) {
    forEachLeaf(root, (leaf) => leaf instanceof DeviceBuffer && visit(leaf));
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

/**
 * The children of a map, a plain object, or a class's instance that holds buffers. Any other value is a leaf, and
 * gives `null`.
 */
export function entriesOf(value: unknown): [unknown, unknown][] | null {
  if (typeof value !== 'object' || value === null || isLeaf(value)) return null;
  if (isMap(value)) return [...value];
  if (isSet(value)) return [...value].map((item, place) => [place, item]);
  let holdsBuffers = isRecord(value);
  if (!holdsBuffers) forEachLeaf(value, () => (holdsBuffers = true));
  return holdsBuffers ? Object.entries(value) : null;
}

/** A copy of nested arrays and objects, with every leaf passed through `change`. */
export function mapLeaves(op: string, root: unknown, change: (leaf: unknown) => unknown): unknown {
  let visited = 0;
  const visit = (value: unknown, depth: number): unknown => {
    checkSize(op, depth, ++visited);
    if (Array.isArray(value)) {
      const items: unknown[] = [];
      for (let i = 0; i < value.length; i++) items.push(visit(value[i], depth + 1));
      return items;
    }
    const entries = entriesOf(value);
    if (!entries) return change(value);
    for (const entry of entries) entry[1] = visit(entry[1], depth + 1);
    if (isMap(value as object)) return new Map(entries);
    if (isSet(value as object)) return new Set(entries.map(([, item]) => item));
    const copy: unknown = Object.fromEntries(entries);
    const prototype = Object.getPrototypeOf(value) as object | null;
    return prototype === Object.prototype ? copy : Object.setPrototypeOf(copy, prototype);
  };
  return visit(root, 0);
}
