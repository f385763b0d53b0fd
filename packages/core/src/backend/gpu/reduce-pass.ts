/** Prints one launch of a reduce kernel. */
import { hasSmallTerms } from '../../ir/checks.js';
import type { ReduceKernel, Store } from '../../ir/kernel.js';
import type { ReduceNode } from '../../ir/node.js';
import type { Stages } from '../../ir/kinds/reduce.js';
import { reachable } from './access.js';
import type { PassBuilder } from './builder.js';
import { NodePrinter, laneOf, type LaneRun } from './node-printer.js';
import { ceilDiv, product, upTo } from './geometry.js';
import { upperWord } from './overflow.js';
import { reduceNodeIds, type ReduceLayout } from './reduce-layout.js';
import { StateCombiner, combineTeam, stateTypes, type Accumulated, type State, type Team } from './reducer.js';

/** A kernel, or what is left of it to do on the partial results of an earlier pass. */
export interface ReduceWork {
  readonly kernel: ReduceKernel;
  readonly stages: Stages;
  /** For a reduction of partial results that have two parts, the node that gives the second. */
  readonly places: ReadonlyMap<number, number>;
}

/** A run of the row, with the row-major place of its first element. */
interface RowRun {
  readonly run: LaneRun;
  readonly place: string;
  /** False past the end of the row. */
  readonly within?: string;
}

export class ReducePass {
  private readonly kernel: ReduceKernel;
  private readonly printer: NodePrinter;
  private readonly team: Team;
  /** This thread's place in its team, and its group's among those that share the row. */
  private readonly member: string;
  private readonly split: string;
  private readonly kept: readonly string[];
  /** False in a team that is past the last row, and only repeats the first. */
  private readonly live: string;
  /** Holds the values that are constant along the row. */
  private readonly row: LaneRun;
  private readonly unravel: (place: string) => string[];
  private readonly begin: string;
  private readonly end: string;
  private residents: RowRun[] | undefined;

  constructor(
    private readonly builder: PassBuilder,
    private readonly work: ReduceWork,
    private readonly layout: ReduceLayout,
  ) {
    const { columns, teamSize, keptShape, rowShape } = layout;
    const teams = layout.groupSize / teamSize;
    this.kernel = work.kernel;
    this.printer = new NodePrinter(builder, work.kernel);
    this.team = { size: teamSize, stride: columns ? teams : 1 };
    this.member = builder.index(builder.toIndex(`((${builder.localId} / ${this.team.stride}u) % ${teamSize}u)`));
    const ownTeam = builder.toIndex(
      columns ? `(${builder.localId} % ${teams}u)` : `(${builder.localId} / ${teamSize}u)`,
    );

    // Groups that run at the same time take neighbouring memory.
    const blocks = ceilDiv(product(keptShape), teams);
    const group = builder.launch(blocks * layout.splits);
    const grid = layout.splits > 1 ? builder.divider(columns ? blocks : layout.splits)(group) : undefined;
    const [block, split] = grid ? (columns ? grid.toReversed() : grid) : [group, builder.toIndex(0)];
    this.split = split!;

    const { index, live } = builder.clamp(
      `${block} * ${builder.toIndex(teams)} + ${ownTeam}`,
      builder.size(product(keptShape)),
    );
    this.live = teams > 1 ? live : builder.literal('bool', 1);
    const lanes = columns ? layout.lanes : 1;
    this.kept = builder.scaleLast(builder.unraveller(keptShape)(index), lanes);
    const coordinates = [...this.kept, ...rowShape.map(() => this.split)];
    this.row = this.printer.at({ coordinates, axis: keptShape.length - 1, lanes, live: this.live });

    this.unravel = builder.unraveller(rowShape);
    const [length, share] = [builder.size(product(rowShape)), builder.size(layout.runsPerSplit)];
    this.begin = builder.index(`${this.split} * ${share} + ${this.member}`);
    this.end = builder.index(builder.op('min', builder.indexType, length, `(${this.split} * ${share} + ${share})`));
  }

  /** Does all that the kernel asks. */
  complete(): void {
    const { stages } = this.work;
    for (let stage = 1; stage <= stages.passes; stage++) {
      const ids = reduceNodeIds(this.kernel).filter((id) => stages.stage[id] === stage);
      this.reduce(ids).forEach((states, i) => {
        const results = states.map((state) => this.resultOf(ids[i]!, state));
        this.row.known.set(ids[i]!, results);
      });
    }
    const alongRow = this.kernel.stores.filter((_, i) => !stages.rowStore[i]);
    const roots = alongRow.map(({ node }) => node);
    if (alongRow.length > 0) this.sweep(roots, (visits) => visits.forEach(({ run }) => run.store(alongRow)));
    this.storeOnce(this.kernel.stores.filter((_, i) => stages.rowStore[i]));
  }

  /**
   * Reduces this group's part of the row. `partials` has a store for each part of each reduction's state, to an
   * operand whose last axis counts the splits. Their nodes only name these values, and need not exist.
   */
  partial(partials: readonly (readonly Store[])[]): void {
    this.reduce(reduceNodeIds(this.kernel)).forEach((states, i) =>
      partials[i]!.forEach(({ node }, part) => {
        const values = states.map((state) => state[part]!);
        this.row.known.set(node, values);
      }),
    );
    this.storeOnce(partials.flat());
  }

  private resultOf(id: number, state: State): string {
    const node = this.kernel.nodes[id]!;
    if (!('fault' in node)) return state.at(-1)!;
    this.printer.failIf(id, `(${state[1]} != ${upperWord(this.builder, node.type, state[0]!)})`, this.live);
    return state[0]!;
  }

