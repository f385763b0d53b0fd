/** How a product on subgroup matrices is cut up. */
import { cheapestTiling, gemmSizes, type AnyGemm, type GpuTarget, type Tiling } from '@custos/core/backend';
import type { MatrixUnit } from './units.js';

/** Shared memory is made of slots of 16 bytes. */
export const HALVES_PER_SLOT = 8;
export const SUMS_PER_SLOT = 4;

interface Arrangement {
  /** The group's subgroups, and the matrices of sums that each holds, down and across. */
  readonly subgroups: readonly [number, number];
  readonly own: readonly [number, number];
  /** The instructions along the inner axis for each panel. */
  readonly steps: number;
  /** Its rate, over that of the best tile without subgroup matrices. */
  readonly speed: number;
}

export interface MatrixTile extends Arrangement {
  readonly rows: number;
  readonly columns: number;
  readonly depth: number;
  readonly threads: number;
}

/** The speeds were measured on an NVIDIA H100. A second buffer for the panels made each several times slower. */
const ARRANGEMENTS: readonly Arrangement[] = [
  { subgroups: [2, 2], own: [4, 4], steps: 2, speed: 6 },
  { subgroups: [2, 2], own: [2, 2], steps: 4, speed: 4 },
  { subgroups: [1, 4], own: [1, 1], steps: 8, speed: 1.5 },
];

/** The slots from one line to the next. One more than it fills makes neighbouring lines start in different banks. */
export function pitchOf(length: number, perSlot: number): number {
  return length / perSlot + 1;
}

/** Enough for a panel in either layout. */
export function panelSlots(extent: number, depth: number): number {
  return (extent * depth) / HALVES_PER_SLOT + Math.max(extent, depth);
}

/** Shared memory holds the panels, and at the end one row of matrices from each subgroup. */
export function sharedSlots({ rows, columns, depth, own }: MatrixTile): number {
  return Math.max(
    panelSlots(rows, depth) + panelSlots(columns, depth),
    (rows / own[0]) * pitchOf(columns, SUMS_PER_SLOT),
  );
}

export function chooseMatrixTiling(
  kernel: AnyGemm,
  { M, N, K }: MatrixUnit,
  target: GpuTarget,
): Tiling<MatrixTile> | undefined {
  const tiles = ARRANGEMENTS.map((arrangement): MatrixTile => {
    const { subgroups, own, steps } = arrangement;
    const [rows, columns] = [subgroups[0] * own[0] * M, subgroups[1] * own[1] * N];
    return {
      ...arrangement,
      rows,
      columns,
      depth: steps * K,
      threads: subgroups[0] * subgroups[1] * target.subgroupSize,
    };
  }).filter((tile) => tile.threads <= target.maxGroupSize && 16 * sharedSlots(tile) <= target.sharedBytes);
  return tiles.length > 0 ? cheapestTiling(tiles, gemmSizes(kernel), target) : undefined;
}
