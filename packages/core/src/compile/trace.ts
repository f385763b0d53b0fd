import type { Program } from '../backend/contract.js';
import { BYTES } from '../ir/dtype.js';
import { MAX_ALIGN } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { Pool } from '../memory/pool.js';
import type { Launcher } from '../steps/launcher.js';
import type { View } from '../steps/view.js';
import { aligned, Executable, type AlignedProgram, type FusedProgram } from './executable.js';
import { explain } from './explain.js';
import { optimize, type Listing } from './optimize.js';
import { precompile } from './precompile.js';

const MAX_ALIGNMENTS = 16;
/** The greatest alignment that any dtype can claim, in bytes. */
const FULL_ALIGNMENT = MAX_ALIGN * BYTES.f64;
/** No load is wider, so a better alignment is not worth another executable. */
const USEFUL_ALIGNMENT = 32;

/** The greatest power of two that divides a byte offset, as far as it matters. */
export function usefulAlignment(byteOffset: number): number {
  const low = Math.abs(byteOffset) % FULL_ALIGNMENT;
  return low === 0 ? FULL_ALIGNMENT : Math.min(low & -low, USEFUL_ALIGNMENT);
}

/** A function's launches before fusion. */
export interface TracedProgram extends Listing {
  readonly parameters: readonly Block[];
  /** The real blocks that keep its host data. */
  readonly constants: readonly Block[];
}

/** A fused program, and what it holds on the device. It refers to no buffer, so it can outlast its function. */
export class Trace {
  readonly #fused: FusedProgram;
  readonly #operations: number;
  readonly #constants: Block[];
  readonly #executables = new Map<string, Executable>();
  readonly #prepared = new WeakSet<Executable>();
  /** For each parameter, the worst alignment that it has had. */
  readonly #loosest: number[];
  #last: Executable | undefined;
  #disposed = false;

  constructor(
    traced: TracedProgram,
    readonly launcher: Launcher,
    readonly pool: Pool,
  ) {
    const { launches, parameters, results, constants } = traced;
    this.#fused = { launches: optimize(traced, launcher.backend), parameters, results };
    this.#operations = launches.length;
    this.#constants = constants.map((block) => block.hold());
    this.#loosest = parameters.map(() => FULL_ALIGNMENT);
  }

  /** Arguments at other offsets share the trace, but may need kernels with narrower loads. */
  executableFor(args: readonly View[]): Executable {
    const offsets = this.#offsetsFor(args);
    return (this.#last = this.#executables.get(offsets.join()) ?? this.#addExecutable(offsets, this.#aligned(offsets)));
  }

  /** As `executableFor`, with the backend's compiler running off the event loop. */
  async prepare(args: readonly View[], isOpen: () => boolean): Promise<void> {
    const offsets = this.#offsetsFor(args);
    const existing = (): Executable | undefined => this.#executables.get(offsets.join());
    const isWanted = (): boolean => !this.#disposed && isOpen();
    // That it was called is not enough: a backend may still be compiling, or have a failure yet to report.
    if (this.#prepared.has(existing()!)) return;
    const program = this.#aligned(offsets);
    const programs = await precompile(program, this.launcher).catch((error: unknown) => {
      if (isWanted()) throw error;
      return [];
    });
    if (existing() || !isWanted()) for (const unused of new Set(programs)) unused.dispose();
    if (isWanted()) this.#prepared.add((this.#last = existing() ?? this.#addExecutable(offsets, program, programs)));
  }

  explain(): string | undefined {
    return this.#last && explain(this.#last, this.#operations);
  }

  dispose(): void {
    this.#disposed = true;
    for (const key of this.#executables.keys()) this.#disposeExecutable(key);
    for (const block of this.#constants.splice(0)) block.release();
  }

  /** Byte offsets that promise no more alignment than the arguments have; none when all have the best. */
  #offsetsFor(args: readonly View[]): readonly number[] {
    if (args.every((view) => view.offset === 0 || view.byteOffset % FULL_ALIGNMENT === 0)) return [];
    const own = args.map((view) => usefulAlignment(view.byteOffset));
    own.forEach((alignment, place) => (this.#loosest[place] = Math.min(this.#loosest[place]!, alignment)));
    // Several moving arguments meet in many ways, and one executable can serve all the rest.
    return this.#executables.size < MAX_ALIGNMENTS || this.#executables.has(own.join()) ? own : [...this.#loosest];
  }

  #aligned(offsets: readonly number[]): AlignedProgram {
    return aligned(this.#fused, offsets, this.launcher.backend);
  }

  #addExecutable(offsets: readonly number[], program: AlignedProgram, precompiled?: readonly Program[]): Executable {
    if (this.#executables.size > MAX_ALIGNMENTS) this.#disposeExecutable([...this.#executables.keys()].at(-1)!);
    const executable = new Executable(program, this.launcher, this.pool, precompiled);
    this.#executables.set(offsets.join(), executable);
    return executable;
  }

  #disposeExecutable(key: string): void {
    this.#executables.get(key)!.dispose();
    this.#executables.delete(key);
  }
}
