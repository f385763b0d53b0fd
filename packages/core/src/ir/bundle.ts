import { kindOf, type Kernel, type KernelOperand } from './kernel.js';

/**
 * Kernels that one command runs, with the same outcome as if they ran one after another. Its operands and its scalars are
 * those of the parts, in order, fault words included. Core offers one only to a backend that has `bundles`.
 */
export interface Bundle {
  readonly kind: 'bundle';
  readonly parts: readonly Kernel[];
  readonly operands: readonly KernelOperand[];
  /** For each operand, the first that has the same `Ptr` in every command. */
  readonly buffers: readonly number[];
  /** The first that also has the same offset and dtype. */
  readonly places: readonly number[];
  /** The first that it may overlap. In all three lists, fault words stand alone. */
  readonly memories: readonly number[];
}

/** A kernel, and where its operands and scalars begin among a command's. */
export interface BundlePart<K extends Kernel = Kernel> {
  readonly kernel: K;
  readonly firstOperand: number;
  readonly firstScalar: number;
}

/** A kernel by itself is one part. */
export function partsOf(whole: Kernel | Bundle): BundlePart[] {
  let [firstOperand, firstScalar] = [0, 0];
  return (whole.kind === 'bundle' ? whole.parts : [whole]).map((kernel) => {
    const part = { kernel, firstOperand, firstScalar };
    firstOperand += kernel.operands.length;
    firstScalar += kindOf(kernel).scalarTypes(kernel).length;
    return part;
  });
}
