/**
 * Rows that are longer than a tile are sorted by one byte of their keys at a time, the lowest first. For each byte, one
 * pass counts the digits in each tile, a scan sums the counts over the tiles, and a third pass moves each tile's
 * elements to where they belong. No group waits for another, which WebGPU and OpenCL would not allow.
 */
import { BYTES } from '../../ir/dtype.js';
import type { SortKernel } from '../../ir/kernel.js';
import { indexTypeOf, PassBuilder, type PassOptions, type PlanContext } from './builder.js';
import { ceilDiv, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuPass, GpuPlan } from './plan.js';
import { launchTiles, loadable, operandRows, ScratchLayout, type StoredRows, type RowTiling } from './row-tiles.js';
import { scanRows } from './scan.js';
import { Keys, keyTypeOf } from './sort-entries.js';
import { groupPrefix, PLACE_BITS, RANKING_WORDS, sortByDigit } from './sort-rank.js';

const DIGITS = 256;
/** Elements to a thread. Odd, so that threads that each walk their own part of shared memory meet in no bank. */
const ITEMS = [17, 11, 7, 3, 1];

/** The elements' own bits, from which each pass works out the keys, and their places in the input row. */
interface List {
  readonly bits: StoredRows | undefined;
  readonly places: StoredRows | undefined;
}

/** One pass's group, with its tile's elements loaded: neighbouring threads hold neighbouring ones. */
interface LoadedTile {
  readonly builder: PassBuilder;
  readonly row: string;
  readonly tile: string;
  /** A `u32`, as are the rest. */
  readonly start: string;
  readonly filled: string;
  readonly offsets: readonly string[];
  readonly bits: readonly string[];
  readonly digits: readonly string[];
  load(rows: StoredRows): string[];
}

class RadixPlanner {
  readonly scratch = new ScratchLayout();
  private readonly options: Omit<PassOptions, 'name'>;
  private readonly tiling: RowTiling;
  private readonly keepsPlaces: boolean;
  /** For each row and digit, along the tiles: how many elements have that digit or a lower one. */
  private readonly counts: StoredRows;
  /** The counts, summed over the tiles. */
  private readonly summed: StoredRows;

  constructor(
    private readonly kernel: SortKernel,
    private readonly context: PlanContext,
  ) {
    const { shape, operands, outputs } = kernel;
    const [rows, length] = [product(shape.slice(0, -1)), shape.at(-1)!];
    const width = groupSizeOf(context.target, DIGITS);
    this.keepsPlaces = outputs.includes('indices');
    const itemBytes = 4 + BYTES[keyTypeOf(kernel)] + (this.keepsPlaces ? 4 : 0);
    const room = context.target.sharedBytes - 4 * (DIGITS + RANKING_WORDS * width);
    const items = ITEMS.find((count) => count * width * itemBytes <= room) ?? 1;
    this.tiling = { rows, length, width, items, tiles: ceilDiv(length, width * items) };
    this.counts = this.scratch.rows('u32', rows * DIGITS, this.tiling.tiles);
    this.summed = this.scratch.rows('u32', rows * DIGITS, this.tiling.tiles);
    const indexType = indexTypeOf(kernel, context.dialect, [rows * length, rows * DIGITS * this.tiling.tiles]);
    this.options = { groupSize: width, operands, indexType };
  }

  passes(): GpuPass[] {
    const { kernel, scratch, counts } = this;
    const { rows, length, tiles } = this.tiling;
    const bytes = BYTES[kernel.operands[0]!.dtype];
    const operand = (index: number): StoredRows => operandRows(kernel.shape, kernel.operands, index);
    const output = (kind: 'values' | 'indices'): StoredRows | undefined =>
      kernel.outputs.includes(kind) ? operand(kernel.outputs.indexOf(kind) + 1) : undefined;
    const between = upTo(Math.min(2, bytes - 1)).map((): List => ({
      bits: scratch.rows(keyTypeOf(kernel), rows, length),
      places: this.keepsPlaces ? scratch.rows('u32', rows, length) : undefined,
    }));
    const summing = { ...this.options, dtype: 'u32', reducer: 'sum', rows: rows * DIGITS, scratch } as const;
    const sums = scanRows(this.context, summing, counts, this.summed, tiles, false);

    return upTo(bytes).flatMap((byte) => {
      const isLast = byte === bytes - 1;
      const from = byte === 0 ? { bits: operand(0), places: undefined } : between[(byte - 1) % 2]!;
      const to = isLast ? { bits: output('values'), places: output('indices') } : between[byte % 2]!;
      return [this.count(from, byte), ...sums, this.move(from, byte, to, isLast ? kernel.count : length)];
    });
  }

  private loadTile(name: string, from: List, byte: number): LoadedTile {
    const builder = new PassBuilder(this.context, { ...this.options, name });
    const { row, tile, start, filled } = launchTiles(builder, this.tiling);
    const offsets = upTo(this.tiling.items).map((item) => `(${builder.localId} + ${item * builder.groupSize}u)`);
    const load = (rows: StoredRows): string[] => {
      const { view, at } = rows(builder, row);
      const places = offsets.map((offset) => `${start} + ${builder.toIndex(loadable(builder, offset, filled))}`);
      return places.map((place) => builder.loadBits(view, at(place), 1)[0]!);
    };
    const bits = load(from.bits!);
    const keys = new Keys(builder, this.kernel);
    const shift = builder.parameter('u32', 8 * byte);
    const digits = bits.map((own) => {
      const shifted = builder.convert(keyTypeOf(this.kernel), 'u32', `(${keys.of(own)} >> ${shift})`);
      return builder.constant('u32', `${shifted} & ${DIGITS - 1}u`);
    });
    const first = builder.convert(builder.indexType, 'u32', start);
    return { builder, row, tile, start: first, filled, offsets, bits, digits, load };
  }

