/** A program is a flat list of launches, in sections. A loop is a run of sections, which is replayed several times. */
import { outputsOf } from '../ir/footprint.js';
import type { Block } from '../memory/block.js';
import { isTemporary, type Launch } from './tracer.js';

export interface TracedLoop {
  readonly count: number;
}

/** Steps that may be merged and fused with each other. One begins at each edge of a loop, and with each recomputation. */
export interface Section {
  /** Its first step, as they were listed. */
  readonly start: number;
  /** Those around it, from the outermost. */
  readonly loops: readonly TracedLoop[];
}

export interface PlacedLaunch extends Launch {
  readonly section: Section;
}

/** The launches from `start` up to `end`. */
export interface Range {
  readonly start: number;
  end: number;
}

/** Launches that run one after the other, or with a `body`, a loop. */
export interface Part extends Range {
  readonly count: number;
  readonly body: readonly Part[] | null;
}

export function inSection({ name, kernel, places, scalars }: Launch, section: Section): PlacedLaunch {
  return { name, kernel, places, scalars, section };
}

/** The longest runs of items with one key, numbered from `first`. */
export function runsOf<Key>(keys: readonly Key[], first: number = 0): (Range & { readonly key: Key })[] {
  const runs: (Range & { key: Key })[] = [];
  keys.forEach((key, place) => {
    if (place > 0 && key === keys[place - 1]) runs.at(-1)!.end++;
    else runs.push({ key, start: first + place, end: first + place + 1 });
  });
  return runs;
}

export function nestedParts(launches: readonly PlacedLaunch[]): Part[] {
  const within = (range: Range, depth: number): Part[] => {
    const loops = launches.slice(range.start, range.end).map(({ section }) => section.loops[depth]);
    return runsOf(loops, range.start).map(({ key: loop, start, end }) => ({
      start,
      end,
      count: loop?.count ?? 1,
      body: loop ? within({ start, end }, depth + 1) : null,
    }));
  };
  return within({ start: 0, end: launches.length }, 0);
}

/** For each launch, the loops around it, from the outermost. */
export function loopsAround(launches: readonly PlacedLaunch[]): Range[][] {
  const ranges = new Map<TracedLoop, Range>();
  return launches.map(({ section }, index) =>
    section.loops.map((loop) => {
      const range = ranges.get(loop) ?? ranges.set(loop, { start: index, end: index }).get(loop)!;
      range.end++;
      return range;
    }),
  );
}

/** The first and last launch that need a temporary's memory. A half stands for the edge of a loop that it lives through. */
export interface Life {
  readonly first: number;
  last: number;
}

/** Whether nothing that the block held before the launch matters. */
function overwrites({ kernel, places }: Launch, block: Block): boolean {
  const uses = places.filter((place) => place.block === block);
  const output = outputsOf(kernel).find(({ operand }) => places[operand]!.block === block);
  return uses.length === 1 && output !== undefined && output.overwrittenBytes >= block.bytes;
}

export function livesOf(launches: readonly PlacedLaunch[]): Map<Block, Life> {
  const lives = new Map<Block, Life>();
  loopsAround(launches).forEach((loops, index) => {
    for (const { block } of launches[index]!.places) {
      if (!isTemporary(block)) continue;
      // What is written piece by piece may carry values from pass to pass.
      const life = lives.get(block) ?? {
        first: loops[0] && !overwrites(launches[index]!, block) ? loops[0].start - 0.5 : index,
        last: index,
      };
      const entered = loops.find(({ start }) => life.first < start);
      life.last = entered ? entered.end - 0.5 : index;
      lives.set(block, life);
    }
  });
  return lives;
}
