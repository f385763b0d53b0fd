/** How a matrix product is cut up among groups and threads. */
import { BYTES, VALUE_TYPE } from '../../ir/dtype.js';
import type { GemmKernel } from '../../ir/kernel.js';
import { ceilDiv } from './geometry.js';
import type { GpuTarget } from './plan.js';

/** Everything moves in fours, which is one access to shared or global memory. */
export const QUAD = 4;

export interface Tile {
  /** The part of C that a group computes. */
  readonly rows: number;
  readonly columns: number;
  /** The part of the inner axis that is in shared memory at a time. */
  readonly depth: number;
  /** The part of C that a thread holds. */
  readonly ownRows: number;
  readonly ownColumns: number;
  /** The sets of threads that share out the depth. Each sums the whole tile, so a small tile still fills a group. */
  readonly slices: number;
  /** Its rate on a full device, as a fraction of the largest tile's. */
  readonly speed: number;
}

export interface GemmTiling {
  readonly tile: Tile;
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

/** The tiling that should end first. Large tiles do more with each load, but may leave compute units idle. */
export function chooseGemmTiling({ batch, m, n, k, operands }: GemmKernel, target: GpuTarget): GemmTiling {
  const bytes = BYTES[VALUE_TYPE[operands[0].dtype]];
  const fits = (tile: Tile): boolean =>
    threadsOf(tile) <= target.maxGroupSize &&
    sharedQuads(tile) * QUAD * bytes <= target.sharedBytes &&
    tile.ownRows * tile.ownColumns * bytes <= MAX_SUM_BYTES;
  const fitting = TILES.filter(fits);
  const options = (fitting.length > 0 ? fitting : [lastResort(target)]).flatMap((tile) => {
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
