/** The checks in a kernel description, and the operand through which they report. */
import { BYTES } from './dtype.js';
import type { Checked, ExpressionKernelBase, KernelOperand } from './kinds/kind.js';
import type { Fault, Node, ReduceNode } from './node.js';

export interface Check {
  /** -1 for a scatter's or a scan's own. */
  readonly node: number;
  readonly fault: Fault;
}

/** In the order of their words: the nodes', then the kernel's own. */
export function checksOf(kernel: Checked & { readonly nodes?: readonly Node[]; readonly fault?: Fault }): Check[] {
  const { nodes = [], fault } = kernel;
  const checks = nodes.flatMap((node, place) => ('fault' in node ? [{ node: place, fault: node.fault }] : []));
  return fault ? [...checks, { node: -1, fault }] : checks;
}

/** The operand that holds a kernel's fault words, or -1. */
export function faultOperand(kernel: Checked): number {
  return kernel.faults ?? -1;
}

/** Gives a kernel with checks the operand for their words. */
export function withFaultWords<K extends Checked>(kernel: K): K {
  if (checksOf(kernel).length === 0) return kernel;
  const { operands } = kernel;
  const words: KernelOperand = { dtype: 'u32', strides: operands[0]!.strides.map(() => 0), align: 1, written: true };
  return { ...kernel, operands: [...operands, words], faults: operands.length };
}

/** The other way round. */
export function withoutFaultWords<K extends Checked>(kernel: K): K {
  const { faults, ...rest } = kernel;
  return faults === undefined ? kernel : ({ ...rest, operands: kernel.operands.slice(0, -1) } as unknown as K);
}

/** Whether a sum's terms have 16 bits at most, so that 2^15 of them cannot wrap. */
export function hasSmallTerms({ nodes, operands }: ExpressionKernelBase, { args }: ReduceNode): boolean {
  const term = nodes[args[0]!]!;
  if ('operand' in term) return BYTES[operands[term.operand]!.dtype] < 4;
  return term.op === 'narrow' || (term.op === 'cast' && nodes[term.args[0]!]!.type === 'bool');
}

export const WRAP_MARK_FACTORS = [0x9e3779b1, 0x85ebca6b] as const;

/** An odd hash of the number of an element. Those of two elements less than 2^31 apart differ. */
export function wrapMark(element: number): number {
  const spread = Math.imul(element, WRAP_MARK_FACTORS[0]) << 1;
  return Math.imul((spread ^ (spread >>> 15)) | 1, WRAP_MARK_FACTORS[1]);
}
