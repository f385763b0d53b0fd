/** What the kinds that hold nodes share: map, reduce and scatter. */
import { BYTES, VALUE_TYPE } from '../dtype.js';
import { SHAPED, type IndexedAccess, type KernelTarget, type KernelWithNodes, type Store } from './kind.js';
import { isWellTyped } from './node-types.js';
import { checkWritten, demand } from './rules.js';

type Storing = KernelWithNodes & { readonly stores: readonly Store[] };

export const EXPRESSION = {
  ...SHAPED,
  indexed: ({ nodes }: KernelWithNodes): IndexedAccess[] =>
    nodes.flatMap((node) =>
      node.op === 'gather' ? { operand: node.operand, index: node.args[0]!, stride: node.stride } : [],
    ),
  scalarTypes: ({ scalars }: KernelWithNodes): KernelWithNodes['scalars'] => scalars,
};

/** Whether, from one address, each position would load the very element that it stores. */
export function isInStep(kernel: KernelWithNodes, written: number, other: number): boolean {
  const [output, input] = [kernel.operands[written]!, kernel.operands[other]!];
  return (
    written !== kernel.faults &&
    !input.written &&
    BYTES[input.dtype] === BYTES[output.dtype] &&
    input.strides.every((stride, axis) => stride === output.strides[axis] || kernel.shape[axis] === 1) &&
    !kernel.nodes.some((node) => node.op === 'gather' && node.operand === other)
  );
}

/** `results` are the nodes that the kernel stores. */
export function checkNodes(
  kernel: KernelWithNodes,
  results: readonly number[],
  { dtypes, limits }: KernelTarget,
): void {
  const counts = {
    operands: kernel.faults ?? kernel.operands.length,
    scalars: kernel.scalars.length,
    nodes: kernel.nodes.length,
    reductions: kernel.nodes.filter(({ op }) => op === 'reduce').length,
  };
  for (const [what, count] of Object.entries(counts) as [keyof typeof counts, number][]) {
    demand(count <= limits[what], `a ${kernel.kind} kernel has ${count} ${what}; the device allows ${limits[what]}`);
  }
  const usedNodes = new Set(results);
  const readOperands = new Set<number>();
  const usedScalars = new Set<number>();
  kernel.nodes.forEach((node, index) => {
    const name = `node ${index} (${node.op} of ${node.type})`;
    demand(dtypes.includes(node.type), `${name} must have a type that the device has`);
    demand(
      node.args.every((arg) => arg >= 0 && arg < index),
      `${name} must name earlier nodes only`,
    );
    demand(isWellTyped(kernel, node, dtypes), `${name} must have the arguments and types that its operation takes`);
    for (const arg of node.args) usedNodes.add(arg);
    if ('operand' in node) readOperands.add(node.operand);
    if ('slot' in node) usedScalars.add(node.slot);
  });
  demand(
    results.every((node) => node < kernel.nodes.length),
    'every stored node must exist',
  );
  demand(usedNodes.size === kernel.nodes.length, 'every node must be used');
  demand(usedScalars.size === kernel.scalars.length, 'every scalar must be used');
  demand(
    kernel.operands.every(({ written }, operand) => written || readOperands.has(operand)),
    'every operand must be used',
  );
}

export function checkStores(kernel: Storing, target: KernelTarget): void {
  const { stores, nodes, operands } = kernel;
  const [written, stored] = [stores.map(({ operand }) => operand), stores.map(({ node }) => node)];
  checkWritten(kernel, written);
  checkNodes(kernel, stored, target);
  demand(
    stores.every(({ operand, node }) => nodes[node]!.type === VALUE_TYPE[operands[operand]!.dtype]),
    "a stored node must have its operand's value type",
  );
}
