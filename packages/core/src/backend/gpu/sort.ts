/**
 * Stable sorts.
 * - Rows that fit a tile are merge sorted in shared memory in one pass, many to a group when they are short.
 * - Where only the first few of a long row are wanted, each tile keeps that many, and those are sorted as a new row.
 * - Other long rows get a radix sort (`sort-radix.ts`).
 */
import { BYTES } from '../../ir/dtype.js';
import type { SortKernel } from '../../ir/kernel.js';
import { indexTypeOf, PassBuilder, type PlanContext } from './builder.js';
import { groupSizeOf, product } from './geometry.js';
import type { GpuPass, GpuPlan } from './plan.js';
import { launchTiles, minOf, ScratchLayout, stripedOffsets, tileRows, type RowTiling } from './row-tiles.js';
import {
  inputEntries,
  keyTypeOf,
  outputEntries,
  scratchEntries,
  type EntrySink,
  type EntrySource,
} from './sort-entries.js';
import { planRadixSort } from './sort-radix.js';
import { SortStage, stageLength } from './sort-stage.js';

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
    const remaining = (tiles - 1) * kernel.count + Math.min(kernel.count, length - (tiles - 1) * size);
    const kept = scratchEntries(scratch, keyTypeOf(kernel), rows, remaining);
    return [this.sortTiles(tiling, source, kept.sink, kernel.count), ...this.passes(kept.source, remaining)];
  }

  /** Whether tiles can do the work: one holds the row, or each keeps only a small part. */
  suits(length: number): boolean {
    const size = this.itemsFor(length) * this.groupSize;
    return length <= size || this.kernel.count * MIN_SHRINK <= size;
  }

  /** The fewest with which a group holds the row, or else the most that shared memory allows. */
  private itemsFor(length: number): number {
    const entryBytes = BYTES[keyTypeOf(this.kernel)] + 4;
    const room = this.context.target.sharedBytes / entryBytes;
    const fitting = ITEMS.filter((items, i) => i === 0 || stageLength(this.groupSize, items) <= room);
    return fitting.find((items) => items * this.groupSize >= length) ?? fitting.at(-1)!;
  }

  private builder(name: string): PassBuilder {
    const { kernel, context, groupSize } = this;
    const indexType = indexTypeOf(kernel, context.dialect, [product(kernel.shape)]);
    return new PassBuilder(context, { name, groupSize, operands: kernel.operands, indexType });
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
}

export function planSort(kernel: SortKernel, context: PlanContext): GpuPlan {
  const planner = new SortPlanner(kernel, context);
  if (!planner.suits(kernel.shape.at(-1)!)) return planRadixSort(kernel, context);
  const passes = planner.passes(inputEntries(kernel), kernel.shape.at(-1)!);
  return { passes, scratchBytes: planner.scratch.bytes };
}
