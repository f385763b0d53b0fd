import type { Backend, Command, Program } from '../backend/contract.js';
import { withFaultWords } from '../ir/checks.js';
import { BYTES } from '../ir/dtype.js';
import type { Kernel } from '../ir/kernel.js';
import { normalize } from '../ir/normalize.js';
import { operandShape } from '../ir/span.js';
import { FaultTable } from '../memory/fault-table.js';

/** One kernel launch, as a profile sees it. */
export interface TimedLaunch {
  readonly name: string;
  readonly bytes: number;
  readonly milliseconds: Promise<number>;
}

/** The least traffic that a kernel needs: each distinct element of each operand, once. */
export function trafficOf(kernel: Kernel): number {
  const gathered = new Set(
    'nodes' in kernel ? kernel.nodes.flatMap((n) => (n.op === 'gather' ? [n.operand] : [])) : [],
  );
  if (kernel.kind === 'scatter') gathered.add(kernel.target);
  return kernel.operands.reduce((total, { dtype, strides }, operand) => {
    const lengths = operandShape(kernel, operand).filter((_, axis) => strides[axis] !== 0 || gathered.has(operand));
    return total + lengths.reduce((bytes, length) => bytes * length, BYTES[dtype]);
  }, 0);
}

/** The one way from core to a backend's kernels. It counts launches, and times them while a profile is taken. */
export class Launcher {
  launches = 0;
  profile: TimedLaunch[] | null = null;
  readonly faults: FaultTable;

  constructor(readonly backend: Backend) {
    this.faults = new FaultTable(backend);
  }

  compile(kernel: Kernel): Program {
    const normal = withFaultWords(normalize(kernel));
    return normal.kind === 'gemm' ? this.backend.gemm(normal) : this.backend.compile(normal);
  }

  async precompile(kernel: Kernel, aliases: readonly number[]): Promise<Program> {
    if (!this.backend.precompile) return this.compile(kernel);
    const normal = withFaultWords(normalize(kernel));
    const withWords = normal.operands.map((_, operand) => aliases[operand] ?? operand);
    return this.backend.precompile(normal, withWords);
  }

  submitTimed(name: string, bytes: number, command: Command): void {
    const milliseconds = this.backend.timed(command);
    // The profile reports a failure when it is awaited; one that is abandoned must not end the process.
    milliseconds.catch(() => undefined);
    this.profile!.push({ name, bytes, milliseconds });
  }
}
