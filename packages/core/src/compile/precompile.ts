import type { Program } from '../backend/contract.js';
import { partsOf } from '../ir/bundle.js';
import type { Launcher } from '../steps/launcher.js';
import { programKey, type AlignedProgram } from './executable.js';
import { planMemory } from './memory-plan.js';

/** For each operand of each dispatch, the first operand that has its memory. Working memory has no bearing on that. */
function dispatchAliases(program: AlignedProgram): number[][] {
  const { launches, dispatches } = program;
  const { slotOf } = planMemory(
    program,
    dispatches.map(() => 0),
  );
  return dispatches.map(({ start, kernel: whole }) => {
    const memories = partsOf(whole).flatMap(({ kernel }, part) =>
      kernel.operands.map((_, operand) => {
        const block = launches[start + part]!.places[operand]?.block;
        return block ? (slotOf.get(block) ?? block.memory) : 'fault words';
      }),
    );
    return memories.map((memory) => memories.indexOf(memory));
  });
}

/** Each dispatch's program, made off the event loop. If any fails, none is left, and the first one's error is thrown. */
export async function precompile(program: AlignedProgram, launcher: Launcher): Promise<Program[]> {
  const aliases = dispatchAliases(program);
  const started = new Map<unknown, Promise<Program>>();
  const programs = program.dispatches.map(({ kernel }, index) => {
    const key = kernel.kind === 'raw' ? kernel : `${aliases[index]!.join()} ${programKey(kernel) as string}`;
    return started.get(key) ?? started.set(key, launcher.precompile(kernel, aliases[index]!)).get(key)!;
  });
  const outcomes = await Promise.allSettled(started.values());
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!failure) return Promise.all(programs);
  for (const outcome of outcomes) if (outcome.status === 'fulfilled') outcome.value.dispose();
  throw failure.reason;
}
