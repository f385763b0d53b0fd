/** What scans and sorts share: rows cut into tiles, each the work of one team of threads. */
import { BYTES, type DType } from '../../ir/dtype.js';
import type { KernelOperand } from '../../ir/kernel.js';
import { VECTOR_BYTES, type PassBuilder, type BoundArray } from './builder.js';
import { ceilDiv, ceilPowerOfTwo, upTo } from './geometry.js';

/** Each of `rows` rows of `length` elements is `tiles` tiles. A team of `width` threads holds `items` elements each. */
export interface RowTiling {
  readonly rows: number;
  readonly length: number;
  readonly tiles: number;
  /** A power of two, so that a group holds whole teams. */
  readonly width: number;
  readonly items: number;
}

export function tileRows(rows: number, length: number, items: number, maxWidth: number): RowTiling {
  const width = Math.min(maxWidth, ceilPowerOfTwo(length / items));
  return { rows, length, tiles: ceilDiv(length, width * items), width, items };
}

/** A thread's place in a tiling. All are `u32` unless said otherwise. */
export interface TilePlace {
  /** Of the index type, as are `tile` and `start`. */
  readonly row: string;
  readonly tile: string;
  /** Where the tile begins in its row. */
  readonly start: string;
  /** The elements in the tile: fewer at the end of a row, and 0 for a spare team, whose `row` is 0. */
  readonly filled: string;
  readonly width: string;
  /** The thread's place in its team. */
  readonly lane: string;
}

export function minOf(builder: PassBuilder, a: string, b: string): string {
  return builder.constant('u32', builder.op('min', 'u32', a, b));
}

/**
 * Launches a team for each tile. A team's threads are neighbours, unless `across`: then neighbouring threads take
 * neighbouring rows, which suits rows that lie side by side in memory.
 */
export function launchTiles(builder: PassBuilder, tiling: RowTiling, across = false): TilePlace {
  const teams = builder.groupSize / tiling.width;
  const group = builder.launch(ceilDiv(tiling.rows, teams) * tiling.tiles);
  const [block, tile] = builder.divider(tiling.tiles)(group);
  const fastest = across ? teams : tiling.width;
  const low = builder.constant('u32', `${builder.localId} & ${builder.parameter('u32', fastest - 1)}`);
  const high = builder.constant('u32', `${builder.localId} >> ${builder.parameter('u32', Math.log2(fastest))}`);
  const [team, lane] = across ? [low, high] : [high, low];
  const row = builder.clamp(`${block} * ${builder.size(teams)} + ${builder.toIndex(team)}`, builder.size(tiling.rows));
  const size = tiling.width * tiling.items;
  const held = builder.select(
    `${tile} == ${builder.size(tiling.tiles - 1)}`,
    builder.parameter('u32', tiling.length - (tiling.tiles - 1) * size),
    builder.parameter('u32', size),
  );
  return {
    row: row.index,
    tile,
    start: builder.index(`${tile} * ${builder.size(size)}`),
    filled: builder.constant('u32', builder.select(row.live, held, '0u')),
    width: builder.parameter('u32', tiling.width),
    lane,
  };
}

/** One row in memory. */
export interface StoredRow {
  readonly view: BoundArray;
  /** From a place in the row to an index of the view. Both are of the index type. */
  at(place: string): string;
}

/** Rows in memory, for any pass to open. */
export type StoredRows = (builder: PassBuilder, row: string) => StoredRow;

/** The rows along the last axis of an operand. */
export function operandRows(shape: readonly number[], operands: readonly KernelOperand[], operand: number): StoredRows {
  const { strides } = operands[operand]!;
  return (builder, row) => {
    const coordinates = builder.unraveller(shape.slice(0, -1))(row);
    const first = builder.index(coordinates.map((x, axis) => `${x} * ${builder.size(strides[axis]!)}`).join(' + '));
    const step = builder.size(strides.at(-1)!);
    return { view: builder.operand(operand), at: (place) => `${first} + (${place}) * ${step}` };
  };
}

/** Hands out the parts of a plan's scratch memory. */
export class ScratchLayout {
  bytes = 0;

  /** Contiguous rows. */
  rows(dtype: DType, rows: number, length: number): StoredRows {
    const byteOffset = this.bytes;
    this.bytes += ceilDiv(rows * length * BYTES[dtype], VECTOR_BYTES) * VECTOR_BYTES;
    return (builder, row) => {
      const first = builder.index(`${row} * ${builder.size(length)}`);
      return { view: builder.scratch(dtype, byteOffset), at: (place) => `${first} + ${place}` };
    };
  }
}

/** A thread's offsets in its tile, such that neighbouring lanes touch neighbouring elements. Each is a `u32`. */
export function stripedOffsets(
  builder: PassBuilder,
  { lane, width }: Pick<TilePlace, 'lane' | 'width'>,
  items: number,
): string[] {
  return upTo(items).map((item) => builder.constant('u32', `${item}u * ${width} + ${lane}`));
}

/** The offset if the tile has it, and else 0. Loads from such offsets need no branch, so all are in flight at once. */
export function loadable(builder: PassBuilder, offset: string, filled: string): string {
  return builder.constant('u32', builder.select(`${offset} < ${filled}`, offset, '0u'));
}
