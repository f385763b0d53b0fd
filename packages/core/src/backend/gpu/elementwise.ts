/** Spreads the positions of a map or a scatter over threads. */
import type { ExpressionKernelBase, MapKernel, ScatterKernel } from '../../ir/kernel.js';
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

/**
 * How far apart a thread's runs lie in a stencil: about a row, so that the rows that are read several times stay in
 * the nearest cache, but a whole number of cache lines, so that the stores stay aligned.
 */
function stencilSpacing(
  { operands }: ExpressionKernelBase,
  shape: readonly number[],
  perThread: number,
): number | undefined {
  const [height = 0, width = 0] = shape.slice(-2);
  if (perThread === 1 || width < 2 * TUNING.skew || height < 4 * perThread) return undefined;
  const walks = operands
    .filter(({ written, strides }) => !written && !strides.includes(0))
    .map(({ strides }) => strides.join());
  const isStencil = walks.length - new Set(walks).size >= 2;
  return isStencil ? Math.round(width / TUNING.skew) * TUNING.skew : undefined;
}

/** Launches the threads, and gives the row-major places of this one's runs: `spacing` apart, or else a group. */
function placesOfRuns(builder: KernelBuilder, count: number, perThread: number, spacing: number | undefined): string[] {
  const { groupSize } = builder;
  const localId = builder.toIndex(builder.localId);
  if (spacing === undefined) {
    const group = builder.launch(ceilDiv(count, groupSize * perThread));
    const first = builder.index(`${group} * ${builder.toIndex(groupSize * perThread)} + ${localId}`);
    return upTo(perThread).map((run) => builder.advance(first, run * groupSize));
  }
  const group = builder.launch(ceilDiv(ceilDiv(count, spacing * perThread) * spacing, groupSize));
  const [band, column] = builder.divider(spacing)(
    builder.index(`${group} * ${builder.toIndex(groupSize)} + ${localId}`),
  );
  const step = builder.size(spacing);
  const first = builder.index(`${band} * ${builder.toIndex(perThread)} * ${step} + ${column}`);
  return upTo(perThread).map((run) => `${first} + ${builder.toIndex(run)} * ${step}`);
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
  const places = placesOfRuns(builder, product(runShape), perThread, stencilSpacing(kernel, runShape, perThread));
  const [end, unravel] = [builder.size(product(runShape)), builder.unraveller(runShape)];
  carryOut(
    places.map((place) => {
      const { index, live } = builder.clamp(place, end);
      return expression.at({ coordinates: builder.scaleLast(unravel(index), lanes), lanes, live });
    }),
  );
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
