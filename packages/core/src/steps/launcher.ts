import type { Peers } from '../backend/peers.js';
import { programOf, type Backend, type Command, type Program } from '../backend/contract.js';
import { partsOf, type Bundle } from '../ir/bundle.js';
import { withFaultWords } from '../ir/checks.js';
import { kindOf, type BackendKernel, type CollectiveKernel, type Kernel } from '../ir/kernel.js';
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
  /** Set where the device is a rank of a group. */
  peers: Peers | null = null;
  readonly faults: FaultTable;

  constructor(readonly backend: Backend) {
    this.faults = new FaultTable(backend);
  }

  compile(kernel: Kernel): Program {
    return this.#programOf(described(kernel));
  }

  /** For kernels that are `described`. If one fails, none is left. */
  compileAll(kernels: readonly (Kernel | Bundle)[]): Program[] {
    if (this.backend.compileAll) {
      const own = this.backend.compileAll(
        kernels.flatMap((each) => (each.kind === 'collective' ? [] : this.#watched(each))),
      );
      return kernels.map((kernel) => (kernel.kind === 'collective' ? this.#programOf(kernel) : own.shift()!));
    }
    const programs: Program[] = [];
    try {
      for (const kernel of kernels) programs.push(this.#programOf(kernel));
      return programs;
    } catch (error) {
      for (const program of programs) program.dispose();
      throw error;
    }
  }

  /** For a kernel that is `described`. */
  async precompile(kernel: Kernel | Bundle, aliases: readonly number[]): Promise<Program> {
    if (!this.backend.precompile || kernel.kind === 'collective') return this.#programOf(kernel);
    return this.backend.precompile(this.#watched(kernel), aliases);
  }

  /** Runs one collective by itself. A profile leaves it out. */
  transfer(kernel: CollectiveKernel, command: Command): void {
    const peers = this.peers!;
    if ('run' in peers) return peers.run(command);
    peers.announcer([kernel])();
    this.backend.submit([command]);
  }

  submitTimed(name: string, bytes: number, command: Command): void {
    const milliseconds = this.backend.timed(command);
    // The profile reports a failure when it is awaited; one that is abandoned must not end the process.
    milliseconds.catch(() => undefined);
    this.profile!.push({ name, bytes, milliseconds });
  }

  #programOf(kernel: Kernel | Bundle): Program {
    return kernel.kind === 'collective' ? this.peers!.compile(kernel) : programOf(this.backend, this.#watched(kernel));
  }

  #watched(whole: Kernel | Bundle): BackendKernel | Bundle {
    if (this.watcher) for (const { kernel } of partsOf(whole)) this.watcher(kernel);
    return whole as BackendKernel | Bundle;
  }
}
