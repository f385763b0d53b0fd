/** How a product with few rows is spread over threads. */
import { BYTES } from '../../ir/dtype.js';
import { factorOf, gemmSizes, sumType, type AnyGemm } from './gemm-operands.js';
import type { PlanContext } from './builder.js';
import { ceilDiv, ceilPowerOfTwo, floorPowerOfTwo, groupSizeOf } from './geometry.js';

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

export function chooseThinLayout(kernel: AnyGemm, { target, dialect }: PlanContext): ThinLayout | undefined {
  const { batch, m, n, k } = gemmSizes(kernel);
  if (m > 16 || n < 16 || k < 32) return undefined;
  const { alongDepth, lanes } = factorOf(kernel, 1);
  const quantized = kernel.kind === 'quantizedGemm';
  const bytes = BYTES[sumType(kernel)];
  const columns = alongDepth ? (quantized ? 8 : 4) : Math.min(lanes, 8);
  const rows = Math.min(ceilPowerOfTwo(m), 128 / bytes / columns);
  const depth = alongDepth ? lanes : Math.min(4, k & -k);
  const shuffles = dialect.shuffleXor && target.subgroupSize > 0 ? target.subgroupSize : 1;
  const size = groupSizeOf(target, Math.min(256, (target.sharedBytes * shuffles) / (rows * columns * bytes)));
  const allTeams = batch * ceilDiv(m, rows) * ceilDiv(n, columns);
  const wanted = Math.min(ceilPowerOfTwo(k / depth), floorPowerOfTwo((target.computeUnits * 1024) / allTeams));
  const members = Math.min(alongDepth ? size : Math.max(1, size / 4), Math.max(alongDepth ? 32 : 8, wanted));
  const inner = alongDepth ? Math.min(members, 32) : 1;
  const parts = Math.max(1, Math.floor(Math.min(wanted / members, k / depth / members / 16)));
  return { rows, columns, depth, outer: members / inner, teams: size / members, inner, parts };
}
