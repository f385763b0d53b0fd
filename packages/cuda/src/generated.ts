/** Programs from core's kernel templates. */
import {
  BYTES,
  HeldKernels,
  planKernel,
  type GpuPass,
  type GpuTarget,
  type Kernel,
  type KernelCache,
  type RawKernel,
} from '@custos/core/backend';
import type { CommandWriter, CUDACommand, CUDAProgram } from './commands.js';
import type { Compiler } from './compiler.js';
import type { Connection } from './connection.js';
import { CUDA_DIALECT } from './dialect.js';
import type { NativeKernel } from './native.js';
import type { CUDAPtr } from './ptr.js';

export interface Generator {
  readonly connection: Connection;
  readonly compiler: Compiler;
  readonly kernels: KernelCache<NativeKernel>;
  readonly target: GpuTarget;
}

/** A map that moves one run of bytes unchanged. */
interface PlainCopy {
  readonly from: number;
  readonly to: number;
  readonly bytes: number;
}

function plainCopyOf(kernel: Kernel): PlainCopy | undefined {
  if (kernel.kind !== 'map' || kernel.shape.length > 1 || kernel.nodes.length > 1 || kernel.stores.length > 1) return;
  const load = kernel.nodes[0]!;
  const { dtype } = kernel.operands[0]!;
  const plain = kernel.operands.every((operand) => operand.dtype === dtype && operand.strides[0] === 1);
  if (load.op !== 'load' || !plain || dtype === 'bool') return;
  return { from: load.operand, to: kernel.stores[0]!.operand, bytes: kernel.shape[0]! * BYTES[dtype] };
}

const onHost = ({ kind }: CUDAPtr): boolean => kind === 'pageLocked' || kind === 'registered';

export class GeneratedProgram implements CUDAProgram {
  readonly scratchBytes: number;
  readonly steps: number;
  readonly elementBytes: readonly number[];
  readonly brief: boolean;
  readonly #generator: Generator;
  readonly #passes: readonly GpuPass[];
  /** The kernel of each pass. */
  readonly #handles: readonly number[];
  readonly #held: HeldKernels<NativeKernel>;
  readonly #copy: PlainCopy | undefined;

  constructor(generator: Generator, kernel: Exclude<Kernel, RawKernel>) {
    const { passes, scratchBytes } = planKernel(kernel, CUDA_DIALECT, generator.target);
    this.scratchBytes = scratchBytes;
    this.steps = passes.length;
    this.elementBytes = kernel.operands.map(({ dtype }) => BYTES[dtype]);
    const groups = passes[0]!.groups;
    this.brief = passes.length === 1 && groups[0] * groups[1] * groups[2] <= generator.target.computeUnits;
    this.#generator = generator;
    this.#passes = passes;
    this.#copy = plainCopyOf(kernel);
    this.#held = new HeldKernels(generator.kernels);
    this.#handles = this.#held.releaseOnFailure(() => passes.map((pass) => this.#load(pass)));
  }

  encode(out: CommandWriter, command: CUDACommand, inGraph: boolean): void {
    if (this.#copy && !inGraph && this.#encodeTransfer(out, command, this.#copy)) return;
    for (let i = 0; i < this.steps; i++) {
      const pass = this.#passes[i]!;
      const { bindings } = pass;
      out.launch(this.#handles[i]!, pass.groups, pass.groupSize, 0, bindings.length + 1);
      for (const binding of bindings) {
        out.pointerArgument(binding.kind === 'operand' ? command.buffers[binding.operand]! : command.scratch!, 0);
      }
      const at = out.valueArgument(pass.parameterBytes);
      pass.writeParameters(out.view, at, command.offsets, command.scalars);
    }
  }

  dispose(): void {
    this.#held.release();
  }

  /** A copy over the bus goes to a copy engine, which leaves the multiprocessors to other streams. */
  #encodeTransfer(out: CommandWriter, { buffers, offsets }: CUDACommand, { from, to, bytes }: PlainCopy): boolean {
    if (onHost(buffers[from]!) === onHost(buffers[to]!)) return false;
    out.copy(bytes);
    out.address(buffers[to]!, offsets[to]! * this.elementBytes[to]!);
    out.address(buffers[from]!, offsets[from]! * this.elementBytes[from]!);
    return true;
  }

  #load({ source, entry }: GpuPass): number {
    const { connection, compiler } = this.#generator;
    return this.#held.acquire(source, () =>
      connection.call((native) => native.addKernel(compiler.compileGenerated(source).image, entry, true)),
    ).handle;
  }
}
