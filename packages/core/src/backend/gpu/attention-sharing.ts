/** How the attention of a few queries is shared out among groups and threads. The numbers were measured on an NVIDIA H100. */
import { BYTES } from '../../ir/dtype.js';
import type { AttentionKernel } from '../../ir/kernel.js';
import { K, lanesOf, Q, V } from './attention-pass.js';
import { ceilDiv, ceilPowerOfTwo, floorPowerOfTwo, groupSizeOf } from './geometry.js';
import type { GpuTarget } from './plan.js';

export interface Sharing {
  /** The elements of one load, and the threads that read one key. */
  readonly lanes: number;
  readonly members: number;
  readonly threads: number;
  /** The keys that a team takes in a step. */
  readonly stepKeys: number;
  /** A group's rows, of the queries of all the heads that share a key head. */
  readonly rows: number;
  /** The groups that share out the keys. A power of two. */
  readonly parts: number;
}

/** One group reads this much of a cache in about the time of a second launch. */
const UNSPLIT_BYTES = 2 ** 19;
const LEAST_PART_BYTES = 2 ** 15;
const MOST_PARTS = 64;
const MOST_ROWS = 4;
/** The threads that a compute unit has registers for. */
const UNIT_THREADS = 512;
/** The elements of K that a thread loads in a step. */
const STEP_ELEMENTS = 16;

/** The threads whose results are merged without shared memory. */
export function mergedThreads(members: number, threads: number, subgroupSize: number): number {
  return threads % subgroupSize === 0 ? Math.max(members, subgroupSize) : members;
}

export function chooseSharing(kernel: AttentionKernel, target: GpuTarget): Sharing {
  const { batch, heads, keyHeads, queries, size, valueSize } = kernel;
  const { computeUnits, subgroupSize } = target;
  const lanes = lanesOf(kernel, [Q, K, V]);
  const width = Math.max(size, valueSize);
  const members = Math.min(ceilPowerOfTwo(width / lanes), groupSizeOf(target, 32));
  const keys = Math.min(kernel.keys, kernel.causal ? (kernel.window ?? Infinity) + queries : Infinity);
  const bytes = keys * (size + valueSize) * BYTES[kernel.operands[K].dtype];
  const isShort = bytes <= UNSPLIT_BYTES;

  // Rows share what they read, unless that would leave compute units idle.
  const sharers = (heads / keyHeads) * queries;
  const groupsOf = (rows: number): number => batch * keyHeads * ceilDiv(sharers, rows);
  let rows = ceilDiv(sharers, ceilDiv(sharers, MOST_ROWS));
  while (isShort && rows > 1 && groupsOf(rows - 1) <= computeUnits) rows--;
  const filling = (2 * computeUnits) / groupsOf(rows);
  const parts = isShort ? 1 : floorPowerOfTwo(Math.min(filling, bytes / LEAST_PART_BYTES, MOST_PARTS));

  let stepKeys = floorPowerOfTwo(Math.min(4, STEP_ELEMENTS / (lanes * ceilDiv(width, lanes * members))));
  const room = Math.max(128, UNIT_THREADS / ceilDiv(groupsOf(rows) * parts, computeUnits));
  const useful = Math.max(32, ceilPowerOfTwo((keys * members) / (parts * stepKeys)));
  let threads = groupSizeOf(target, Math.min(room, useful));
  const sharedFloats = (): number =>
    rows * (threads / mergedThreads(members, threads, subgroupSize)) * (valueSize + 2) +
    (members > subgroupSize ? rows * stepKeys * threads : 0);
  while (4 * sharedFloats() > target.sharedBytes && stepKeys * threads > members) {
    if (threads > Math.max(members, 64) || stepKeys === 1) threads /= 2;
    else stepKeys /= 2;
  }
  return { lanes, members, threads, stepKeys, rows, parts };
}
