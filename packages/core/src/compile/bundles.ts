/**
 * Gathers kernels that the backend can run in one launch. Each is offered to the last few dispatches, and moves up to one
 * only past kernels that leave its memory alone. So the pass is linear, and no result is made much earlier than it was.
 */
import type { Backend } from '../backend/contract.js';
import type { Bundle } from '../ir/bundle.js';
import { hasEffects, type Kernel } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { PlacedLaunch, Range } from './sections.js';
import type { Place } from './tracer.js';

/** How many dispatches a kernel may move up. */
const REACH = 4;

/** The launches that one command runs. */
export interface Dispatch extends Range {
  readonly kernel: Kernel | Bundle;
}

/** A launch, and its kernel as a backend gets it. */
export interface Described {
  readonly launch: PlacedLaunch;
  readonly kernel: Kernel;
}

const samePlace = (a: Place, b: Place): boolean =>
  a.block === b.block && a.offset === b.offset && a.dynamic?.key === b.dynamic?.key;

function bundleOf(members: readonly Described[]): Bundle {
  const operands = members.flatMap(({ kernel }) => kernel.operands);
  // Fault words have no place.
  const all = members.flatMap(({ launch, kernel }) => kernel.operands.map((_, operand) => launch.places[operand]));
  const firsts = (alike: (a: number, b: number) => boolean): number[] =>
    all.map((place, own) => (place ? all.findIndex((other, first) => other && alike(first, own)) : own));
  return {
    kind: 'bundle',
    parts: members.map(({ kernel }) => kernel),
    operands,
    buffers: firsts((a, b) => all[a]!.block === all[b]!.block),
    places: firsts((a, b) => samePlace(all[a]!, all[b]!) && operands[a]!.dtype === operands[b]!.dtype),
    memories: firsts((a, b) => all[a]!.block.memory === all[b]!.block.memory),
  };
}

function gathered(all: readonly Described[], backend: Backend): Described[][] {
  const groups: Described[][] = [];
  // By memory, the last group that writes it, and the last that touches it.
  const [written, touched] = [new Map<Block, number>(), new Map<Block, number>()];
  let fence = 0;
  for (const described of all) {
    const { places, section, kernel } = described.launch;
    if (hasEffects(kernel) || section !== groups.at(-1)?.[0]!.launch.section) fence = groups.length;
    const isWritten = (operand: number): boolean => kernel.operands[operand]!.written;
    const conflicts = places.map(
      ({ block }, operand) => (isWritten(operand) ? touched : written).get(block.memory) ?? 0,
    );
    let index = Math.max(fence, groups.length - REACH, ...conflicts);
    while (index < groups.length && !backend.bundles!(bundleOf([...groups[index]!, described]))) index++;
    (groups[index] ??= []).push(described);
    places.forEach(({ block: { memory } }, operand) => {
      touched.set(memory, Math.max(index, touched.get(memory) ?? 0));
      if (isWritten(operand)) written.set(memory, index);
    });
  }
  return groups;
}

/** The launches in their new order, and the commands that run them. */
export function inDispatches(
  all: readonly Described[],
  backend: Backend,
): { launches: PlacedLaunch[]; dispatches: Dispatch[] } {
  const launches: PlacedLaunch[] = [];
  const dispatches = (backend.bundles ? gathered(all, backend) : all.map((alone) => [alone])).map((members) => ({
    start: launches.length,
    end: launches.push(...members.map(({ launch }) => launch)),
    kernel: members.length > 1 ? bundleOf(members) : members[0]!.kernel,
  }));
  return { launches, dispatches };
}
