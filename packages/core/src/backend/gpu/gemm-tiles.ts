/** How a matrix product is cut up among groups and threads. */
import { BYTES } from '../../ir/dtype.js';
import type { GemmSizes } from '../../ir/kernel.js';
import type { PassBuilder } from './builder.js';
import { gemmSizes, sumType, type AnyGemm } from './gemm-operands.js';
import { ceilDiv, product } from './geometry.js';
import type { GpuTarget } from './plan.js';

/** Everything moves in fours, which is one access to shared or global memory. */
export const QUAD = 4;

export interface TileSize {
  /** The part of C that a group computes. */
  readonly rows: number;
  readonly columns: number;
  /** The part of the inner axis that is in shared memory at a time. */
  readonly depth: number;
  /** Its rate on a full device, over that of the first of `TILES`. */
  readonly speed: number;
}

export interface Tile extends TileSize {
  /** The part of C that a thread holds. */
  readonly ownRows: number;
  readonly ownColumns: number;
  /** The sets of threads that share out the depth. Each sums the whole tile, so a small tile still fills a group. */
  readonly slices: number;
}

export interface Tiling<T extends TileSize = Tile> {
  readonly tile: T;
  /** The groups that share out the inner axis of each tile. With more than one, a second pass adds their results. */
  readonly parts: number;
  /** A multiple of the tile's depth. */
  readonly partLength: number;
}

/** The speeds were measured on an NVIDIA H100, through OpenCL and WebGPU. */
export const TILES: readonly Tile[] = [
  { rows: 128, columns: 128, depth: 32, ownRows: 8, ownColumns: 8, slices: 1, speed: 1 },
  { rows: 128, columns: 128, depth: 16, ownRows: 8, ownColumns: 8, slices: 1, speed: 0.93 },
  { rows: 128, columns: 128, depth: 8, ownRows: 8, ownColumns: 8, slices: 1, speed: 0.88 },
  { rows: 64, columns: 64, depth: 16, ownRows: 4, ownColumns: 4, slices: 1, speed: 0.8 },
  { rows: 128, columns: 16, depth: 16, ownRows: 4, ownColumns: 4, slices: 1, speed: 0.6 },
  { rows: 32, columns: 32, depth: 32, ownRows: 4, ownColumns: 4, slices: 4, speed: 0.7 },
  { rows: 16, columns: 16, depth: 64, ownRows: 4, ownColumns: 4, slices: 16, speed: 0.5 },
];

/** For a device whose groups or shared memory are too small for the others: 16 threads, or 4, or 1. */
function lastResort({ maxGroupSize }: GpuTarget): Tile {
  const side = maxGroupSize >= 16 ? 16 : maxGroupSize >= 4 ? 8 : 4;
  return { rows: side, columns: side, depth: 4, ownRows: 4, ownColumns: 4, slices: 1, speed: 0.3 };
}

/** The most that a thread's sums may take of its registers. */
const MAX_SUM_BYTES = 256;
const MIN_PART_LENGTH = 256;
/** A second pass, in the multiply-adds that one compute unit does meanwhile. */
const PASS_COST = 500_000;

export function threadsOf(tile: Tile): number {
  return (tile.rows / tile.ownRows) * (tile.columns / tile.ownColumns) * tile.slices;
}

/** The quads of one line of a panel in shared memory. Lines along the depth get one more, to start in different banks. */
export function pitchOf(tile: Tile, extent: number, alongDepth: boolean): number {
  return alongDepth ? tile.depth / QUAD + 1 : extent / QUAD;
}

export function panelQuads(tile: Tile, extent: number, alongDepth: boolean): number {
  return pitchOf(tile, extent, alongDepth) * (alongDepth ? extent : tile.depth);
}

/** Shared memory holds the two panels in either layout, and at the end the slices' sums. */
export function sharedQuads(tile: Tile): number {
  const sums = tile.slices > 1 ? (tile.slices * tile.rows * tile.columns) / QUAD : 0;
  return Math.max(sums, panelQuads(tile, tile.rows, true) + panelQuads(tile, tile.columns, true));
}

/** Those of `tiles` that the device has room for, with sums of so many bytes. There is always one. */
export function fittingTiles(tiles: readonly Tile[], bytes: number, target: GpuTarget): Tile[] {
  const fitting = tiles.filter(
    (tile) =>
      threadsOf(tile) <= target.maxGroupSize &&
      sharedQuads(tile) * QUAD * bytes <= target.sharedBytes &&
      tile.ownRows * tile.ownColumns * bytes <= MAX_SUM_BYTES,
  );
  return fitting.length > 0 ? fitting : [lastResort(target)];
}

export function chooseGemmTiling(kernel: AnyGemm, target: GpuTarget): Tiling {
  return cheapestTiling(fittingTiles(TILES, BYTES[sumType(kernel)], target), gemmSizes(kernel), target);
}

/** The tiling that should end first. Large tiles do more with each load, but may leave compute units idle. */
export function cheapestTiling<T extends TileSize>(
  candidates: readonly T[],
  { batch, m, n, k }: GemmSizes,
  target: GpuTarget,
): Tiling<T> {
  const options = candidates.flatMap((tile) => {
    const tiles = batch * ceilDiv(m, tile.rows) * ceilDiv(n, tile.columns);
    const filling = Math.floor(Math.min((2 * target.computeUnits) / tiles, k / MIN_PART_LENGTH));
    return [1, Math.max(1, filling)].map((wanted) => {
      const partLength = ceilDiv(k, wanted * tile.depth) * tile.depth;
      const parts = ceilDiv(k, partLength);
      // A compute unit with a single group has nothing to do while that one waits for memory.
      const rounds = Math.max(1.5, ceilDiv(tiles * parts, target.computeUnits));
      const cost = (rounds * tile.rows * tile.columns * partLength) / tile.speed + (parts > 1 ? PASS_COST : 0);
      return { tile, parts, partLength, cost };
    });
  });
  return options.reduce((best, option) => (option.cost < best.cost ? option : best));
}

/** A group's work, as values of the index type. */
export interface TilePlace {
  readonly matrix: string;
  /** The first row and column. */
  readonly corner: readonly [string, string];
  /** Only where the inner axis is in parts. */
  readonly part: string | undefined;
  readonly innerStart: string;
  readonly innerEnd: string;
}

/** Launches a group for each tile and part. Those along a row of C are neighbours, unless `downFirst`. */
export function placeTile(
  builder: PassBuilder,
  kernel: AnyGemm,
  { tile, parts, partLength }: Omit<Tiling, 'tile'> & { readonly tile: Pick<TileSize, 'rows' | 'columns'> },
  downFirst = false,
): TilePlace {
  const { batch, m, n, k } = gemmSizes(kernel);
  const inOrder = <T>(pair: T[]): T[] => (downFirst ? pair.toReversed() : pair);
  const grid = [parts, batch, ...inOrder([ceilDiv(m, tile.rows), ceilDiv(n, tile.columns)])];
  const [part, matrix, ...tiles] = builder.unraveller(grid)(builder.launch(product(grid)));
  const [row, column] = inOrder(tiles);
  const length = builder.size(partLength);
  const innerStart = builder.index(`${part} * ${length}`);
  const partEnd = builder.index(`${innerStart} + ${length}`);
  return {
    matrix: matrix!,
    corner: [
      builder.index(`${row} * ${builder.toIndex(tile.rows)}`),
      builder.index(`${column} * ${builder.toIndex(tile.columns)}`),
    ],
    part: parts > 1 ? part : undefined,
    innerStart,
    innerEnd: builder.index(builder.op('min', builder.indexType, partEnd, builder.size(k))),
  };
}
