/**
 * Running sums, and in the same way products and maxima. A row that fits one tile takes one pass, with many short rows to a group. A longer row takes three
 * steps: the total of each tile, a scan of those totals in the same way, and a scan of each tile from the total before
 * it. So no sum is a long chain, and the rounding error grows with the logarithm of the length.
 */
import { BYTES, isFloat } from '../../ir/dtype.js';
import type { ScanKernel } from '../../ir/kernel.js';
import { indexTypeOf, PassBuilder, type PassOptions, type PlanContext } from './builder.js';
import { ceilPowerOfTwo, groupSizeOf, product, upTo } from './geometry.js';
import { hasWrapped } from './overflow.js';
import type { FieldType } from './parameters.js';
import type { GpuPass, GpuPlan } from './plan.js';
import { StateCombiner } from './reducer.js';
import {
  launchTiles,
  loadable,
  operandRows,
  ScratchLayout,
  stripedOffsets,
  tileRows,
  type StoredRows,
  type RowTiling,
  type TilePlace,
} from './row-tiles.js';

/** Elements to a thread. Odd, so that threads that each walk their own part of shared memory meet in no bank. */
const FEW_ITEMS = 5;
const MANY_ITEMS = [17, 9, FEW_ITEMS];
/** The neighbouring threads that make one full access to memory. */
const COALESCED = 32;

/** One pass over the tiles of some rows. */
class TileScan {
  private readonly place: TilePlace;
  private readonly combiner: StateCombiner;
  /** Combining with it changes nothing, not even a -0. */
  private readonly identity: string;
  /** How far apart the threads of a team are. */
  private readonly laneStep: string;

  constructor(
    private readonly builder: PassBuilder,
    private readonly type: FieldType,
    reducer: ScanKernel['reducer'],
    private readonly tiling: RowTiling,
    private readonly across: boolean,
  ) {
    this.place = launchTiles(builder, tiling, across);
    this.combiner = new StateCombiner(builder, reducer, [type]);
    const addsFloats = reducer === 'sum' && isFloat(type);
    this.identity = builder.constant(type, addsFloats ? builder.literal(type, -0) : this.combiner.identity()[0]!);
    this.laneStep = builder.parameter('u32', across ? builder.groupSize / tiling.width : 1);
  }

  totals(source: StoredRows, totals: StoredRows): GpuPass {
    const { builder, place } = this;
    const values = stripedOffsets(builder, place, this.tiling.items).map(this.loader(source));
    const { through } = this.scanTeam(values.reduce((sum, value) => this.combine(sum, value)));
    const output = totals(builder, place.row);
    builder.if(`${place.lane} + 1u == ${place.width} && ${place.filled} > 0u`, () =>
      builder.store(output.view, output.at(place.tile), through),
    );
    return builder.finish();
  }

  /** `carries` holds the running sums of the tiles' totals. */
  sums(source: StoredRows, target: StoredRows, carries: StoredRows | undefined, checked: boolean): GpuPass {
    const { builder, place, type } = this;
    const { items } = this.tiling;
    const carry = builder.variable(type, this.identity);
    if (carries) {
      const { view, at } = carries(builder, place.row);
      builder.if(`${place.tile} > ${builder.toIndex(0)} && ${place.filled} > 0u`, () =>
        builder.assign(carry, builder.load(view, at(`${place.tile} - ${builder.toIndex(1)}`))),
      );
    }
    const scanOwn = (values: readonly string[]): string[] => {
      const running = [values[0]!];
      for (const value of values.slice(1)) running.push(this.combine(running.at(-1)!, value));
      const before = this.combine(carry, this.scanTeam(running.at(-1)!).before);
      const sums = running.map((sum) => this.combine(before, sum));
      // The first running sum that does not fit is the first whose last addition wrapped.
      const wrapped = checked ? sums.map((sum, item) => hasWrapped(builder, type, sum, values[item]!)) : [];
      if (checked)
        builder.report(
          -1,
          wrapped.reduce((any, one) => builder.constant('bool', builder.op('or', 'bool', any, one))),
        );
      return sums;
    };
    const [input, output] = [this.loader(source), this.storer(target)];
    const ownOffsets = upTo(items).map((item) => builder.constant('u32', `${place.lane} * ${items}u + ${item}u`));
    if (this.across) {
      scanOwn(ownOffsets.map(input)).forEach((sum, item) => output(ownOffsets[item]!, sum));
      return builder.finish();
    }
    // A thread sums neighbours, but neighbouring threads should touch them in memory: the tile goes through the stage.
    const stage = builder.shared(type, builder.groupSize * items);
    const first = builder.constant('u32', `(${builder.localId} - ${place.lane}) * ${items}u`);
    const staged = (offset: string): string => `${stage}[${first} + ${offset}]`;
    const stripes = stripedOffsets(builder, place, items);
    stripes.map(input).forEach((value, item) => builder.assign(staged(stripes[item]!), value));
    builder.barrier();
    const sums = scanOwn(ownOffsets.map((offset) => builder.constant(type, staged(offset))));
    sums.forEach((sum, item) => builder.assign(staged(ownOffsets[item]!), sum));
    builder.barrier();
    for (const offset of stripes) output(offset, staged(offset));
    return builder.finish();
  }

