import type { ScatterKernel } from '../../ir/kernel.js';
import type { KernelBuilder, PlanContext } from './builder.js';
import { planElementwise } from './elementwise.js';
import type { Run } from './expression.js';
import type { GpuPlan } from './plan.js';

export function planScatter(kernel: ScatterKernel, context: PlanContext): GpuPlan {
  const commitRun = (run: Run, builder: KernelBuilder): void => {
    const [index, value] = [run.values(kernel.index)[0]!, run.values(kernel.value)[0]!];
    const displacement = run.displacement('scatter', kernel.index, index, kernel.stride);
    const place = builder.index(`${run.indexOf(kernel.target)} + ${displacement}`);
    const target = builder.operand(kernel.target);
    builder.if(`${run.live} && ${index} != ${builder.literal(kernel.nodes[kernel.index]!.type, -1)}`, () => {
      if (kernel.combine === 'set') builder.store(target, place, value);
      else builder.atomic(target, place, kernel.combine, value);
    });
  };
  const commit = (runs: readonly Run[], builder: KernelBuilder): void => runs.forEach((run) => commitRun(run, builder));
  const pass = planElementwise(kernel, context, { lanes: 1, roots: [kernel.index, kernel.value], commit });
  return { passes: [pass], scratchBytes: 0 };
}