  private countsOf(counts: StoredRows, { builder, row }: LoadedTile, digit: string): ReturnType<StoredRows> {
    return counts(builder, builder.index(`${row} * ${builder.toIndex(DIGITS)} + ${builder.toIndex(digit)}`));
  }

  private count(from: List, byte: number): GpuPass {
    const loaded = this.loadTile('sort_count', from, byte);
    const { builder, tile, filled, offsets, digits } = loaded;
    const { clear, increment, read } = builder.dialect.counters;
    const counters = builder.counters(DIGITS);
    const share = DIGITS / builder.groupSize;
    const own = upTo(share).map((i) => builder.constant('u32', `${builder.localId} * ${share}u + ${i}u`));
    for (const digit of own) builder.line(clear(`${counters}[${digit}]`));
    builder.barrier();
    digits.forEach((digit, item) =>
      builder.if(`${offsets[item]} < ${filled}`, () => builder.line(increment(`${counters}[${digit}]`))),
    );
    builder.barrier();
    const counts = own.map((digit) => builder.constant('u32', read(`${counters}[${digit}]`)));
    const through = builder.variable('u32', groupPrefix(builder, counts.join(' + ')).before);
    own.forEach((digit, i) => {
      builder.assign(through, `${through} + ${counts[i]}`);
      const { view, at } = this.countsOf(this.counts, loaded, digit);
      builder.store(view, at(tile), through);
    });
    return builder.finish();
  }

  /** A shared array of what to add, for each digit, to a place in the sorted tile to get the place in the row. */
  private shifts(loaded: LoadedTile): string {
    const { builder, tile } = loaded;
    const shifts = builder.shared('u32', DIGITS);
    builder.for({ from: builder.localId, to: DIGITS, step: builder.groupSize }, (digit) => {
      const shift = builder.variable('u32');
      const add = (ofDigit: string, sign: string, throughTile: string): void => {
        const { view, at } = this.countsOf(this.summed, loaded, ofDigit);
        builder.assign(shift, `${shift} ${sign} ${builder.load(view, at(throughTile))}`);
      };
      // Before the tile's run of this digit come the later tiles' lower digits, and the earlier ones' up to this.
      builder.if(`${digit} > 0u`, () => {
        add(`(${digit} - 1u)`, '+', builder.size(this.tiling.tiles - 1));
        add(`(${digit} - 1u)`, '-', tile);
      });
      builder.if(`${tile} > ${builder.toIndex(0)}`, () => add(digit, '+', `${tile} - ${builder.toIndex(1)}`));
      builder.assign(`${shifts}[${digit}]`, shift);
    });
    return shifts;
  }

  /** Sorts each tile by the digit first, so that neighbouring threads write neighbours. It writes up to `limit`. */
  private move(from: List, byte: number, to: List, limit: number): GpuPass {
    const loaded = this.loadTile('sort_move', from, byte);
    const { builder, row, filled, offsets } = loaded;
    const u32 = (value: string): string => builder.constant('u32', value);
    const stage = (type: 'u32' | 'u64', values: readonly string[]): string => {
      const array = builder.shared(type, builder.groupSize * offsets.length);
      values.forEach((value, item) => builder.assign(`${array}[${offsets[item]}]`, value));
      return array;
    };
    const bits = to.bits && stage(keyTypeOf(this.kernel), loaded.bits);
    const places = from.places && stage('u32', loaded.load(from.places));
    const shifts = this.shifts(loaded);
    // What lies past the row's end gets the last digit, and so stays last.
    const words = stage(
      'u32',
      offsets.map((offset, item) => {
        const digit = builder.select(`${offset} < ${filled}`, loaded.digits[item]!, `${DIGITS - 1}u`);
        return `(${digit} << ${PLACE_BITS}u) | ${offset}`;
      }),
    );
    sortByDigit(builder, words, offsets.length);

    const [bitsOut, placesOut] = [to.bits?.(builder, row), to.places?.(builder, row)];
    const end = builder.parameter('u32', limit);
    for (const offset of offsets) {
      const word = u32(`${words}[${offset}]`);
      const origin = u32(`${word} & ${2 ** PLACE_BITS - 1}u`);
      const position = u32(`${shifts}[${word} >> ${PLACE_BITS}u] + ${offset}`);
      const store = (out: typeof bitsOut, value: string): void =>
        out && builder.storeBits(out.view, out.at(builder.toIndex(position)), [value]);
      builder.if(`(${offset} < ${filled}) && (${position} < ${end})`, () => {
        store(bitsOut, `${bits}[${origin}]`);
        store(placesOut, places ? `${places}[${origin}]` : `(${loaded.start} + ${origin})`);
      });
    }
    return builder.finish();
  }
}

export function planRadixSort(kernel: SortKernel, context: PlanContext): GpuPlan {
  const planner = new RadixPlanner(kernel, context);
  return { passes: planner.passes(), scratchBytes: planner.scratch.bytes };
}
