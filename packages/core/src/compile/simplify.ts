/** Removes dead and repeated work. */
import type { Block } from '../memory/block.js';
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

function withoutDead(launches: readonly Launch[], results: ReadonlySet<Block>): Launch[] {
  const needed = new Set(results);
  const live = launches.toReversed().filter((launch) => {
    const seen =
      launch.kernel.kind === 'raw' ||
      writtenPlaces(launch).some(({ block }) => !isTemporary(block) || needed.has(block));
    if (seen) for (const { block } of launch.places) needed.add(block);
    return seen;
  });
  return live.reverse();
}

/** Lets readers of a repeated result, or of a copy of a constant, read the original. */
function withoutRepeats(
  launches: readonly Launch[],
  results: ReadonlySet<Block>,
  constants: ReadonlyMap<Block, Block>,
): Launch[] {
  const writers = countWriters(launches);
  const ids = new Map<object, number>();
  const idOf = (thing: object): number => ids.get(thing) ?? ids.set(thing, ids.size).size - 1;
  const versions = new Map<Block, number>();
  const originals = new Map<Block, Block>();
  const computed = new Map<string, Block>();

  return launches.flatMap((traced) => {
    const { kernel, scalars } = traced;
    const places = traced.places.map(({ block, offset, dynamic }) => ({
      block: originals.get(block) ?? block,
      offset,
      dynamic,
    }));
    const launch = { name: traced.name, kernel, places, scalars };
    const written = writtenPlaces(launch);
    const target = written[0]?.block;
    if (target && written.length === 1 && kernel.kind !== 'raw' && isTemporary(target) && writers.get(target) === 1) {
      const where = places.map(({ block, offset, dynamic }) => {
        const what = block === target ? `new ${block.bytes}` : `${idOf(block)}.${versions.get(block.memory)}`;
        return `${what} ${offset} ${dynamic?.key}`;
      });
      const key = [idOf(kernel), ...where, ...scalars.map((scalar) => scalar.key)].join();
      const original = constants.get(target) ?? computed.get(key);
      if (original && !results.has(target) && target.kind === undefined) {
        originals.set(target, original);
        return [];
      }
      computed.set(key, target);
    }
    for (const { block } of written) versions.set(block.memory, (versions.get(block.memory) ?? 0) + 1);
    return [launch];
  });
}

export function simplify(
  launches: readonly Launch[],
  results: ReadonlySet<Block>,
  constants: ReadonlyMap<Block, Block>,
): Launch[] {
  return withoutRepeats(withoutDead(launches, results), results, constants);
}
