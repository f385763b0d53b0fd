import { CompileError, OutOfMemoryError } from '@custos/core';
import { BYTES, outputsOf, programOf, type Backend, type Program } from '@custos/core/backend';
import type { CheckedKernel } from './checks.js';

/** The JS engine sorts in arrays of its own, where other backends ask for working memory. */
const JS_SORT_BYTES_PER_ELEMENT = 16;

export function checkWorkingMemory(bytes: number, memoryBytes: number): void {
  if (bytes <= memoryBytes) return;
  throw new OutOfMemoryError(
    `network: a kernel needs ${bytes} bytes of working memory; the server allows each client ${memoryBytes}`,
  );
}

/** A client's checked description, and what the backend made of it. */
export class ClientProgram {
  /** How many live recordings use it. */
  recordings = 0;
  #program: Program | undefined;
  #refusal: CompileError | undefined;
  #freed = false;

  constructor(
    private readonly backend: Backend,
    readonly checked: CheckedKernel,
    private readonly memoryBytes: number,
  ) {}

  /** Only the compiler's refusal is final. After another failure, the next use tries again. */
  compiled(): Program {
    if (this.#refusal) throw this.#refusal;
    const { kernel } = this.checked;
    if (kernel.kind === 'sort' && this.backend.info.engine === 'js') {
      checkWorkingMemory(kernel.shape.at(-1)! * JS_SORT_BYTES_PER_ELEMENT, this.memoryBytes);
    }
    try {
      return (this.#program ??= programOf(this.backend, kernel));
    } catch (error) {
      if (error instanceof CompileError) this.#refusal = error;
      throw error;
    }
  }

  async precompile(aliases: readonly number[]): Promise<void> {
    if (!this.backend.precompile) return void this.compiled();
    const program = await this.backend.precompile(this.checked.kernel, aliases);
    // The client need not have waited.
    if (this.#freed || this.#program) program.dispose();
    else this.#program = program;
  }

  /** Whether a run writes every element of the operand's span. */
  overwrites(operand: number): boolean {
    const { kernel, spans } = this.checked;
    const { first, last } = spans[operand]!;
    const bytes = (last - first + 1) * BYTES[kernel.operands[operand]!.dtype];
    return outputsOf(kernel).some((output) => output.operand === operand && output.overwrittenBytes === bytes);
  }

  free(): void {
    this.#freed = true;
    this.#program?.dispose();
  }
}
