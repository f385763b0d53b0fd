import { programOf, type Backend, type Command, type Program } from '../backend/contract.js';
import { withFaultWords } from '../ir/checks.js';
import { kindOf, type Kernel } from '../ir/kernel.js';
import { FaultTable } from '../memory/fault-table.js';

/** One kernel launch, as a profile sees it. */
export interface TimedLaunch {
  readonly name: string;
  readonly bytes: number;
  readonly milliseconds: Promise<number>;
}

/** The one way from core to a backend's kernels. It counts launches, and times them while a profile is taken. */
export class Launcher {
  launches = 0;
  profile: TimedLaunch[] | null = null;
  /** Sees each description before the backend does. */
  watcher: ((kernel: Kernel) => void) | null = null;
  readonly faults: FaultTable;

  constructor(readonly backend: Backend) {
    this.faults = new FaultTable(backend);
  }

  compile(kernel: Kernel): Program {
    return programOf(this.backend, this.#describe(kernel));
  }

  async precompile(kernel: Kernel, aliases: readonly number[]): Promise<Program> {
    if (!this.backend.precompile) return this.compile(kernel);
    const normal = this.#describe(kernel);
    const withWords = normal.operands.map((_, operand) => aliases[operand] ?? operand);
    return this.backend.precompile(normal, withWords);
  }

  submitTimed(name: string, bytes: number, command: Command): void {
    const milliseconds = this.backend.timed(command);
    // The profile reports a failure when it is awaited; one that is abandoned must not end the process.
    milliseconds.catch(() => undefined);
    this.profile!.push({ name, bytes, milliseconds });
  }

  #describe(kernel: Kernel): Kernel {
    const normal = withFaultWords(kindOf(kernel).normalize(kernel));
    this.watcher?.(normal);
    return normal;
  }
}
