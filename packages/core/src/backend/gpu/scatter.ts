import type { ValueType } from '../../ir/dtype.js';
import type { ScatterKernel } from '../../ir/kernel.js';
import type { PassBuilder, PlanContext } from './builder.js';
import { planElementwise, type ElementwiseWork } from './elementwise.js';
import type { LaneRun } from './node-printer.js';
import { hasWrapped, signTest, wrapMarkOf } from './overflow.js';
import type { GpuPlan } from './plan.js';

/** Marks the kernel's fault word if an addition wrapped. */
function checkAddition(builder: PassBuilder, type: ValueType, place: string, before: string, value: string): void {
  const sum = builder.constant(type, builder.op('add', type, before, value));
  builder.if(hasWrapped(builder, type, sum, value), () => {
    const mark = wrapMarkOf(builder, builder.convert(builder.indexType, 'u32', place));
    const { view, index } = builder.faultWord(-1);
    builder.atomic(view, index, 'add', builder.select(signTest(builder, type, value), `(0u - ${mark})`, mark));
  });
}

export function scatterWork(kernel: ScatterKernel): ElementwiseWork {
  const commitRun = (run: LaneRun, builder: PassBuilder): void => {
    const [index, value] = [run.values(kernel.index)[0]!, run.values(kernel.value)[0]!];
    const displacement = run.displacement('scatter', kernel.index, index, kernel.stride);
    const place = builder.index(`${run.indexOf(kernel.target)} + ${displacement}`);
    const target = builder.operand(kernel.target);
    builder.if(`${run.live} && ${index} != ${builder.literal(kernel.nodes[kernel.index]!.type, -1)}`, () => {
      if (kernel.combine === 'set') return builder.store(target, place, value);
      const before = builder.atomic(target, place, kernel.combine, value);
      if (kernel.fault) checkAddition(builder, kernel.nodes[kernel.value]!.type, place, before!, value);
    });
  };
  const commit = (runs: readonly LaneRun[], builder: PassBuilder): void =>
    runs.forEach((run) => commitRun(run, builder));
  return { lanes: 1, roots: [kernel.index, kernel.value], commit };
}

export function planScatter(kernel: ScatterKernel, context: PlanContext): GpuPlan {
  return { passes: [planElementwise(kernel, context, scatterWork(kernel))], scratchBytes: 0 };
}
