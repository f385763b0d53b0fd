/**
 * The ways in which a step can join a group:
 * 1. A map is computed where its result is loaded, through any view that composes with it.
 * 2. A reduction whose result a map reads once a position gives that map reduced axes: the map becomes its epilogue.
 * 3. A reduction whose result a map broadcasts along a row makes the map a chained kernel over those rows.
 * 4. A reduction joins a group that already reduces rows of the same length.
 * 5. Any step runs beside the others in a group with its own domain.
 */
import { allAxes, contiguousStrides, pick, sizeOf } from '../ir/shape.js';
import { SMALL_KERNEL } from '../ops/rows.js';
import { composeMap, identityMap, stridesOver } from './access.js';
import type { Domain, Load, Proposal } from './group.js';
import { keptAxesOf, merged, type Fusable } from './fusable.js';
import { evaluationsOf, LONE_VALUE } from './price.js';

export function ownDomain({ kernel, target, keptAxes, alongMemory }: Fusable): Domain {
  const axes = allAxes(kernel.shape.length);
  const order = axes.toReversed();
  const { strides } = kernel.operands[target]!;
  if (kernel.kind === 'map') order.sort((a, b) => Math.abs(strides[a]!) - Math.abs(strides[b]!));
  return { shape: kernel.shape, reduced: axes.slice(keptAxes), order, chained: false, alongMemory };
}

export function proposeAsItIs(fusable: Fusable, domain: Domain, options: Partial<Proposal> = {}): Proposal {
  const { kernel } = fusable;
  return {
    fusable,
    kernel,
    map: identityMap(kernel.shape),
    domain,
    replaces: null,
    stores: true,
    evaluations: sizeOf(kernel.shape),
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

function proposeMap(fusable: Fusable, load: Load, stores: boolean): Proposal | null {
  const kernel = merged(fusable.kernel);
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
  const redundancy = broadcast ? fusable.cost : 0;
  let evaluations = evaluationsOf(domain, load.strides);
  // Taking in the reduction will save a pass over the rows, which pays for values that are computed alone.
  if (broadcast && !fusable.followsReduction) evaluations = Math.min(evaluations * LONE_VALUE, sizeOf(shape));
  return { fusable, kernel, map, domain, replaces: load, stores, evaluations, redundancy, headroom: 0 };
}

/** The group's domain with the reduction in it. */
function domainWithRows(fusable: Fusable, load: Load, row: readonly number[]): Domain | null {
  const { domain } = load.group;
  const { shape, reduced } = domain;
  const { alongMemory } = fusable;
  if (reduced.length > 0) {
    const agree = alongMemory === domain.alongMemory || sizeOf(shape) <= SMALL_KERNEL;
    return agree ? { ...domain, chained: domain.chained || load.inRow } : null;
  }
  const broadcast = allAxes(shape.length).filter((axis) => !load.strides[axis]);
  if (broadcast.length > 0) return { ...domain, reduced: broadcast, chained: true, alongMemory };
  return { ...domain, shape: [...shape, ...row], reduced: row.map((_, axis) => shape.length + axis), alongMemory };
}

function proposeReduction(fusable: Fusable, load: Load, stores: boolean): Proposal | null {
  const kernel = merged(fusable.kernel);
  // The unmerged row, so that steps whose axes do not merge can still be fused into it.
  const row = fusable.kernel.shape.slice(fusable.keptAxes);
  const rowLength = sizeOf(row);
  const domain = load.group.scatters ? null : domainWithRows(fusable, load, row);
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
  return map && proposeAsItIs(fusable, domain, { kernel, map, replaces: load, stores });
}

/** A pure step computed in the place of a load of its result, which it may store as well. */
export function proposeAtLoad(fusable: Fusable, load: Load, stores: boolean): Proposal | null {
  const { dtype } = fusable.kernel.operands[fusable.target]!;
  if (load.gathered || load.dynamic || load.dtype !== dtype || (stores && load.group.scatters)) return null;
  return fusable.kernel.kind === 'reduce' ? proposeReduction(fusable, load, stores) : proposeMap(fusable, load, stores);
}
