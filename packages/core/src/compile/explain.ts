import { trafficOf } from '../ir/footprint.js';
import { kindOf } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import { FAULT_WORDS } from './call-faults.js';
import type { Executable } from './executable.js';
import { plannedBytes } from './memory-plan.js';
import { nestedParts, type Part } from './sections.js';

function counted(count: number, one: string, many: string = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** The kernels and the memory plan, as text. */
export function explain({ fused, plan, runners }: Executable, operations: number): string {
  const names = new Map<Block, string>([
    [FAULT_WORDS, 'fault words'],
    ...fused.parameters.map((block, place) => [block, `argument ${place}`] as const),
    ...fused.results.map((block, place) => [block, `result ${place}`] as const),
    ...[...plan.slotOf].map(([block, slot]) => [block, `temporary ${slot}`] as const),
  ]);
  let outside = 0;
  const nameOf = (block: Block): string => names.get(block) ?? names.set(block, `closed-over ${outside++}`).get(block)!;
  const dispatchOf = fused.dispatches.flatMap(({ start, end }, index) => Array<number>(end - start).fill(index));
  const kernels = fused.launches.map(({ name, kernel, places }, launch) => {
    const index = dispatchOf[launch]!;
    const label = dispatchOf[launch - 1] === index ? '+'.padStart(`${index}:`.length) : `${index}:`;
    const listed = (written: boolean): string =>
      [
        ...new Set(
          places
            .filter((_, operand) => kernel.operands[operand]!.written === written)
            .map(({ block }) => nameOf(block)),
        ),
      ].join(', ') || 'nothing';
    const scratch = plan.scratch[index]! < 0 ? '' : `; works in temporary ${plan.scratch[index]}`;
    const runner = runners[index] === undefined ? '' : `; run by ${runners[index]}`;
    return [
      `  ${label} ${kindOf(kernel).heading(kernel)}: ${name}`,
      `     reads ${listed(false)}; writes ${listed(true)}${scratch}; ${trafficOf(kernel)} bytes${runner}`,
    ];
  });
  const linesOf = (parts: readonly Part[]): string[] =>
    parts.flatMap(({ start, end, count, body }) =>
      body
        ? [`  loop of ${counted(count, 'pass', 'passes')}:`, ...linesOf(body).map((line) => `  ${line}`)]
        : kernels.slice(start, end).flat(),
    );
  return [
    `${counted(fused.dispatches.length, 'kernel')} from ${counted(operations, 'operation')}`,
    ...linesOf(nestedParts(fused.launches)),
    `memory plan: ${counted(plan.slots.length, 'temporary', 'temporaries')}, ${plannedBytes(plan)} bytes`,
    ...plan.slots.map((slot, place) => `  temporary ${place}: ${slot.bytes} bytes`),
  ].join('\n');
}
