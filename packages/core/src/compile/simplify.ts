/** Removes dead and repeated work. */
import { hasEffects } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import { HOST_DATA } from './listing-sink.js';
import { loopsAround, type PlacedLaunch } from './sections.js';
import { isTemporary, type Launch, type Place } from './tracer.js';

export function writtenPlaces({ kernel, places }: Launch): Place[] {
  return places.filter((_, operand) => kernel.operands[operand]!.written);
}

export function countWriters(launches: readonly Launch[]): Map<Block, number> {
  const writers = new Map<Block, number>();
  for (const launch of launches) {
    for (const { block } of writtenPlaces(launch)) writers.set(block, (writers.get(block) ?? 0) + 1);
  }
  return writers;
}

export function withBlocks<L extends Launch>(launch: L, replacements: ReadonlyMap<Block, Block>): L {
  if (!launch.places.some(({ block }) => replacements.has(block))) return launch;
  const places = launch.places.map(({ block, offset, dynamic }) => ({
    block: replacements.get(block) ?? block,
    offset,
    dynamic,
  }));
  return { ...launch, places };
}

export function withoutDead(launches: readonly PlacedLaunch[], results: ReadonlySet<Block>): PlacedLaunch[] {
  const loops = loopsAround(launches);
  const neededUntil = new Map([...results].map((block) => [block, Infinity]));
  const live = launches.map(() => false);
  // A launch in a loop also needs what later ones wrote in the pass before, which only another sweep finds.
  for (let again = true; again;) {
    again = false;
    for (let index = launches.length - 1; index >= 0; index--) {
      const launch = launches[index]!;
      const isSeen = ({ block }: Place): boolean => !isTemporary(block) || neededUntil.get(block)! > index;
      if (live[index] || !(hasEffects(launch.kernel) || writtenPlaces(launch).some(isSeen))) continue;
      live[index] = true;
      const until = loops[index]![0]?.end ?? index;
      again ||= until > index;
      for (const { block } of launch.places) neededUntil.set(block, Math.max(until, neededUntil.get(block) ?? 0));
    }
  }
  return launches.filter((_, index) => live[index]);
}

/** Whether the launch that writes a block is all that its contents come from, and they may lie anywhere. */
function isReplaceable(block: Block, writers: ReadonlyMap<Block, number>): boolean {
  return isTemporary(block) && writers.get(block) === 1 && block.kind === undefined;
}

/** Lets the readers of uploaded data that is never written read it where it is kept. */
export function withoutUploads(launches: readonly PlacedLaunch[], results: ReadonlySet<Block>): PlacedLaunch[] {
  const writers = countWriters(launches);
  const originals = new Map<Block, Block>();
  return launches.flatMap((launch) => {
    const [source, target] = launch.places;
    if (launch.name !== HOST_DATA || !isReplaceable(target!.block, writers) || results.has(target!.block))
      return withBlocks(launch, originals);
    originals.set(target!.block, source!.block);
    return [];
  });
}

/** Lets the readers of repeated results read the first. For one section; the blocks in `kept` stay. */
export function withoutRepeats(launches: readonly Launch[], kept: ReadonlySet<Block>): Launch[] {
  const writers = countWriters(launches);
  const ids = new Map<object, number>();
  const idOf = (thing: object): number => ids.get(thing) ?? ids.set(thing, ids.size).size - 1;
  const versions = new Map<Block, number>();
  const originals = new Map<Block, Block>();
  const computed = new Map<string, readonly Block[]>();

  return launches.flatMap((listed) => {
    const launch = withBlocks(listed, originals);
    const { kernel, places, scalars } = launch;
    const targets = writtenPlaces(launch).map(({ block }) => block);
    if (!hasEffects(kernel) && targets.every((block) => isReplaceable(block, writers))) {
      const where = places.map(({ block, offset, dynamic }) => {
        const what = targets.includes(block) ? `new ${block.bytes}` : `${idOf(block)}.${versions.get(block.memory)}`;
        return `${what} ${offset} ${dynamic?.key}`;
      });
      const key = [idOf(kernel), ...where, ...scalars.map((scalar) => scalar.key)].join();
      const first = computed.get(key);
      if (first && !targets.some((block) => kept.has(block))) {
        targets.forEach((block, place) => originals.set(block, first[place]!));
        return [];
      }
      computed.set(key, targets);
    }
    for (const { memory } of targets) versions.set(memory, (versions.get(memory) ?? 0) + 1);
    return [launch];
  });
}
