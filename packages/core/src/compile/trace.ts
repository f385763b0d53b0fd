import { BYTES } from '../ir/dtype.js';
import { MAX_ALIGN } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { Pool } from '../memory/pool.js';
import type { ScalarProgram } from '../ops/host-scalar.js';
import type { Launcher } from '../ops/launcher.js';
import type { View } from '../ops/view.js';
import { Executable, type FusedProgram } from './executable.js';
import { explain } from './explain.js';
import { fuse } from './fuse.js';
import { simplify } from './simplify.js';
import type { Tracer } from './tracer.js';

const MAX_ALIGNMENTS = 16;
/** The greatest alignment that any dtype can claim, in bytes. */
const FULL_ALIGNMENT = MAX_ALIGN * BYTES.f64;
/** No load is wider, so a better alignment is not worth another executable. */
const USEFUL_ALIGNMENT = 32;

/** A byte offset that promises no more alignment than this one has, and is the same for all that are alike. */
function representative(byteOffset: number): number {
  const low = Math.abs(byteOffset) % FULL_ALIGNMENT;
  return low === 0 ? 0 : Math.min(low & -low, USEFUL_ALIGNMENT);
}

/** A finished trace, and what it holds on the device. It refers to no buffer, so a finalizer can release it. */
export class Trace {
  readonly scalars: ScalarProgram;
  readonly #fused: FusedProgram;
  readonly #operations: number;
  readonly #constants: Block[];
  readonly #pool: Pool;
  readonly #executables = new Map<string, Executable>();
  #last: Executable | undefined;

  /** Takes the tracer's constants over. */
  constructor(
    tracer: Tracer,
    parameters: readonly Block[],
    results: readonly Block[],
    readonly launcher: Launcher,
  ) {
    const wanted = new Set(results);
    const launches = fuse(simplify(tracer.launches, wanted, tracer.constants), wanted, launcher.backend.limits);
    this.#fused = { launches, parameters, results };
    this.#operations = tracer.launches.length;
    this.scalars = tracer.scalars;
    this.#pool = tracer.pool;
    this.#constants = [...tracer.constants.values()];
    tracer.constants.clear();
  }

  /** Arguments at other offsets share the trace, but may need kernels with narrower loads. */
  executableFor(args: readonly View[]): Executable {
    const aligned = args.every((view) => view.offset === 0 || representative(view.byteOffset) === 0);
    const offsets = aligned ? [] : args.map((view) => representative(view.byteOffset));
    const key = aligned ? '' : offsets.join();
    let executable = this.#executables.get(key);
    if (!executable) {
      if (this.#executables.size >= MAX_ALIGNMENTS) this.#disposeExecutables();
      executable = new Executable(this.#fused, offsets, this.launcher, this.#pool);
      this.#executables.set(key, executable);
    }
    return (this.#last = executable);
  }

  explain(): string | undefined {
    return this.#last && explain(this.#last, this.#operations);
  }

  dispose(): void {
    this.#disposeExecutables();
    for (const block of this.#constants.splice(0)) block.release();
  }

  #disposeExecutables(): void {
    for (const executable of this.#executables.values()) executable.dispose();
    this.#executables.clear();
  }
}