  private storeOnce(stores: readonly Store[]): void {
    const { builder, row } = this;
    if (stores.length > 0)
      builder.if(`${this.live} && ${this.member} == ${builder.toIndex(0)}`, () => row.store(stores));
    this.printer.finish();
  }

  /** For each of these reductions, its state in each of the thread's rows. */
  private reduce(ids: readonly number[]): State[][] {
    const { builder, kernel } = this;
    const rowLanes = upTo(this.row.lanes);
    const totals = ids.map((id) => {
      const reduction = new StateCombiner(
        builder,
        (kernel.nodes[id] as ReduceNode).reducer,
        stateTypes(kernel.nodes, id),
      );
      const start = (): State => reduction.identity().map((part, i) => builder.variable(reduction.types[i]!, part));
      return rowLanes.map((): Accumulated => ({ reduction, state: start() }));
    });
    const roots = ids.flatMap((id) => this.inputsOf(id));
    this.sweep(roots, (visits) =>
      ids.forEach((id, i) =>
        totals[i]!.forEach(({ reduction, state }, rowLane) => {
          const step = reduction.combine(visits.map((visit) => this.contribution(id, reduction, visit, rowLane)));
          reduction.combine([state, step]).forEach((part, place) => builder.assign(state[place]!, part));
        }),
      ),
    );
    const combined = combineTeam(builder, totals.flat(), this.team);
    return ids.map((_, i) => rowLanes.map((lane) => combined[i * rowLanes.length + lane]!.state));
  }

  private inputsOf(id: number): number[] {
    const place = this.work.places.get(id);
    return [this.kernel.nodes[id]!.args[0]!, ...(place === undefined ? [] : [place])];
  }

  /** What a run adds to one of the thread's rows. */
  private contribution(id: number, reduction: StateCombiner, { run, place, within }: RowRun, rowLane: number): State {
    const { builder } = this;
    const { columns } = this.layout;
    const inputs = this.inputsOf(id).map((input) => run.values(input));
    const node = this.kernel.nodes[id] as ReduceNode;
    const lanes = columns ? [rowLane] : upTo(run.lanes);
    let terms = lanes.map((lane): State => inputs.map((values) => laneOf(values, lane)));
    // A run of small terms cannot wrap, so only their sum needs an upper word.
    if (node.fault && hasSmallTerms(this.kernel, node))
      terms = [new StateCombiner(builder, 'sum', [node.type]).combine(terms)];
    const states = terms.map((state, lane) => {
      if (state.length === reduction.types.length) return state;
      if (node.fault) return [...state, upperWord(builder, node.type, state[0]!)];
      return [...state, builder.convert(builder.indexType, 'i32', builder.advance(place, columns ? 0 : lane))];
    });
    const state = reduction.combine(states);
    return within ? reduction.onlyIf(within, state) : state;
  }

  /** Takes this thread through its runs of the row, a step at a time, with the loads that `roots` need issued. */
  private sweep(roots: readonly number[], step: (visits: readonly RowRun[]) => void): void {
    const { builder, layout, row } = this;
    const { uniform } = this.work.stages;
    for (const id of reachable(this.kernel.nodes, roots, (id) => uniform[id]!)) if (uniform[id]) row.values(id);
    const take = (visits: readonly RowRun[]): void => {
      for (const { run } of visits) {
        for (const [id, values] of row.known) run.known.set(id, values);
        run.preload(roots);
      }
      step(visits);
    };
    if (layout.resident) return take((this.residents ??= this.visitsFrom(this.begin)));

    const type = builder.indexType;
    const loop = { from: this.begin, to: this.end, step: layout.teamSize * layout.runsPerStep, type };
    builder.for(loop, (first) => take(this.visitsFrom(first)));
    if (!layout.tail) return;
    const length = this.kernel.shape.at(-1)!;
    const from = `${builder.size(length - (length % layout.lanes))} + ${this.member}`;
    builder.if(`${this.split} == ${builder.toIndex(0)}`, () =>
      builder.for({ from, to: builder.size(length), step: layout.teamSize, type }, (place) =>
        take([{ run: this.printer.at({ coordinates: [...this.kept, place], live: this.live }), place }]),
      ),
    );
  }

  private visitsFrom(first: string): RowRun[] {
    const { builder, kept } = this;
    const { columns, lanes, teamSize, runsPerStep, certainRuns } = this.layout;
    const lanesInRow = columns ? 1 : lanes;
    const axis = columns ? kept.length - 1 : this.kernel.shape.length - 1;
    const coordinatesOf = (index: string): string[] => [...kept, ...builder.scaleLast(this.unravel(index), lanesInRow)];
    const placeOf = (index: string): string => `(${index} * ${builder.toIndex(lanesInRow)})`;
    const start = certainRuns > 0 ? coordinatesOf(first) : [];
    return upTo(runsPerStep).map((turn) => {
      const unchecked = builder.advance(first, turn * teamSize);
      if (turn < certainRuns) {
        const ahead = turn * teamSize * lanesInRow;
        const run = this.printer.at({ coordinates: start, ahead, axis, lanes, live: this.live });
        return { run, place: placeOf(unchecked) };
      }
      const { index, live: within } = builder.clamp(unchecked, this.end);
      const live = `(${this.live} && ${within})`;
      const run = this.printer.at({ coordinates: coordinatesOf(index), axis, lanes, live });
      return { run, within, place: placeOf(index) };
    });
  }
}
