/** The row of a product, which the threads of each group share out and keep in registers. */
import { BYTES } from '../../ir/dtype.js';
import { stagesOf, type Store } from '../../ir/kernel.js';
import type { ReduceNode } from '../../ir/node.js';
import { VECTOR_BYTES, type PassBuilder } from './builder.js';
import { upTo } from './geometry.js';
import { laneOf, NodePrinter, type LaneRun } from './node-printer.js';
import { reduceNodeIds } from './reduce-layout.js';
import { combineTeam, StateCombiner, stateTypes } from './reducer.js';
import type { PrologueKernel, VectorProduct, VectorProducts } from './vector-products.js';

/** The part of the inner axis that one vector of weights covers. */
export interface Chunk {
  /** Counts vectors. */
  readonly index: string;
  /** For one that may lie past the end, and then repeats the first. */
  readonly live?: string;
}

interface RowRun {
  readonly run: LaneRun;
  readonly live: string | undefined;
}

function reduceRow(builder: PassBuilder, kernel: PrologueKernel, runs: readonly RowRun[], row: LaneRun): void {
  if (kernel.kind !== 'reduce') return;
  const { stage, passes } = stagesOf(kernel);
  for (const pass of upTo(passes)) {
    const ids = reduceNodeIds(kernel).filter((id) => stage[id] === pass + 1);
    const own = ids.map((id) => {
      const { reducer, args } = kernel.nodes[id] as ReduceNode;
      const reduction = new StateCombiner(builder, reducer, stateTypes(kernel.nodes, id));
      const states = runs.map(({ run, live }) => {
        const state = reduction.combine(upTo(run.lanes).map((lane) => [laneOf(run.values(args[0]!), lane)]));
        return live ? reduction.onlyIf(live, state) : state;
      });
      return { reduction, state: reduction.combine(states) };
    });
    combineTeam(builder, own, { size: builder.groupSize, stride: 1 }).forEach(({ state }, i) => {
      for (const run of [row, ...runs.map((each) => each.run)]) run.known.set(ids[i]!, state);
    });
  }
}

/** Every group computes the row, and the one for which `stores` holds also stores all that the prologue writes. */
export function computeRow(
  builder: PassBuilder,
  { part, store }: NonNullable<VectorProducts['prologue']>,
  { chunks, depth, stores }: { chunks: readonly Chunk[]; depth: number; stores: string },
): string[] {
  const { kernel } = part;
  return builder.within(part, () => {
    const printer = new NodePrinter(builder, kernel);
    const moving = kernel.operands.filter(({ strides }) => strides.at(-1) === 1);
    const lanes = Math.min(depth, VECTOR_BYTES / Math.min(...moving.map(({ dtype }) => BYTES[dtype])));
    const origin = kernel.shape.map(() => '0u');
    const runs = chunks.flatMap(({ index, live }) => {
      const coordinates = origin.with(-1, builder.index(`${index} * ${depth}u`));
      const options = { coordinates, lanes, live: live ? `(${stores} && ${live})` : stores };
      return upTo(depth / lanes).map((run) => ({ run: printer.at({ ...options, ahead: run * lanes }), live }));
    });
    const row = printer.at({ coordinates: origin, live: `(${stores} && ${builder.localId} == 0u)` });
    for (const { run } of runs) run.preload(kernel.stores.map(({ node }) => node));
    reduceRow(builder, kernel, runs, row);

    const movesAlong = ({ operand }: Store): boolean => kernel.operands[operand]!.strides.at(-1) !== 0;
    const values = runs.flatMap(({ run }) => run.stored(kernel.stores[store]!));
    for (const { run } of runs) run.store(kernel.stores.filter(movesAlong));
    if (!kernel.stores.every(movesAlong)) row.store(kernel.stores.filter((each) => !movesAlong(each)));
    printer.finish();
    return values;
  });
}

export function loadRow(builder: PassBuilder, { part, x, format }: VectorProduct, chunks: readonly Chunk[]): string[] {
  const view = builder.within(part, () => builder.operand(x));
  return chunks.flatMap(({ index }) =>
    builder.loadVector(view, builder.index(`${index} * ${format.depth}u`), format.depth),
  );
}
