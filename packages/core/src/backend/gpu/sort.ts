/**
 * A stable merge sort.
 * - Rows that fit a tile are sorted in shared memory in one pass, many to a group when they are short.
 * - Where only the first few of a long row are wanted, each tile keeps that many, and those are sorted as a new row.
 * - Otherwise the sorted tiles are merged in pairs of runs, until one run is left. Each round first finds where every
 *   tile of its output begins in the two runs, so that every group has the same work.
 */
import { BYTES } from '../../ir/dtype.js';
import type { SortKernel } from '../../ir/kernel.js';
import { indexTypeOf, KernelBuilder, type PlanContext } from './builder.js';
import { ceilDiv, groupSizeOf, product } from './geometry.js';
import type { GpuPass, GpuPlan } from './plan.js';
import { launchTiles, minOf, ScratchLayout, stripedOffsets, tileRows, type Rows, type RowTiling } from './row-tiles.js';
import {
  inputEntries,
  keyTypeOf,
  outputEntries,
  scratchEntries,
  type EntrySink,
  type EntrySource,
} from './sort-entries.js';
import { mergeSplit, SortStage, stageLength, type Run } from './sort-stage.js';

/** Entries to a thread. Odd, so that threads that each walk their own part of shared memory meet in no bank. */
const ITEMS = [5, 7, 9, 17];
/** Keeping the first few of each tile must shorten the row by at least this factor. */
const MIN_SHRINK = 4;

class SortPlanner {
  readonly scratch = new ScratchLayout();
  private readonly rows: number;
  private readonly groupSize: number;

  constructor(
    private readonly kernel: SortKernel,
    private readonly context: PlanContext,
  ) {
    this.rows = product(kernel.shape.slice(0, -1));
    this.groupSize = groupSizeOf(context.target);
  }

  /** The passes that sort rows of `length` entries into the kernel's outputs. */
  passes(source: EntrySource, length: number): GpuPass[] {
    const { kernel, rows, scratch } = this;
    const tiling = tileRows(rows, length, this.itemsFor(length), this.groupSize);
    const { tiles } = tiling;
    const size = tiling.width * tiling.items;
    if (tiles === 1) return [this.sortTiles(tiling, source, outputEntries(kernel), kernel.count)];
    if (kernel.count * MIN_SHRINK <= size) {
      const remaining = (tiles - 1) * kernel.count + Math.min(kernel.count, length - (tiles - 1) * size);
      const kept = scratchEntries(scratch, keyTypeOf(kernel), rows, remaining);
      return [this.sortTiles(tiling, source, kept.sink, kernel.count), ...this.passes(kept.source, remaining)];
    }
    const lists = (tiles > 2 ? [0, 1] : [0]).map(() => scratchEntries(scratch, keyTypeOf(kernel), rows, length));
    const splits = scratch.rows('u32', rows, tiles);
    const passes = [this.sortTiles(tiling, source, lists[0]!.sink, size)];
    for (let round = 0; 2 ** round < tiles; round++) {
      const runs = lists[round % 2]!.source;
      const isLast = 2 ** (round + 1) >= tiles;
      const sink = isLast ? outputEntries(kernel) : lists[1 - (round % 2)]!.sink;
      passes.push(
        this.findSplits(tiling, round, runs, splits),
        this.mergeRuns(tiling, round, runs, splits, sink, isLast ? kernel.count : length),
      );
    }
    return passes;
  }

  /** The fewest with which a group holds the row, or else the most that shared memory allows. */
  private itemsFor(length: number): number {
    const entryBytes = BYTES[keyTypeOf(this.kernel)] + 4;
    const room = this.context.target.sharedBytes / entryBytes;
    const fitting = ITEMS.filter((items, i) => i === 0 || stageLength(this.groupSize, items) <= room);
    return fitting.find((items) => items * this.groupSize >= length) ?? fitting.at(-1)!;
  }

  private builder(name: string): KernelBuilder {
    const { kernel, context, groupSize } = this;
    const indexType = indexTypeOf(kernel, context.dialect, [product(kernel.shape)]);
    return new KernelBuilder(context, { name, groupSize, operands: kernel.operands, indexType });
  }

  /** Sorts each tile by itself, and writes the first `keep` of each, one tile's after another's. */
  private sortTiles(tiling: RowTiling, source: EntrySource, sink: EntrySink, keep: number): GpuPass {
    const builder = this.builder('sort_tiles');
    const { items } = tiling;
    const place = launchTiles(builder, tiling);
    const [load, store] = [source(builder, place.row), sink(builder, place.row)];
    const stage = new SortStage(builder, keyTypeOf(this.kernel), items);
    const u32 = (value: string): string => builder.constant('u32', value);
    const [start, tile] = [place.start, place.tile].map((index) => builder.convert(builder.indexType, 'u32', index));
    const team = u32(`${stage.first} - ${place.lane} * ${items}u`);
    const kept = builder.parameter('u32', keep);

    stage.fill(team, stripedOffsets(builder, place, items), place.filled, (offset) =>
      load(u32(`${start} + ${offset}`)),
    );
    builder.barrier();
    stage.sortOwn();
    stage.publish();
    builder.barrier();
    builder.for({ to: builder.parameter('u32', Math.log2(tiling.width)) }, (round) => {
      const runLength = u32(`${items}u << ${round}`);
      const rank = u32(`(${builder.localId} & ((2u << ${round}) - 1u)) * ${items}u`);
      const left = { start: u32(`${stage.first} - ${rank}`), length: minOf(builder, runLength, kept) };
      const right = { start: u32(`${left.start} + ${runLength}`), length: left.length };
      builder.if(`${rank} < ${kept}`, () => stage.merge(left, right, rank));
      builder.barrier();
      builder.if(`${rank} < ${kept}`, () => stage.publish());
      builder.barrier();
    });
    builder.for({ from: place.lane, to: minOf(builder, kept, place.filled), step: place.width }, (offset) =>
      store(u32(`${tile} * ${kept} + ${offset}`), stage.get(`${team} + ${offset}`)),
    );
    return builder.finish();
  }

