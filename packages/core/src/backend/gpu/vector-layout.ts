/** How products with one row are spread over threads. */
import { codeSizeOf } from '../../ir/code-size.js';
import { ceilDiv, ceilPowerOfTwo, floorPowerOfTwo, groupSizeOf } from './geometry.js';
import type { GpuTarget } from './plan.js';
import { TUNING } from './tuning.js';
import type { VectorProducts } from './vector-products.js';

/** The most elements of the row that a thread keeps. */
const MOST_ELEMENTS = 64;
const MOST_SHARED_FLOATS = 2048;
/** Without subgroups, every thread's sums go through shared memory. */
const GROUP_WITHOUT_SUBGROUPS = 128;

export interface StrandLayout {
  /** The rows of each matrix that a group takes in a step, and the most that it takes in all. Powers of two. */
  readonly rows: number;
  readonly mostRows: number;
  readonly steps: number;
  readonly groups: number;
}

export interface VectorLayout {
  readonly groupSize: number;
  /** How many vectors of each row a thread takes. Only the last may lie past the end. */
  readonly vectors: number;
  readonly strands: readonly StrandLayout[];
}

/** `undefined` where a thread would have too much to do, unless `anyhow`. */
export function chooseVectorLayout(
  { prologue, strands }: VectorProducts,
  target: GpuTarget,
  anyhow = false,
): VectorLayout | undefined {
  const { k, format } = strands[0]![0]!;
  const chunks = k / format.depth;
  const subgroup = Math.max(1, target.subgroupSize);
  const usual = Math.min(ceilPowerOfTwo(k / Math.max(TUNING.vectorElements, format.depth)), TUNING.vectorGroup);
  const wanted = Math.max(32, subgroup, usual, ceilPowerOfTwo(k / MOST_ELEMENTS));
  const groupSize = groupSizeOf(target, Math.min(wanted, subgroup > 1 ? 512 : GROUP_WITHOUT_SUBGROUPS));
  const vectors = ceilDiv(chunks, groupSize);
  const elements = vectors * format.depth;
  const prologueCode = prologue ? elements * codeSizeOf(prologue.part.kernel.nodes) : 0;
  if (!anyhow && (elements > MOST_ELEMENTS || prologueCode > 4 * TUNING.unrolledCost)) return undefined;

  const sizes = strands.map((strand) => ({
    n: strand[0]!.n,
    matrices: strand.flatMap((each) => each.matrices).length,
  }));
  const allRows = sizes.reduce((sum, { n, matrices }) => sum + n * matrices, 0);
  const copies = groupSize % subgroup === 0 ? groupSize / subgroup : groupSize;
  const sharedFloats = Math.min(MOST_SHARED_FLOATS, target.sharedBytes / 8) / strands.length;
  // Each group runs the prologue, so there are no more of them than keep the memory busy.
  const share = (allRows * groupSize) / (target.computeUnits * TUNING.vectorThreadsPerUnit);
  const layouts = sizes.map(({ n, matrices }) => {
    const mostRows = floorPowerOfTwo(Math.min(groupSize, sharedFloats / (copies * matrices)));
    const atOnce = Math.min(TUNING.vectorLoads / vectors, Math.max(2, ceilPowerOfTwo(share))) / matrices;
    const rows = Math.min(floorPowerOfTwo(atOnce), mostRows);
    const steps = Math.min(ceilDiv(share, rows * matrices), mostRows / rows);
    return { rows, mostRows, steps, groups: ceilDiv(n, rows * steps) };
  });
  return { groupSize, vectors, strands: layouts };
}
