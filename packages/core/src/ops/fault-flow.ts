/** What each output of a kernel rests on, so that a fault reaches the readers of that output and no others. */
import { checksOf } from '../ir/checks.js';
import { BYTES } from '../ir/dtype.js';
import type { Kernel } from '../ir/kernel.js';
import type { Fault } from '../ir/node.js';
import { sizeOf } from '../ir/shape.js';
import { operandShape } from '../ir/span.js';
import type { Block } from '../memory/block.js';
import type { FaultTable } from '../memory/fault-table.js';
import type { Suspicion } from '../memory/suspicion.js';

interface Output {
  readonly operand: number;
  /** The operands that it is computed from. */
  readonly sources: readonly number[];
  /** A bit for each of the kernel's checks that it rests on; `null` for none. */
  readonly checks: bigint | null;
  /** How many bytes are sure to be overwritten. */
  readonly bytes: number;
  /** Set while a launch is followed. */
  next: Suspicion | null;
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

export class FaultFlow {
  /** For each of the kernel's checks. */
  readonly faults: readonly Fault[];
  readonly #outputs: readonly Output[];

  constructor(kernel: Kernel) {
    const checks = checksOf(kernel);
    this.faults = checks.map(({ fault }) => fault);
    this.#outputs = kernel.operands.flatMap(({ written }, operand) => {
      if (!written) return [];
      const nodes = nodesBehind(kernel, operand);
      const mask = checks.reduce(
        (bits, { node }, bit) => (node < 0 || nodes.has(node) ? bits | (1n << BigInt(bit)) : bits),
        0n,
      );
      const bytes = overwrittenBytes(kernel, operand);
      return [{ operand, sources: sourcesOf(kernel, nodes), checks: mask || null, bytes, next: null }];
    });
  }

  /** Follows one launch on these blocks, one for each operand. `bit` is its first check's, or -1 if all have passed. */
  follow(table: FaultTable, blocks: readonly Block[], bit: number): void {
    for (const output of this.#outputs) {
      let suspicion = bit < 0 || output.checks === null ? null : table.suspect(bit, output.checks);
      for (const source of output.sources) suspicion = table.including(suspicion, blocks[source]!);
      output.next = suspicion;
    }
    // Only now, since one output may take the place of another's source.
    for (const output of this.#outputs) {
      table.written(blocks[output.operand]!, output.bytes, output.next);
      output.next = null;
    }
  }
}
