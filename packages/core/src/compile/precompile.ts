import type { Program } from '../backend/contract.js';
import type { Launcher } from '../steps/launcher.js';
import { alignedKernels, programKey, type FusedProgram } from './executable.js';
import { planMemory } from './memory-plan.js';

/** For each operand of each launch, the first operand that has its memory. Working memory has no bearing on that. */
function launchAliases({ launches, results }: FusedProgram): number[][] {
  const noScratch = launches.map(() => 0);
  const { slotOf } = planMemory(launches, noScratch, new Set(results));
  return launches.map(({ places }) => {
    const memories = places.map(({ block }) => slotOf.get(block) ?? block.memory);
    return memories.map((memory) => memories.indexOf(memory));
  });
}

/** Each launch's program, made off the event loop. If any fails, none is left, and the first one's error is thrown. */
export async function precompile(
  fused: FusedProgram,
  byteOffsets: readonly number[],
  launcher: Launcher,
): Promise<Program[]> {
  const aliases = launchAliases(fused);
  const started = new Map<unknown, Promise<Program>>();
  const programs = alignedKernels(fused, byteOffsets).map((kernel, launch) => {
    const key = kernel.kind === 'raw' ? kernel : `${aliases[launch]!.join()} ${programKey(kernel) as string}`;
    return started.get(key) ?? started.set(key, launcher.precompile(kernel, aliases[launch]!)).get(key)!;
  });
  const outcomes = await Promise.allSettled(started.values());
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!failure) return Promise.all(programs);
  for (const outcome of outcomes) if (outcome.status === 'fulfilled') outcome.value.dispose();
  throw failure.reason;
}
