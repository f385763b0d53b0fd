/** Finds what a module holds. */
import { CustosError, Device, DeviceBuffer, Quantized, type Rng } from '@custos/core';
import { isFloat } from './checks.js';
import { Blank, isRng } from './init.js';
import type { Module, Role, Weight } from './module.js';

/** Marks modules, since importing their class here would be a cycle. */
export const IS_MODULE: unique symbol = Symbol('Module');

/** Marks an optimiser, whose buffers are not those of a module that holds it. */
export const STANDS_APART: unique symbol = Symbol('apart');

/** A place in a module, or in one of its arrays, maps or records. */
export interface Slot<Value> {
  readonly key: string;
  readonly value: Value;
  readonly owner: Module;
  readonly role: Role;
  replace(value: Weight | Module): void;
}

export interface Contents {
  readonly weights: Slot<Weight>[];
  readonly generators: Slot<Rng>[];
  /** Each before those that it holds, without the root. */
  readonly modules: Slot<Module>[];
}

const MAX_DEPTH = 64;

function entriesOf(container: object): [unknown, unknown][] {
  if (container instanceof Map) return [...(container as Map<unknown, unknown>)];
  return ArrayBuffer.isView(container) || container instanceof Blank ? [] : Object.entries(container);
}

export function contentsOf(root: Module): Contents {
  const found: Contents = { weights: [], generators: [], modules: [] };
  const path: object[] = [];
  const visit = (container: object, prefix: string, owner: Module, inherited: Role | null): void => {
    // A reference back to a parent is not a part.
    if (path.includes(container)) return;
    if (path.push(container) > MAX_DEPTH) throw new CustosError(`a module's fields nest over ${MAX_DEPTH} deep`);
    for (const [field, value] of entriesOf(container)) {
      if (typeof value !== 'object' || value === null) continue;
      const key = prefix + String(field);
      const role = inherited ?? owner.roleOf(String(field));
      const replace = (next: unknown): void => {
        if (container instanceof Map) container.set(field, next);
        else (container as Record<string, unknown>)[field as string] = next;
      };
      if (value instanceof Quantized) found.weights.push({ key, value, owner, role, replace });
      else if (value instanceof DeviceBuffer) {
        const own = role === 'parameter' && !isFloat(value.dtype) ? 'statistic' : role;
        found.weights.push({ key, value: value as DeviceBuffer, owner, role: own, replace });
      } else if (isRng(value)) found.generators.push({ key, value, owner, role, replace });
      else if (IS_MODULE in value) {
        if (!path.includes(value)) found.modules.push({ key, value: value as Module, owner, role, replace });
        visit(value, `${key}.`, value as Module, null);
      } else if (!(value instanceof Device || STANDS_APART in value)) visit(value, `${key}.`, owner, role);
    }
    path.pop();
  };
  visit(root, '', root, null);
  return found;
}

/** The slots of each weight, in the order of their first keys. */
export function byWeight(slots: readonly Slot<Weight>[]): Map<Weight, Slot<Weight>[]> {
  const groups = new Map<Weight, Slot<Weight>[]>();
  for (const slot of slots) groups.set(slot.value, [...(groups.get(slot.value) ?? []), slot]);
  return groups;
}

export function storedWeights(root: Module): Map<Weight, Slot<Weight>[]> {
  return byWeight(contentsOf(root).weights.filter(({ role }) => role !== 'constant'));
}
