/** What a kernel touches, as follows from its kind. */
import { checksOf, faultOperand } from './checks.js';
import { BYTES } from './dtype.js';
import { kindOf, type Kernel } from './kernel.js';
import { sizeOf } from './shape.js';
import { spanOf, type Span } from './span.js';

/** Everything that each operand can touch, whatever indices a gather or scatter meets. */
export function operandSpans(kernel: Kernel): Span[] {
  const kind = kindOf(kernel);
  const direct = kernel.operands.map(({ strides }, operand) => spanOf(kind.operandShape(kernel, operand), strides));
  if ('faults' in kernel) direct[kernel.faults] = { first: 0, last: checksOf(kernel).length - 1 };
  if (!('nodes' in kernel)) return direct;
  const spans = [...direct];
  for (const { operand, index, stride } of kind.indexed(kernel)) {
    const check = kernel.nodes[index]!;
    const reach = check.op === 'checkIndex' ? Math.max(0, check.extent - 1) * stride : 0;
    spans[operand] = {
      first: Math.min(spans[operand]!.first, direct[operand]!.first + reach),
      last: Math.max(spans[operand]!.last, direct[operand]!.last + reach),
    };
  }
  return spans;
}

/** An indexed operand may give another element at each position, even where its stride is 0. */
function touchedBytes(kernel: Kernel, operand: number, indexed: boolean): number {
  const { dtype, strides } = kernel.operands[operand]!;
  const shape = kindOf(kernel).operandShape(kernel, operand);
  return BYTES[dtype] * sizeOf(shape.filter((_, axis) => indexed || strides[axis] !== 0));
}

/** The least traffic that a kernel needs: each distinct element of each operand, once. */
export function trafficOf(kernel: Kernel): number {
  const accesses = kindOf(kernel).indexed(kernel);
  const indexed = new Set(accesses.map(({ operand }) => operand));
  return kernel.operands.reduce((total, _, operand) => total + touchedBytes(kernel, operand, indexed.has(operand)), 0);
}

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
  const stores = kindOf(kernel).stores(kernel);
  const needed = new Set(stores.flatMap((store) => (store.operand === operand ? [store.node] : [])));
  for (const node of needed) for (const arg of kernel.nodes[node]!.args) needed.add(arg);
  return needed;
}

function sourcesOf(kernel: Kernel, nodes: ReadonlySet<number>): number[] {
  if ('nodes' in kernel)
    return kernel.nodes.flatMap((node, id) => ('operand' in node && nodes.has(id) ? [node.operand] : []));
  return kernel.operands.flatMap(({ written }, operand) => (written && kindOf(kernel).overwrites ? [] : [operand]));
}

/** Fault words are no output. */
export function outputsOf(kernel: Kernel): KernelOutput[] {
  return kernel.operands.flatMap(({ written }, operand) => {
    if (!written || operand === faultOperand(kernel)) return [];
    const nodes = nodesBehind(kernel, operand);
    const overwrittenBytes = kindOf(kernel).overwrites ? touchedBytes(kernel, operand, false) : 0;
    return { operand, nodes, sources: sourcesOf(kernel, nodes), overwrittenBytes };
  });
}
