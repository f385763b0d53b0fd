/** Buffers nested in arrays and objects. */
import { CustosError } from '../ir/errors.js';
import { DeviceBuffer } from './buffer.js';
import { Device } from './device.js';
import { Scalar } from './scalar.js';

const MAX_DEPTH = 256;

function isLeaf(value: object): value is DeviceBuffer | ResultMark {
  return value instanceof DeviceBuffer || value instanceof ResultMark;
}

function forEachLeaf(root: object, visit: (leaf: DeviceBuffer | ResultMark) => void): void {
  const found = new Set<object>([root]);
  for (const value of found) {
    if (isLeaf(value)) visit(value);
    else if (!ArrayBuffer.isView(value) && !(value instanceof Device) && !(value instanceof Scalar)) {
      const children = value instanceof Map ? [...value].flat() : value instanceof Set ? value : Object.values(value);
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

export function checkDepth(op: string, depth: number): void {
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
  if (value instanceof Map) return [...value];
  if (value instanceof Set) return [...value].map((item, place) => [place, item]);
  let holdsBuffers = isRecord(value);
  if (!holdsBuffers) forEachLeaf(value, () => (holdsBuffers = true));
  return holdsBuffers ? Object.entries(value) : null;
}

/** A copy of nested arrays and objects, with every leaf passed through `change`. */
export function mapLeaves(op: string, value: unknown, change: (leaf: unknown) => unknown, depth: number = 0): unknown {
  checkDepth(op, depth);
  if (Array.isArray(value)) return Array.from(value, (item) => mapLeaves(op, item, change, depth + 1));
  const entries = entriesOf(value);
  if (!entries) return change(value);
  for (const entry of entries) entry[1] = mapLeaves(op, entry[1], change, depth + 1);
  if (value instanceof Map) return new Map(entries);
  if (value instanceof Set) return new Set(entries.map(([, item]) => item));
  const copy: unknown = Object.fromEntries(entries);
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === Object.prototype ? copy : Object.setPrototypeOf(copy, prototype);
}
