import { programOf, type Backend, type Command, type Program } from '../backend/contract.js';
import { partsOf, type Bundle } from '../ir/bundle.js';
import { withFaultWords } from '../ir/checks.js';
import { kindOf, type Kernel } from '../ir/kernel.js';
import { FaultTable } from '../memory/fault-table.js';

/** One kernel launch, as a profile sees it. */
export interface TimedLaunch {
  readonly name: string;
  readonly bytes: number;
  readonly milliseconds: Promise<number>;
}

/** The kernel as a backend gets it. */
export function described(kernel: Kernel): Kernel {
  return withFaultWords(kindOf(kernel).normalize(kernel));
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
    return programOf(this.backend, this.#watched(described(kernel)));
  }

  /** For kernels that are `described`. If one fails, none is left. */
  compileAll(kernels: readonly (Kernel | Bundle)[]): Program[] {
    if (this.backend.compileAll) return this.backend.compileAll(kernels.map((kernel) => this.#watched(kernel)));
    const programs: Program[] = [];
    try {
      for (const kernel of kernels) programs.push(programOf(this.backend, this.#watched(kernel)));
      return programs;
    } catch (error) {
      for (const program of programs) program.dispose();
      throw error;
    }
  }

  /** For a kernel that is `described`. */
  async precompile(kernel: Kernel | Bundle, aliases: readonly number[]): Promise<Program> {
    return this.backend.precompile?.(this.#watched(kernel), aliases) ?? this.compileAll([kernel])[0]!;
  }

  submitTimed(name: string, bytes: number, command: Command): void {
    const milliseconds = this.backend.timed(command);
    // The profile reports a failure when it is awaited; one that is abandoned must not end the process.
    milliseconds.catch(() => undefined);
    this.profile!.push({ name, bytes, milliseconds });
  }

  #watched(whole: Kernel | Bundle): Kernel | Bundle {
    if (this.watcher) for (const { kernel } of partsOf(whole)) this.watcher(kernel);
    return whole;
  }
}
