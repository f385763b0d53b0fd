/** Kernel descriptions, ready to be written into a list of launches. */
import type { GpuPass, GpuPlan, HostValue, Program } from '@custos/core/backend';
import type { Compiler } from './compiler.js';
import type { LaunchList } from './launch-list.js';
import type { CLPtr } from './ptr.js';

/** Where a program writes its launches, and how it names memory there. */
export interface Encoder {
  readonly list: LaunchList;
  handleOf(ptr: CLPtr): number;
  /** The flag that a kernel sets on an index out of range. The next read or sync looks at it. */
  faultFlag(): number;
}

export interface CLProgram extends Program {
  /** The bytes of one element of each operand. */
  readonly elementBytes: readonly number[];
  encode(
    encoder: Encoder,
    buffers: readonly CLPtr[],
    offsets: readonly number[],
    scalars: readonly HostValue[],
    scratch: CLPtr | null,
  ): void;
}

/** The passes that core's templates planned for one kernel description. */
export class GeneratedProgram implements CLProgram {
  readonly scratchBytes: number;
  readonly #passes: readonly { readonly pass: GpuPass; readonly kernel: number }[];

  constructor(
    plan: GpuPlan,
    readonly elementBytes: readonly number[],
    compiler: Compiler,
  ) {
    this.scratchBytes = plan.scratchBytes;
    this.#passes = plan.passes.map((pass) => ({ pass, kernel: compiler.generated(pass.source, pass.entry) }));
  }

  encode(
    encoder: Encoder,
    buffers: readonly CLPtr[],
    offsets: readonly number[],
    scalars: readonly HostValue[],
    scratch: CLPtr | null,
  ): void {
    const { list } = encoder;
    for (const { pass, kernel } of this.#passes) {
      list.launch(kernel, pass.groups, pass.groupSize);
      for (const binding of pass.bindings) {
        if (binding.kind === 'fault') list.memory(encoder.faultFlag());
        else list.memory(encoder.handleOf(binding.kind === 'operand' ? buffers[binding.operand]! : scratch!));
      }
      const at = list.value(pass.parameterBytes);
      pass.writeParameters(list.view, at, offsets, scalars);
    }
  }

  dispose(): void {
    // The kernels are the compiler's, and the program holds nothing else.
  }
}
