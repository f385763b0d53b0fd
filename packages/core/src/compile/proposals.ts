/**
 * The ways in which an operation can join a group:
 * 1. A map is computed where its result is loaded, through any view that composes with it.
 * 2. A reduction whose result a map reads once a position gives that map reduced axes: the map becomes its epilogue.
 * 3. A reduction whose result a map broadcasts along a row makes the map a chained kernel over those rows.
 * 4. A reduction joins a group that already reduces rows of the same length.
 * 5. Any operation runs beside the others in a group with its own domain.
 */
import { allAxes, contiguousStrides, pick, sizeOf } from '../ir/shape.js';
import { SMALL_KERNEL } from '../ops/rows.js';
import { composeMap, identityMap, stridesOver } from './access.js';
import type { Domain, Load, Proposal } from './group.js';
import { keptAxesOf, merged, type Fusable } from './fusable.js';

export function ownDomain({ kernel, keptAxes, alongMemory }: Fusable): Domain {
  return { shape: kernel.shape, reduced: allAxes(kernel.shape.length).slice(keptAxes), chained: false, alongMemory };
}

export function proposeAsItIs(operation: Fusable, domain: Domain, options: Partial<Proposal> = {}): Proposal {
  const { kernel } = operation;
  return {
    operation,
    kernel,
    map: identityMap(kernel.shape),
    domain,
    replaces: null,
    stores: true,
    redundancy: 0,
    headroom: 0,
    ...options,
  };
}

/** Whether a load reads each of `count` elements once as it moves along exactly `axes`. */
function coversOnce({ shape }: Domain, load: Load, axes: readonly number[], count: number): boolean {
  const moves = stridesOver(shape, load.strides).every((stride, axis) => (stride !== 0) === axes.includes(axis));
  return moves && sizeOf(pick(shape, axes)) === count;
}

function keptOf({ shape, reduced }: Domain): number[] {
  return allAxes(shape.length).filter((axis) => !reduced.includes(axis));
}

function proposeMap(operation: Fusable, load: Load, stores: boolean): Proposal | null {
  const kernel = merged(operation.kernel);
  let { domain } = load.group;
  const { shape, reduced } = domain;
  const size = sizeOf(kernel.shape);
  const map = composeMap(kernel.shape, load.offset, load.strides, shape);
  if (!map) return null;
  if (stores && !coversOnce(domain, load, keptOf(domain), size)) {
    if (reduced.length === 0 || !coversOnce(domain, load, allAxes(shape.length), size)) return null;
    domain = { ...domain, chained: true };
  }
  const broadcast = (load.inRow ? allAxes(shape.length) : keptOf(domain)).some((axis) => !load.strides[axis]);
  return {
    operation,
    kernel,
    map,
    domain,
    replaces: load,
    stores,
    redundancy: broadcast ? operation.cost : 0,
    headroom: 0,
  };
}

/** The group's domain with the reduction in it. */
function domainWithRows(operation: Fusable, load: Load, row: readonly number[]): Domain | null {
  const { domain } = load.group;
  const { shape, reduced } = domain;
  const { alongMemory } = operation;
  if (reduced.length > 0) {
    const agree = alongMemory === domain.alongMemory || sizeOf(shape) <= SMALL_KERNEL;
    return agree ? { ...domain, chained: domain.chained || load.inRow } : null;
  }
  const broadcast = allAxes(shape.length).filter((axis) => !load.strides[axis]);
  if (broadcast.length > 0) return { shape, reduced: broadcast, chained: true, alongMemory };
  return { shape: [...shape, ...row], reduced: row.map((_, axis) => shape.length + axis), chained: false, alongMemory };
}

function proposeReduction(operation: Fusable, load: Load, stores: boolean): Proposal | null {
  const kernel = merged(operation.kernel);
  // The unmerged row, so that operations whose axes do not merge can still be fused into it.
  const row = operation.kernel.shape.slice(operation.keptAxes);
  const rowLength = sizeOf(row);
  const domain = load.group.scatters ? null : domainWithRows(operation, load, row);
  if (!domain) return null;
  const rows = sizeOf(kernel.shape.slice(0, keptAxesOf(kernel)));
  const groupRow = pick(domain.shape, domain.reduced);
  if (sizeOf(groupRow) !== rowLength || !coversOnce(domain, load, keptOf(domain), rows)) return null;
  // The reduction's positions are read as one contiguous array of rows.
  const alongRow = contiguousStrides(groupRow);
  const strides = domain.shape.map(
    (_, axis) => alongRow[domain.reduced.indexOf(axis)] ?? load.strides[axis]! * rowLength,
  );
  const map = composeMap(kernel.shape, load.offset * rowLength, strides, domain.shape);
  return map && { operation, kernel, map, domain, replaces: load, stores, redundancy: 0, headroom: 0 };
}

/** A pure operation computed in the place of a load of its result, which it may store as well. */
export function proposeAtLoad(operation: Fusable, load: Load, stores: boolean): Proposal | null {
  const { dtype } = operation.kernel.operands[operation.target]!;
  if (load.gathered || load.dynamic || load.dtype !== dtype || (stores && load.group.scatters)) return null;
  return operation.kernel.kind === 'reduce'
    ? proposeReduction(operation, load, stores)
    : proposeMap(operation, load, stores);
}
