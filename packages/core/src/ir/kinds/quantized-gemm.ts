import { VALUE_TYPE } from '../dtype.js';
import { showShape } from '../shape.js';
import { checkProduct, epilogueScalars, type ProductBase } from './epilogue.js';
import { PLAIN, type KernelTarget, type Kind } from './kind.js';
import { demand, isPositive, MAX_I32 } from './rules.js';

/** What the group size of a quantised gemm is a multiple of. */
export const QUANTIZED_BLOCK = 32;

/**
 * `Y = X × Wᵀ`, where each weight is `scale × level + offset`. The operands, each with two strides of which the last is 1:
 * 0. X, `[m, k]`: `f32`, `f16` or `bf16`. Its rows do not overlap.
 * 1. The levels, `u32` `[n, k × bits / 32]`, contiguous. They are unsigned, and a word's first is in its lowest bits.
 * 2. Y, `[m, n]`, contiguous.
 * 3. The ranges, `u32` `[n, k / groupSize]`, contiguous: a group's `bf16` scale in the lower half, its offset in the upper.
 *
 * A backend may round X to 8 bits, with a scale for each 32 elements, or round the weights to X's dtype. A row of X that
 * has a NaN or an infinity gives no finite sum.
 */
export interface QuantizedGemmKernel extends ProductBase {
  readonly kind: 'quantizedGemm';
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly bits: 4 | 8;
  /** A multiple of `QUANTIZED_BLOCK` that divides `k`. */
  readonly groupSize: number;
}

export const QUANTIZED_GEMM_KIND: Kind<QuantizedGemmKernel> = {
  ...PLAIN,
  operandShape: ({ m, n, k, bits, groupSize }, operand) =>
    [
      [m, k],
      [n, (k * bits) / 32],
      [m, n],
      [n, k / groupSize],
    ][operand] ?? [m, n],
  scalarTypes: epilogueScalars,
  work: ({ m, n, k }) => m * n * k,
  heading: ({ m, n, k, bits }) => `gemm ${showShape([m, k])} × ${showShape([k, n])} in ${bits} bits`,
};

export function validateQuantizedGemm(kernel: QuantizedGemmKernel, target: KernelTarget): void {
  const { m, n, k, groupSize, operands } = kernel;
  checkProduct(kernel, 4, [m, n], target);
  demand(isPositive(k) && Math.max(m, n, k) <= MAX_I32, "a gemm's sizes must be positive, and fit an i32");
  demand(
    isPositive(groupSize) && groupSize % QUANTIZED_BLOCK === 0 && k % groupSize === 0,
    `a group's size must be a multiple of ${QUANTIZED_BLOCK} that divides the inner size`,
  );
  demand(
    VALUE_TYPE[operands[0].dtype] === 'f32' && operands[1].dtype === 'u32' && operands[3]!.dtype === 'u32',
    'a quantised gemm must multiply floats of 32 bits or fewer by u32 words',
  );
  operands.slice(0, 4).forEach(({ strides: [row, column] }, operand) => {
    const length = QUANTIZED_GEMM_KIND.operandShape(kernel, operand)[1]!;
    const fits = operand === 0 ? row! >= length && row! <= MAX_I32 : row === length;
    demand(column === 1 && fits, "a quantised gemm's operands must lie row by row");
  });
}
