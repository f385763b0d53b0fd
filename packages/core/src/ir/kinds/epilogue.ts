/** Element-wise work that a product does on its sums, before it stores them. Gemms and convolutions share it. */
import { VALUE_TYPE, type DType, type ValueType } from '../dtype.js';
import type { Node } from '../node.js';
import type { Shape } from '../shape.js';
import { checkStores } from './expression.js';
import type { KernelOperand, KernelTarget } from './kind.js';
import type { MapKernel } from './map.js';
import { checkRank, checkWritten, demand } from './rules.js';

/**
 * Nodes that run at each position of the result. The last is stored. A `load` of operand 0 gives the sum, not yet rounded
 * to the result's dtype. Operands 1 to `inputs` are the kernel's last, with any strides over the result's shape. No node
 * is a `position`, `gather`, `philox`, `reduce` or check. Its scalars are all that the kernel has.
 */
export interface Epilogue {
  readonly inputs: number;
  readonly scalars: readonly ValueType[];
  readonly nodes: readonly Node[];
}

/** The first two operands are the factors, and the third is the result. Sums have the first factor's value type. */
export interface ProductBase {
  readonly operands: readonly [KernelOperand, KernelOperand, KernelOperand, ...KernelOperand[]];
  /** Without one, the result has the sums' value type. With one, it has any dtype. */
  readonly epilogue?: Epilogue;
}

export const PRODUCT_RESULT = 2;

/** The place of the first operand that only the epilogue reads. */
export function firstEpilogueInput({ operands, epilogue }: ProductBase): number {
  return operands.length - (epilogue?.inputs ?? 0);
}

export const epilogueScalars = ({ epilogue }: ProductBase): readonly DType[] => epilogue?.scalars ?? [];

/**
 * The epilogue as a kernel of its own over the result's `shape`, whose axes are not merged. Its operands are the sums, which
 * lie as the result does; then the epilogue's inputs; then the result. Without an epilogue, it only rounds.
 */
export function epilogueAsMap(kernel: ProductBase, shape: Shape): MapKernel {
  const { operands } = kernel;
  const type = VALUE_TYPE[operands[0].dtype];
  const { scalars = [], nodes = [{ op: 'load', type, args: [], operand: 0 }] as const } = kernel.epilogue ?? {};
  const inputs = operands.slice(firstEpilogueInput(kernel));
  const result = operands[PRODUCT_RESULT];
  return {
    kind: 'map',
    shape,
    operands: [{ ...result, dtype: type, written: false }, ...inputs, result],
    scalars,
    nodes,
    stores: [{ operand: inputs.length + 1, node: nodes.length - 1 }],
  };
}

const NOT_IN_EPILOGUES: readonly Node['op'][] = ['position', 'gather', 'philox', 'reduce', 'checkIndex', 'failIf'];

export const fitsEpilogue = ({ op }: Node): boolean => !NOT_IN_EPILOGUES.includes(op);

/** `own` operands come before the epilogue's. */
export function checkProduct(kernel: ProductBase, own: number, shape: Shape, target: KernelTarget): void {
  const { operands, epilogue } = kernel;
  checkRank(kernel, shape, shape.length);
  checkWritten(kernel, [PRODUCT_RESULT]);
  demand(firstEpilogueInput(kernel) === own, "a product must have its own operands, and then its epilogue's");
  demand(operands.length <= target.limits.operands, `a product may have ${target.limits.operands} operands at most`);
  const nodes = epilogue?.nodes;
  demand(!nodes || (nodes.length > 0 && nodes.every(fitsEpilogue)), 'an epilogue must have element-wise nodes only');
  checkStores(epilogueAsMap(kernel, shape), target);
}
