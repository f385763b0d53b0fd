/** Kernel descriptions, ready to be written into a list of launches. */
import { DeviceError } from '@custos/core';
import type { GpuPass, GpuPlan, GpuTarget, HostValue, Program } from '@custos/core/backend';
import type { Compiler, HeldBuilds } from './compiler.js';
import type { LaunchList } from './launch-list.js';
import type { CLPtr } from './ptr.js';

/** Where a program writes its launches, and how it names memory there. */
export interface Encoder {
  readonly list: LaunchList;
  handleOf(ptr: CLPtr): number;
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

interface BuiltPass {
  readonly pass: GpuPass;
  readonly kernel: number;
}

/** A driver tells how large a kernel's groups may be only once that is built. A plan that exceeds it is made again. */
function buildFitting(
  plan: (target: GpuTarget) => GpuPlan,
  target: GpuTarget,
  compiler: Compiler,
  holder: HeldBuilds,
): { passes: BuiltPass[]; scratchBytes: number } {
  const { passes, scratchBytes } = plan(target);
  const built: BuiltPass[] = [];
  for (const pass of passes) {
    const { handle, groupLimit } = compiler.generated(holder, pass.source, pass.entry);
    if (pass.groupSize[0] > groupLimit) {
      if (groupLimit < 1 || groupLimit >= target.maxGroupSize) {
        throw new DeviceError(`OpenCL: the driver allows ${pass.entry} groups of only ${groupLimit} work items`);
      }
      holder.release();
      return buildFitting(plan, { ...target, maxGroupSize: 2 ** Math.floor(Math.log2(groupLimit)) }, compiler, holder);
    }
    built.push({ pass, kernel: handle });
  }
  return { passes: built, scratchBytes };
}

/** The passes that core's templates planned for one kernel description. */
export class GeneratedProgram implements CLProgram {
  readonly scratchBytes: number;
  readonly #passes: readonly BuiltPass[];
  readonly #holder: HeldBuilds;

  constructor(
    plan: (target: GpuTarget) => GpuPlan,
    target: GpuTarget,
    readonly elementBytes: readonly number[],
    compiler: Compiler,
  ) {
    const holder = (this.#holder = compiler.newHolder());
    const { passes, scratchBytes } = holder.releaseOnFailure(() => buildFitting(plan, target, compiler, holder));
    this.scratchBytes = scratchBytes;
    this.#passes = passes;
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
        list.memory(encoder.handleOf(binding.kind === 'operand' ? buffers[binding.operand]! : scratch!));
      }
      const at = list.value(pass.parameterBytes);
      pass.writeParameters(list.view, at, offsets, scalars);
    }
  }

  dispose(): void {
    this.#holder.release();
  }
}
