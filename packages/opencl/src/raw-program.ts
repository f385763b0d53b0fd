/** One launch form of a user's kernel. */
import { CompileError } from '@custos/core';
import {
  BYTES,
  checkLaunch,
  HeldKernels,
  writeScalar,
  type Command,
  type Dim3Size,
  type KernelOperand,
  type RawKernel,
} from '@custos/core/backend';
import type { DeviceFacts, KernelParameter } from './addon.js';
import type { Compiler, HeldBuilds, BuiltUserKernel } from './compiler.js';
import type { CLProgram, LaunchList } from './launch-list.js';
import type { CLPtr } from './ptr.js';
import { rulesOf } from './raw-signature.js';

const WITH_OFFSETS = 'custos_with_offsets';

/**
 * OpenCL binds only whole buffers, and sub-buffers that start on a boundary of 128 bytes or more. So a launch on a view
 * goes through a second kernel, which takes a byte offset after each buffer and calls the user's.
 */
function sourceWithOffsets(source: string, name: string, parameters: readonly KernelParameter[]): string {
  const declared = parameters.map(({ space, type }, i) => {
    if (space === 'private') return `${type} custos_${i}`;
    return `__${space} char* custos_${i}${space === 'local' ? ' ' : `, ulong custos_offset_${i}`}`;
  });
  const passed = parameters.map(({ space }, i) => {
    if (space === 'private') return `custos_${i}`;
    return `(__${space} void*)(custos_${i}${space === 'local' ? '' : ` + custos_offset_${i}`})`;
  });
  return `${source}\n\n__kernel void ${WITH_OFFSETS}(${declared.join(', ')}) {\n  ${name}(${passed.join(', ')});\n}`;
}

export class RawProgram implements CLProgram {
  readonly scratchBytes = 0;
  readonly operands: readonly KernelOperand[];
  readonly #kernel: RawKernel;
  readonly #holder: HeldBuilds;
  readonly #block: Dim3Size;
  readonly #direct: BuiltUserKernel;
  readonly #buildWithOffsets: () => BuiltUserKernel;
  #withOffsets: BuiltUserKernel | undefined;

  constructor(kernel: RawKernel, compiler: Compiler, facts: DeviceFacts) {
    const { source, name } = kernel;
    if (typeof source !== 'string')
      throw new CompileError(`kernel ${name}: OpenCL takes source text, not a binary`, '');
    this.#kernel = kernel;
    this.operands = kernel.operands;
    const holder = (this.#holder = new HeldKernels(compiler.cache));
    const direct = (this.#direct = holder.releaseOnFailure(() => compiler.user(holder, source, name)));
    this.#block = holder.releaseOnFailure(() => checkLaunch(kernel, rulesOf(direct, facts)));
    this.#buildWithOffsets = () =>
      compiler.user(holder, sourceWithOffsets(source, name, direct.parameters), WITH_OFFSETS);
  }

  /** Builds now what a launch on a view would. Only such a launch fails if the driver refuses that. */
  readyForViews(): this {
    this.#holder.releaseOnFailure(() => {
      try {
        this.#withOffsets = this.#buildWithOffsets();
      } catch (error) {
        if (!(error instanceof CompileError)) throw error;
      }
    });
    return this;
  }

  writeLaunches(list: LaunchList, { buffers, offsets, scalars }: Command<CLPtr>): void {
    const { grid, parameters, sharedBytes } = this.#kernel;
    const shifted = this.operands.some((_, operand) => offsets[operand] !== 0);
    list.launch(shifted ? (this.#withOffsets ??= this.#buildWithOffsets()) : this.#direct, grid, this.#block);
    for (const parameter of parameters) {
      if (parameter.kind === 'buffer') {
        const { operand } = parameter;
        list.pointerArgument(buffers[operand]!);
        if (!shifted) continue;
        const at = list.valueArgument(8);
        list.view.setBigUint64(at, BigInt(offsets[operand]! * BYTES[this.operands[operand]!.dtype]), true);
      } else if (parameter.kind === 'scalar') {
        const at = list.valueArgument(BYTES[parameter.dtype]);
        writeScalar(list.view, at, parameter.dtype, scalars[parameter.slot]!);
      }
    }
    if (sharedBytes > 0) list.localArgument(sharedBytes);
  }

  dispose(): void {
    this.#holder.release();
  }
}