  private combine(a: string, b: string): string {
    return this.combiner.combine([[a], [b]])[0]!;
  }

  private loader(rows: StoredRows): (offset: string) => string {
    const { builder, place } = this;
    const { view, at } = rows(builder, place.row);
    return (offset) => {
      const value = builder.load(
        view,
        at(`${place.start} + ${builder.toIndex(loadable(builder, offset, place.filled))}`),
      );
      return builder.constant(this.type, builder.select(`${offset} < ${place.filled}`, value, this.identity));
    };
  }

  private storer(rows: StoredRows): (offset: string, value: string) => void {
    const { builder, place } = this;
    const { view, at } = rows(builder, place.row);
    return (offset, value) =>
      builder.if(`${offset} < ${place.filled}`, () =>
        builder.store(view, at(`${place.start} + ${builder.toIndex(offset)}`), value),
      );
  }

  /** The sums of `own` over the earlier lanes of the team, without and with this one. */
  private scanTeam(own: string): { before: string; through: string } {
    const { builder, place, type } = this;
    const sums = builder.shared(type, builder.groupSize);
    const through = builder.variable(type, own);
    const earlier = (distance: string): string => {
      const value = builder.variable(type, this.identity);
      builder.if(`${place.lane} >= ${distance}`, () =>
        builder.assign(value, `${sums}[${builder.localId} - ${distance} * ${this.laneStep}]`),
      );
      return value;
    };
    const publish = (): void => {
      builder.assign(`${sums}[${builder.localId}]`, through);
      builder.barrier();
    };
    publish();
    builder.for({ to: builder.parameter('u32', Math.log2(this.tiling.width)) }, (round) => {
      builder.assign(through, this.combine(earlier(builder.constant('u32', `1u << ${round}`)), through));
      builder.barrier();
      publish();
    });
    return { before: earlier('1u'), through };
  }
}

/** What all the passes of one scan have in common. */
export interface ScanSetting extends Omit<PassOptions, 'name'> {
  readonly dtype: FieldType;
  readonly reducer: ScanKernel['reducer'];
  readonly rows: number;
  readonly scratch: ScratchLayout;
}

/** `source` and `target` must lie apart: a thread with no element of its own loads another's. */
export function scanRows(
  context: PlanContext,
  setting: ScanSetting,
  source: StoredRows,
  target: StoredRows,
  length: number,
  across: boolean,
  checked = false,
): GpuPass[] {
  const { dtype, rows, scratch, groupSize } = setting;
  const fits = (items: number): boolean => groupSize * (items + 1) * BYTES[dtype] <= context.target.sharedBytes;
  const items = length <= FEW_ITEMS * COALESCED ? FEW_ITEMS : (MANY_ITEMS.find(fits) ?? FEW_ITEMS);
  const rowsSideBySide = across ? Math.min(COALESCED, groupSize, ceilPowerOfTwo(rows)) : 1;
  const tiling = tileRows(rows, length, items, groupSize / rowsSideBySide);
  const pass = (name: string): TileScan =>
    new TileScan(new PassBuilder(context, { ...setting, name }), dtype, setting.reducer, tiling, across);
  if (tiling.tiles === 1) return [pass('scan').sums(source, target, undefined, checked)];
  const totals = scratch.rows(dtype, rows, tiling.tiles);
  const carries = scratch.rows(dtype, rows, tiling.tiles);
  return [
    pass('scan_totals').totals(source, totals),
    ...scanRows(context, setting, totals, carries, tiling.tiles, false),
    pass('scan').sums(source, target, carries, checked),
  ];
}

export function planScan(kernel: ScanKernel, context: PlanContext): GpuPlan {
  const { shape, operands } = kernel;
  const { dtype, strides } = operands[0];
  const setting: ScanSetting = {
    dtype: dtype as FieldType,
    reducer: kernel.reducer,
    rows: product(shape.slice(0, -1)),
    scratch: new ScratchLayout(),
    groupSize: groupSizeOf(context.target),
    operands,
    indexType: indexTypeOf(kernel, context.dialect, [product(shape)]),
  };
  const across = setting.rows > 1 && Math.abs(strides.at(-2)!) < Math.abs(strides.at(-1)!);
  const [source, target] = [operandRows(shape, operands, 0), operandRows(shape, operands, 1)];
  const passes = scanRows(context, setting, source, target, shape.at(-1)!, across, 'fault' in kernel);
  return { passes, scratchBytes: setting.scratch.bytes };
}
