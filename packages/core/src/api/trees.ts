/** Buffers nested in arrays and objects. */
import { CustosError } from '../ir/errors.js';
import { DeviceBuffer } from './buffer.js';
import { Device } from './device.js';

const MAX_DEPTH = 256;

/** Finds buffers at any depth: in arrays, maps, sets and the own properties of any object. */
export function forEachBuffer(root: unknown, visit: (buffer: DeviceBuffer) => void): void {
  if (root instanceof DeviceBuffer) return visit(root);
  if (typeof root !== 'object' || root === null || root instanceof Promise) return;
  const found = new Set<object>([root]);
  for (const value of found) {
    if (value instanceof DeviceBuffer) visit(value);
    else if (!ArrayBuffer.isView(value) && !(value instanceof Device)) {
      const children = value instanceof Map ? [...value].flat() : value instanceof Set ? value : Object.values(value);
      for (const child of children) if (typeof child === 'object' && child !== null) found.add(child as object);
    }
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

/** A copy of nested arrays, maps and plain objects, with every other value passed through `change`. */
export function mapLeaves(op: string, value: unknown, change: (leaf: unknown) => unknown, depth: number = 0): unknown {
  checkDepth(op, depth);
  const child = (item: unknown): unknown => mapLeaves(op, item, change, depth + 1);
  if (Array.isArray(value)) return Array.from(value, child);
  if (value instanceof Map) return new Map([...value].map(([key, item]) => [key, child(item)]));
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, child(item)]));
  return change(value);
}
