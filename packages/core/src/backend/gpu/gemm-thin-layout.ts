/** How a product with few rows is spread over threads. */
import { BYTES } from '../../ir/dtype.js';
import { threadsToFill } from './access.js';
import { factorOf, gemmSizes, sumType, type AnyGemm } from './gemm-operands.js';
import type { PlanContext } from './builder.js';
import { ceilDiv, ceilPowerOfTwo, floorPowerOfTwo, groupSizeOf } from './geometry.js';
import type { GpuTarget } from './plan.js';

/**
 * A team of threads shares out the inner axis in chunks. A group's threads are numbered `[outer, teams, inner]`, and a
 * team has `outer × inner` members. All but `parts` are powers of two.
 */
export interface ThinLayout {
  /** The part of C that a team computes, and the part of the inner axis that a thread takes at a time. */
  readonly rows: number;
  readonly columns: number;
  readonly depth: number;
  readonly outer: number;
  readonly teams: number;
  readonly inner: number;
  readonly parts: number;
}

const MAX_ROWS = 16;
/** Below these, the threads of a group would mostly idle. */
const MIN_COLUMNS = 16;
const MIN_INNER = 32;
/** The most that a thread's sums may take of its registers. */
const MAX_SUM_BYTES = 128;
/** The threads of a team that read side by side. */
const NEIGHBOURS = 32;
/** A second pass pays only if it makes this many parts, and each thread still has this many chunks. */
const MIN_PARTS = 4;
const MIN_PART_STEPS = 2;

/** What a thread holds and how threads gather by preference, as measured on an NVIDIA H100. */
interface Preference extends Pick<ThinLayout, 'rows' | 'columns' | 'depth'> {
  /** The members of a team where there are teams enough to fill the device, and the least threads of a group. */
  readonly members: number;
  readonly threads: number;
}

function preferenceOf(kernel: AnyGemm, { computeUnits }: GpuTarget): Preference {
  const { m, n, k } = kernel;
  const { alongDepth, lanes } = factorOf(kernel, 1);
  const rowsWith = (columns: number): number =>
    Math.min(ceilPowerOfTwo(m), MAX_SUM_BYTES / BYTES[sumType(kernel)] / columns);
  if (kernel.kind === 'quantizedGemm') {
    // Each team rounds X anew, so it takes more columns where that leaves teams enough.
    const columns = m > 1 ? 16 : n >= 64 * computeUnits ? 8 : 4;
    return { rows: rowsWith(columns), columns, depth: lanes, members: 64, threads: m > 1 ? 128 : 64 };
  }
  if (!alongDepth) {
    const columns = Math.min(lanes, 8);
    return { rows: rowsWith(columns), columns, depth: Math.min(4, k & -k), members: 32, threads: 256 };
  }
  const many = m > 4;
  return { rows: rowsWith(4), columns: 4, depth: lanes, members: many ? 32 : 128, threads: many ? 256 : 128 };
}

/** Nothing, where the product is not thin. */
export function chooseThinLayout(kernel: AnyGemm, { target, dialect }: PlanContext): ThinLayout | undefined {
  const { batch, m, n, k } = gemmSizes(kernel);
  if (m > MAX_ROWS || n < MIN_COLUMNS || k < MIN_INNER) return undefined;
  const { alongDepth } = factorOf(kernel, 1);
  const { rows, columns, depth, ...preferred } = preferenceOf(kernel, target);
  const chunks = k / depth;
  const allTeams = batch * ceilDiv(m, rows) * ceilDiv(n, columns);
  const filling = floorPowerOfTwo(threadsToFill(target) / 2 / allTeams);
  // The sums of each subgroup, or of each thread where there are none, end in shared memory.
  const sharers = (dialect.shuffleXor && target.subgroupSize) || 1;
  const most = groupSizeOf(
    target,
    Math.min(256, (target.sharedBytes * sharers) / (rows * columns * BYTES[sumType(kernel)])),
  );
  // Across the inner axis it takes two teams to read a whole sector of memory.
  const largest = Math.max(1, alongDepth ? most : most / 2);
  const members = Math.min(largest, ceilPowerOfTwo(chunks), Math.max(preferred.members, filling));
  const inner = alongDepth ? Math.min(members, NEIGHBOURS) : 1;
  const teams = Math.max(1, Math.min(Math.min(most, preferred.threads) / members, ceilPowerOfTwo(n / columns)));
  const parts = Math.floor(Math.min(filling, chunks / MIN_PART_STEPS) / members);
  return { rows, columns, depth, outer: members / inner, teams, inner, parts: parts >= MIN_PARTS ? parts : 1 };
}
