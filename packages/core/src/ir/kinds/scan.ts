import { isInteger } from '../dtype.js';
import type { Fault } from '../node.js';
import { withMergedRows } from '../normalize.js';
import { SHAPED, type Checked, type KernelOperand, type Kind } from './kind.js';
import { checkDistinctElements, checkRank, checkWritten, demand, isSummable } from './rules.js';

/**
 * The inclusive running sum, product or maximum along the last axis of `shape` (rank 2 or more). The operands are the
 * input and the output, of one dtype: `f32`, `f64` or a 32- or 64-bit integer. Integers wrap, and NaN propagates. A float
 * sum's error stays near that of pairwise summation.
 */
export interface ScanKernel extends Checked {
  readonly kind: 'scan';
  readonly reducer: 'sum' | 'prod' | 'max';
  readonly shape: readonly number[];
  readonly operands: readonly [KernelOperand, KernelOperand, ...KernelOperand[]];
  /** Makes a sum of integers a check, which fails where any exact running sum does not fit. */
  readonly fault?: Fault;
}

export const SCAN_KIND: Kind<ScanKernel> = { ...SHAPED, normalize: withMergedRows };

export function validateScan(kernel: ScanKernel): void {
  const [input, output] = kernel.operands;
  checkRank(kernel, kernel.shape, 2);
  checkWritten(kernel, [1]);
  demand(
    input.dtype === output.dtype && isSummable(input.dtype),
    "a scan's operands must have one 32- or 64-bit dtype",
  );
  demand((kernel.faults ?? kernel.operands.length) === 2, 'a scan must have one input and one output');
  demand(!kernel.fault || (kernel.reducer === 'sum' && isInteger(input.dtype)), 'a checked scan must add integers');
  checkDistinctElements(kernel.shape, output);
}
