/** What each output of a kernel rests on, so that a fault reaches the readers of that output and no others. */
import { checksOf } from '../ir/checks.js';
import { outputsOf, type KernelOutput } from '../ir/footprint.js';
import type { Kernel } from '../ir/kernel.js';
import type { Fault } from '../ir/node.js';
import type { Block } from '../memory/block.js';
import type { FaultTable } from '../memory/fault-table.js';
import type { Suspicion } from '../memory/suspicion.js';

interface Output extends Omit<KernelOutput, 'nodes'> {
  /** The places of the kernel's checks that it rests on. */
  readonly checks: readonly number[];
  /** Set while a launch is followed. */
  next: Suspicion | null;
}

function flowsOf(kernel: Kernel): Output[] {
  const checks = checksOf(kernel);
  return outputsOf(kernel).map(({ operand, nodes, sources, overwrittenBytes }) => {
    const own = checks.flatMap(({ node }, place) => (node < 0 || nodes.has(node) ? [place] : []));
    return { operand, sources, checks: own, overwrittenBytes, next: null };
  });
}

export class FaultFlow {
  /** For each of the kernel's checks. */
  readonly faults: readonly Fault[];
  /** Most kernels never meet a suspicion, and so never need these. */
  #outputs: readonly Output[] | undefined;

  constructor(readonly kernel: Kernel) {
    this.faults = checksOf(kernel).map(({ fault }) => fault);
  }

  /**
   * Follows one launch on these blocks, one for each operand, and tells whether any suspicion changed. `bit` is its
   * first check's, or -1 if all have passed. With `onlyAdding`, a block that it overwrites keeps what it rested on.
   */
  follow(table: FaultTable, blocks: readonly Block[], bit: number, onlyAdding: boolean = false): boolean {
    if (this.kernel.kind === 'collective') table.sent(blocks[0]!);
    this.#outputs ??= flowsOf(this.kernel);
    for (const output of this.#outputs) {
      let suspicion = bit < 0 || output.checks.length === 0 ? null : table.suspect(bit, output.checks);
      for (const source of output.sources) suspicion = table.including(suspicion, blocks[source]!);
      output.next = suspicion;
    }
    // Only now, since one output may take the place of another's source.
    let changed = false;
    for (const output of this.#outputs) {
      const { memory } = blocks[output.operand]!;
      const before = memory.suspicion;
      table.written(memory, onlyAdding ? -1 : output.overwrittenBytes, output.next);
      changed ||= memory.suspicion !== before;
      output.next = null;
    }
    return changed;
  }
}
