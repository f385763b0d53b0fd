import { faultOperand } from './checks.js';
import { BYTES } from './dtype.js';
import type { Kernel } from './kernel.js';
import { sizeOf } from './shape.js';
import { operandShape } from './span.js';

/** A written operand, and what it is computed from. */
export interface KernelOutput {
  readonly operand: number;
  readonly nodes: ReadonlySet<number>;
  /** The operands. */
  readonly sources: readonly number[];
  /** How many bytes are sure to be overwritten. */
  readonly overwrittenBytes: number;
}

/** The nodes that an output is computed from. */
function nodesBehind(kernel: Kernel, operand: number): Set<number> {
  if (!('nodes' in kernel)) return new Set();
  const needed = new Set(
    kernel.kind === 'scatter'
      ? [kernel.index, kernel.value]
      : kernel.stores.flatMap((store) => (store.operand === operand ? [store.node] : [])),
  );
  for (const node of needed) for (const arg of kernel.nodes[node]!.args) needed.add(arg);
  return needed;
}

function sourcesOf(kernel: Kernel, nodes: ReadonlySet<number>): number[] {
  if ('nodes' in kernel)
    return kernel.nodes.flatMap((node, id) => ('operand' in node && nodes.has(id) ? [node.operand] : []));
  return kernel.operands.flatMap(({ written }, operand) => (written && kernel.kind !== 'raw' ? [] : [operand]));
}

function overwrittenBytes(kernel: Kernel, operand: number): number {
  if (kernel.kind === 'scatter' || kernel.kind === 'raw') return 0;
  const { dtype, strides } = kernel.operands[operand]!;
  return BYTES[dtype] * sizeOf(operandShape(kernel, operand).filter((_, axis) => strides[axis] !== 0));
}

/** Fault words are no output. */
export function outputsOf(kernel: Kernel): KernelOutput[] {
  return kernel.operands.flatMap(({ written }, operand) => {
    if (!written || operand === faultOperand(kernel)) return [];
    const nodes = nodesBehind(kernel, operand);
    return { operand, nodes, sources: sourcesOf(kernel, nodes), overwrittenBytes: overwrittenBytes(kernel, operand) };
  });
}
