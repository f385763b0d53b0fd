/** Spreads the positions of a map or a scatter over threads. */
import type { MapKernel, ScatterKernel } from '../../ir/kernel.js';
import { affordableRuns, threadsToFill } from './access.js';
import { KernelBuilder, indexTypeOf, type PlanContext } from './builder.js';
import { Expression, type Run } from './expression.js';
import { ceilDiv, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuPass } from './plan.js';
import { TUNING } from './tuning.js';

export interface ElementwiseWork {
  /** The length of a run along the last axis. It divides that axis, unless the rank is 1. */
  readonly lanes: number;
  /** The nodes that `commit` needs. */
  readonly roots: readonly number[];
  commit(run: Run, builder: KernelBuilder): void;
}

/** Rows shorter than this many runs are too short for threads to walk down them side by side. */
const SHORTEST_BANDED_ROW = 64;

/** The runs of a thread lie a group apart, in row-major order. */
function flatRuns(expression: Expression, shape: readonly number[], lanes: number, perThread: number): Run[] {
  const { builder } = expression;
  const { groupSize } = builder;
  const count = product(shape);
  const group = builder.launch(ceilDiv(Math.max(1, count), groupSize * perThread));
  const first = builder.index(
    `${group} * ${builder.toIndex(groupSize * perThread)} + ${builder.toIndex(builder.localId)}`,
  );
  const end = builder.size(count);
  const unravel = builder.unraveller(shape);
  return upTo(perThread).map((run) => {
    const { index, live } = builder.clamp(builder.advance(first, run * groupSize), end);
    return expression.at({ coordinates: builder.scaleLast(unravel(index), lanes), lanes, live });
  });
}

/**
 * The runs of a thread lie one below the other. It works its coordinates out once, and the rows that a stencil reads
 * several times stay in the nearest cache.
 */
function bandedRuns(expression: Expression, shape: readonly number[], lanes: number, perThread: number): Run[] {
  const { builder } = expression;
  const bands = shape.with(-2, ceilDiv(shape.at(-2)!, perThread));
  const group = builder.launch(ceilDiv(product(bands), builder.groupSize));
  const place = `${group} * ${builder.toIndex(builder.groupSize)} + ${builder.toIndex(builder.localId)}`;
  const thread = builder.clamp(place, builder.size(product(bands)));
  const coordinates = builder.scaleLast(builder.unraveller(bands)(thread.index), lanes);
  const top = builder.index(`${coordinates.at(-2)} * ${builder.toIndex(perThread)}`);
  const height = builder.size(shape.at(-2)!);
  return upTo(perThread).map((run) => {
    const row = builder.clamp(builder.advance(top, run), height);
    const live = builder.constant('bool', `${thread.live} && ${row.live}`);
    return expression.at({ coordinates: coordinates.with(-2, row.index), lanes, live });
  });
}

export function planElementwise(
  kernel: MapKernel | ScatterKernel,
  context: PlanContext,
  work: ElementwiseWork,
): GpuPass {
  const { lanes, roots } = work;
  const size = product(kernel.shape);
  const runShape = kernel.shape.with(-1, Math.floor(kernel.shape.at(-1)! / lanes));
  const loads = kernel.nodes.filter((node) => 'operand' in node).length;
  const wanted = lanes > 2 ? TUNING.mapVectors : TUNING.mapElements / lanes;
  const large = size / lanes >= 2 * threadsToFill(context.target);
  const perThread = large ? affordableRuns(kernel.nodes, loads, lanes, wanted) : 1;
  const banded = perThread > 1 && runShape.at(-1)! >= SHORTEST_BANDED_ROW && (runShape.at(-2) ?? 0) >= 4 * perThread;

  const builder = new KernelBuilder(context, {
    name: kernel.kind,
    groupSize: groupSizeOf(context.target, TUNING.mapGroup),
    operands: kernel.operands,
    indexType: indexTypeOf(kernel, context.dialect, [size]),
  });
  const expression = new Expression(builder, kernel);
  const carryOut = (runs: readonly Run[]): void => {
    for (const run of runs) run.preload(roots);
    for (const run of runs) roots.forEach((root) => run.values(root));
    for (const run of runs) work.commit(run, builder);
  };
  carryOut((banded ? bandedRuns : flatRuns)(expression, runShape, lanes, perThread));
  if (lanes > 1 && kernel.shape.length === 1) {
    const place = builder.index(`${builder.size(size - (size % lanes))} + ${builder.toIndex(builder.localId)}`);
    const firstGroup = `(${builder.dialect.groupId[0]} | ${builder.dialect.groupId[1]}) == 0u`;
    const takeRest = (step: number): void => {
      const rest = { from: place, to: builder.size(size), step, type: builder.indexType };
      builder.for(rest, (index) => carryOut([expression.at({ coordinates: [index] })]));
    };
    if (!builder.dialect.typedBindings) builder.if(firstGroup, () => takeRest(builder.groupSize));
    else builder.if(`${firstGroup} && ${builder.localId} == 0u`, () => builder.alone(() => takeRest(1)));
  }
  expression.finish();
  return builder.finish();
}
