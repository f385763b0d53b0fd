/** Programs from core's kernel templates. */
import {
  BYTES,
  GeneratedProgram,
  isOptional,
  type Bundle,
  type GeneratedKernel,
  type Kernel,
  type PassLoader,
} from '@custos/core/backend';
import type { CommandWriter, CUDACommand, CUDAProgram } from './commands.js';
import type { NativeKernel } from './native.js';
import type { CUDAPtr } from './ptr.js';

/** A map that moves one run of bytes unchanged. */
interface PlainCopy {
  readonly from: number;
  readonly to: number;
  readonly length: number;
  readonly elementBytes: number;
}

function plainCopyOf(kernel: Kernel | Bundle): PlainCopy | undefined {
  if (kernel.kind !== 'map' || kernel.shape.length > 1 || kernel.nodes.length > 1 || kernel.stores.length > 1) return;
  const load = kernel.nodes[0]!;
  const { dtype } = kernel.operands[0]!;
  const plain = kernel.operands.every((operand) => operand.dtype === dtype && operand.strides[0] === 1);
  if (load.op !== 'load' || !plain || dtype === 'bool') return;
  return { from: load.operand, to: kernel.stores[0]!.operand, length: kernel.shape[0]!, elementBytes: BYTES[dtype] };
}

const onHost = ({ kind }: CUDAPtr): boolean => kind === 'pageLocked' || kind === 'registered';

export class CUDAGeneratedProgram extends GeneratedProgram<NativeKernel> implements CUDAProgram {
  readonly steps = this.passes.length;
  declare readonly runner?: string;
  readonly brief: boolean;
  readonly early = this.passes[0]!.pass.early;
  readonly #copy = plainCopyOf(this.kernel);

  constructor(loader: PassLoader<NativeKernel>, kernel: GeneratedKernel | Bundle) {
    super(loader, kernel);
    if (kernel.kind !== 'bundle' && isOptional(kernel)) this.runner ??= 'generated';
    const { groups } = this.passes[0]!.pass;
    this.brief = this.steps === 1 && groups[0] * groups[1] * groups[2] <= loader.target.computeUnits;
  }

  encode(out: CommandWriter, command: CUDACommand, inGraph: boolean): void {
    const { buffers, offsets } = command;
    const copy = inGraph ? undefined : this.#copy;
    if (!copy || onHost(buffers[copy.from]!) === onHost(buffers[copy.to]!)) return this.writeLaunches(out, command);
    // A copy over the bus goes to a copy engine, which leaves the multiprocessors to other streams.
    out.copy(copy.length * copy.elementBytes);
    out.address(buffers[copy.to]!, offsets[copy.to]! * copy.elementBytes);
    out.address(buffers[copy.from]!, offsets[copy.from]! * copy.elementBytes);
  }
}
