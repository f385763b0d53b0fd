/** Lets transfers overlap other work: each starts once its input is there, and finishes when its memory is next needed. */
import { hasEffects, type CollectiveKernel } from '../ir/kernel.js';
import type { PlacedLaunch } from './sections.js';
import { writtenPlaces } from './simplify.js';

function writesInto(a: PlacedLaunch, b: PlacedLaunch): boolean {
  return writtenPlaces(a).some(({ block }) => b.places.some((place) => place.block.memory === block.memory));
}

function mayPass(a: PlacedLaunch, b: PlacedLaunch): boolean {
  return a.section.loops.at(-1) === b.section.loops.at(-1) && !writesInto(a, b) && !writesInto(b, a);
}

/** Moves a launch up as far as it can go. */
function hoist(list: PlacedLaunch[], launch: PlacedLaunch): void {
  const isOrdered = (other: PlacedLaunch): boolean => hasEffects(launch.kernel) && hasEffects(other.kernel);
  let place = list.indexOf(launch);
  for (; place > 0 && mayPass(launch, list[place - 1]!) && !isOrdered(list[place - 1]!); place--)
    list[place] = list[place - 1]!;
  list[place] = launch;
}

export function withEarlyCollectives(launches: readonly PlacedLaunch[]): readonly PlacedLaunch[] {
  const collectives = launches.filter(({ kernel }) => kernel.kind === 'collective');
  if (collectives.length === 0) return launches;
  const list = [...launches];
  for (const collective of collectives) {
    const packing = list.slice(0, list.indexOf(collective)).filter((launch) => writesInto(launch, collective));
    for (const launch of [...packing, collective]) hoist(list, launch);
  }
  for (const collective of collectives) {
    const start = list.indexOf(collective);
    let end = start + 1;
    while (end < list.length && mayPass(collective, list[end]!)) end++;
    if (end === start + 1) continue;
    const part = (phase: CollectiveKernel['phase']): PlacedLaunch => ({
      ...collective,
      kernel: { ...(collective.kernel as CollectiveKernel), phase },
    });
    list[start] = part('start');
    list.splice(end, 0, part('finish'));
  }
  return list;
}
