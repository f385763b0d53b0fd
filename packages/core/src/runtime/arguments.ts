/** Looks over a compiled function's arguments, for its errors and its warning. Only a new trace pays for it. */
import { showShape } from '../ir/shape.js';
import { contentsOf, isContainer, isMap, isSet } from './trees.js';
import { Handle, ScalarHandle } from './handle.js';

type Entry = readonly [key: unknown, value: unknown];

/** Each container within the arguments, once, with its path and its entries. */
function containersOf(args: readonly unknown[]): Map<object, { path: string; entries: Entry[] }> {
  const found = new Map<object, { path: string; entries: Entry[] }>([[args, { path: '', entries: contentsOf(args) }]]);
  for (const { path, entries } of found.values()) {
    for (const [key, value] of entries) {
      if (isContainer(value) && !found.has(value))
        found.set(value, { path: pathTo(path, key), entries: contentsOf(value) });
    }
  }
  return found;
}

function pathTo(path: string, key: unknown): string {
  const name = typeof key === 'object' ? '[object]' : String(key).slice(0, 40);
  return path === '' ? `argument ${name}` : `${path.slice(0, 200)}.${name}`;
}

/** What the arguments' containers held at one moment. */
export class Snapshot {
  readonly #containers: ReturnType<typeof containersOf>;
  /** Entries do not show an array's holes. */
  readonly #lengths = new Map<unknown[], number>();

  constructor(args: readonly unknown[]) {
    this.#containers = containersOf(args);
    for (const each of this.#containers.keys()) if (Array.isArray(each)) this.#lengths.set(each, each.length);
  }

  /** The path of an entry that has changed since. */
  firstChange(): string | undefined {
    for (const [container, { path, entries }] of this.#containers) {
      const changed = changedEntry(entries, contentsOf(container));
      if (changed) return pathTo(path, changed[0]);
    }
    return undefined;
  }

  restore(): void {
    for (const [container, { entries }] of this.#containers) {
      const now = contentsOf(container);
      if (!changedEntry(entries, now)) continue;
      if (isMap(container) || isSet(container)) container.clear();
      else {
        const keys = new Set(entries.map(([key]) => key));
        for (const [key] of now) if (!keys.has(key)) Reflect.deleteProperty(container, key as string);
        if (Array.isArray(container)) container.length = this.#lengths.get(container)!;
      }
      for (const [key, value] of entries) {
        if (isMap(container)) container.set(key, value);
        else if (isSet(container)) container.add(value);
        else Reflect.set(container, key as string, value);
      }
    }
  }
}

function changedEntry(before: readonly Entry[], after: readonly Entry[]): Entry | undefined {
  const differs = ([key, value]: Entry, place: number): boolean =>
    !Object.is(key, after[place]?.[0]) || !Object.is(value, after[place]?.[1]);
  return before.find(differs) ?? after[before.length];
}

/** By path, what could make two calls differ. Numbers are left out, since they seldom do. */
export type Description = ReadonlyMap<string, string>;

const MOST_DESCRIBED = 1024;

function show(value: unknown): string {
  if (value instanceof Handle) {
    const { dtype, shape, strides, contiguous } = value.view.form;
    return `${dtype} ${showShape(shape)}${contiguous ? '' : ` with strides ${showShape(strides)}`}`;
  }
  if (typeof value === 'number' || value instanceof ScalarHandle) return 'a number';
  if (typeof value === 'string') return `'${value.slice(0, 40)}'`;
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  return 'length' in value ? `an array of ${String(value.length)}` : 'an object';
}

export function describeArguments(args: readonly unknown[]): Description {
  const shown = new Map<string, string>();
  for (const { path, entries } of containersOf(args).values()) {
    for (const [key, value] of entries.slice(0, MOST_DESCRIBED - shown.size)) shown.set(pathTo(path, key), show(value));
  }
  return shown;
}

export function changedArgument(before: Description, after: Description): string | undefined {
  const path = [...after.keys(), ...before.keys()].find((each) => before.get(each) !== after.get(each));
  return path && `${path}, which was ${before.get(path) ?? 'absent'} and is now ${after.get(path) ?? 'absent'}`;
}