  /** The two runs that a round merges into the output that holds `tile`, and that tile's rank in it. */
  private pairOf(
    builder: KernelBuilder,
    tiling: RowTiling,
    round: number,
    tile: string,
  ): { left: Run; right: Run; rank: string } {
    const u32 = (value: string): string => builder.constant('u32', value);
    const size = tiling.width * tiling.items;
    const number = builder.convert(builder.indexType, 'u32', tile);
    const rank = u32(`(${number} & ${builder.parameter('u32', 2 ** (round + 1) - 1)}) * ${size}u`);
    const [runLength, rowLength] = [size * 2 ** round, tiling.length].map((value) => builder.parameter('u32', value));
    const runAt = (start: string): Run => ({
      start,
      length: minOf(builder, runLength!, u32(`${rowLength} - ${start}`)),
    });
    const left = runAt(u32(`${number} * ${size}u - ${rank}`));
    return { left, right: runAt(u32(`${left.start} + ${left.length}`)), rank };
  }

  private findSplits(tiling: RowTiling, round: number, runs: EntrySource, splits: Rows): GpuPass {
    const builder = this.builder('sort_splits');
    const count = tiling.rows * tiling.tiles;
    const group = builder.launch(ceilDiv(count, this.groupSize));
    const thread = builder.index(`${group} * ${builder.toIndex(this.groupSize)} + ${builder.toIndex(builder.localId)}`);
    builder.if(`${thread} < ${builder.size(count)}`, () => {
      const [row, tile] = builder.divider(tiling.tiles)(thread);
      const { left, right, rank } = this.pairOf(builder, tiling, round, tile);
      const load = runs(builder, row);
      const split = mergeSplit(builder, (position) => load(position).key, left, right, rank);
      const { view, at } = splits(builder, row);
      builder.store(view, at(tile), split);
    });
    return builder.finish();
  }

  /** Writes one tile of the merged runs a group, up to position `limit` of the row. */
  private mergeRuns(
    tiling: RowTiling,
    round: number,
    runs: EntrySource,
    splits: Rows,
    sink: EntrySink,
    limit: number,
  ): GpuPass {
    const builder = this.builder('sort_merge');
    const u32 = (value: string): string => builder.constant('u32', value);
    const { row, tile, filled } = launchTiles(builder, tiling);
    const { left, right, rank } = this.pairOf(builder, tiling, round, tile);
    const { view, at } = splits(builder, row);
    const from = builder.load(view, at(tile));
    const to = builder.variable('u32', left.length);
    builder.if(`${rank} + ${filled} < ${left.length} + ${right.length}`, () =>
      builder.assign(to, builder.load(view, at(builder.advance(tile, 1)))),
    );
    const fromLeft = u32(`${to} - ${from}`);
    const leftStart = u32(`${left.start} + ${from}`);
    const rightStart = u32(`${right.start} + ${rank} - ${to}`);

    const [load, store] = [runs(builder, row), sink(builder, row)];
    const stage = new SortStage(builder, keyTypeOf(this.kernel), tiling.items);
    const stripes = stripedOffsets(builder, { lane: builder.localId, width: `${this.groupSize}u` }, tiling.items);
    stage.fill('0u', stripes, filled, (offset) =>
      load(u32(`${builder.select(`${offset} < ${fromLeft}`, leftStart, rightStart)} + ${offset}`)),
    );
    builder.barrier();
    const staged = { start: fromLeft, length: u32(`${filled} - ${fromLeft}`) };
    stage.merge({ start: '0u', length: fromLeft }, staged, minOf(builder, stage.first, filled));
    builder.barrier();
    stage.publish();
    builder.barrier();
    const end = builder.parameter('u32', limit);
    for (const offset of stripes) {
      const position = u32(`${left.start} + ${rank} + ${offset}`);
      builder.if(`(${offset} < ${filled}) && (${position} < ${end})`, () => store(position, stage.get(offset)));
    }
    return builder.finish();
  }
}

export function planSort(kernel: SortKernel, context: PlanContext): GpuPlan {
  const planner = new SortPlanner(kernel, context);
  const passes = planner.passes(inputEntries(kernel), kernel.shape.at(-1)!);
  return { passes, scratchBytes: planner.scratch.bytes };
}
