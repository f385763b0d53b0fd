import { CustosError } from '@custos/core';
import { BYTES, HeldKernels, writeScalar, type Command, type HostValue, type RawKernel } from '@custos/core/backend';
import type { WGPUProgram } from '../program.js';
import type { WGPUPtr } from '../ptr.js';
import type { Allocation } from '../runtime/allocation.js';
import { including, union, type Doubt, type Doubts } from '../runtime/doubt.js';
import { roundUp } from '../runtime/flags.js';
import { compileError, type Pipeline, type BindingKind } from '../runtime/pipelines.js';
import type { WGPURuntime } from '../runtime/runtime.js';
import { uniformTypeOf, variablesOf } from './check.js';
import { signatureOf } from './signature.js';

/** What an empty buffer is bound as, since a binding cannot be empty. It holds any vector or matrix. */
const EMPTY_BINDING_BYTES = 64;
const SCALAR_BINDING_BYTES = 16;

/** One buffer argument of one launch. */
interface BufferArgument {
  readonly position: number;
  readonly allocation: Allocation;
  readonly start: number;
  readonly bytes: number;
  /** Declared `read_write`. */
  readonly writable: boolean;
  /** Writable, and not listed as `readOnly`. */
  readonly written: boolean;
}

function overlap(a: BufferArgument, b: BufferArgument): boolean {
  return a.allocation === b.allocation && Math.max(a.start, b.start) < Math.min(a.start + a.bytes, b.start + b.bytes);
}

/** What a launch writes rests on its risks, and on all that its arguments do. */
function mark(given: readonly BufferArgument[], risks: Doubts): void {
  let doubts = risks;
  for (const { allocation, start, bytes } of given) doubts = union(doubts, allocation.doubtsOf(start, start + bytes));
  for (const { allocation, start, bytes, written } of given)
    if (written) allocation.suspect(start, start + bytes, doubts);
}

/**
 * A user's WGSL kernel. An argument that WebGPU cannot bind where it lies (off the offset alignment, not whole words,
 * or in a buffer that another argument writes) is bound as a copy, which is copied back if it was written.
 */
export class RawProgram implements WGPUProgram {
  readonly scratchBytes = 0;
  private readonly slots: readonly BindingKind[];
  private readonly held: HeldKernels<Pipeline>;
  private readonly pipeline: Pipeline;
  private readonly groups = new Map<string, GPUBindGroup>();
  private readonly storageAlignment: number;
  private readonly uniformAlignment: number;
  private launched = false;
  private trial: Doubt | undefined;

  constructor(
    private readonly runtime: WGPURuntime,
    private readonly kernel: RawKernel,
  ) {
    const { source, name } = kernel;
    const { limits } = runtime.device;
    if (typeof source !== 'string') throw compileError(name, 'WebGPU takes WGSL text, not a binary');
    const signature = signatureOf(source, name);
    // Without a signature the source is at fault, and the compiler says best how.
    const resources = signature ? variablesOf(kernel, signature, limits) : [];
    this.slots = resources.map(({ access }) => access as BindingKind);
    this.held = new HeldKernels(runtime.pipelines.kernels);
    this.pipeline = runtime.pipelines.get(this.held, source, name, this.slots);
    this.storageAlignment = limits.minStorageBufferOffsetAlignment;
    this.uniformAlignment = limits.minUniformBufferOffsetAlignment;
  }

  readyFor(): Doubts {
    return including(undefined, this.pipeline.request);
  }

  encode({ buffers, offsets, scalars }: Command<WGPUPtr>): void {
    const { runtime, pipeline } = this;
    if (pipeline.request?.failure) runtime.failures.report([pipeline.request]);
    const given = this.argumentsOf(buffers, offsets);
    let risks = including(undefined, pipeline.request);
    if (this.slots.length < this.kernel.parameters.length) return mark(given, risks);
    const copies = new Map<BufferArgument, Allocation>();
    try {
      for (const argument of given) {
        argument.allocation.prepare();
        risks = including(risks, argument.allocation.risk);
        if (!this.needsCopy(argument, given)) continue;
        const copy = runtime.allocate(roundUp(argument.bytes, 4) || EMPTY_BINDING_BYTES);
        copies.set(argument, copy);
        risks = including(risks, copy.risk);
        if (argument.bytes > 0) runtime.bytes.copy(argument.allocation, argument.start, copy, 0, argument.bytes);
      }
      const placed = given.map((argument) => {
        const copy = copies.get(argument);
        return copy ? { ...argument, allocation: copy, start: 0, bytes: copy.bytes } : argument;
      });
      mark(given, including(risks, this.launch(placed, scalars, risks)));
      for (const [{ allocation, start, bytes, written }, copy] of copies) {
        if (written && bytes > 0) runtime.bytes.copy(copy, 0, allocation, start, bytes);
      }
    } finally {
      for (const copy of copies.values()) runtime.free(copy);
    }
  }

  dispose(): void {
    this.groups.clear();
    this.held.release();
  }

  private argumentsOf(buffers: readonly WGPUPtr[], offsets: readonly number[]): BufferArgument[] {
    return this.kernel.parameters.flatMap((parameter, position) => {
      if (parameter.kind !== 'buffer') return [];
      const { dtype, written } = this.kernel.operands[parameter.operand]!;
      // Without a signature nothing is known of it.
      const writable = (this.slots[position] ?? 'write') === 'write';
      return {
        position,
        allocation: buffers[parameter.operand]!.allocation,
        start: offsets[parameter.operand]! * BYTES[dtype],
        bytes: parameter.length * BYTES[dtype],
        writable,
        written: writable && written,
      };
    });
  }

  private needsCopy(argument: BufferArgument, all: readonly BufferArgument[]): boolean {
    const siblings = all.filter((other) => other !== argument && other.allocation === argument.allocation);
    const rival = argument.written && siblings.find((other) => other.written && overlap(argument, other));
    if (rival) {
      throw new CustosError(
        `kernel ${this.kernel.name}: arguments ${argument.position} and ${rival.position} overlap, and WebGPU ` +
          'lets only one of them be written: list the other in readOnly, or declare it var<storage, read>',
      );
    }
    if (argument.bytes === 0 || argument.bytes % 4 !== 0 || argument.start % this.storageAlignment !== 0) return true;
    if (argument.written) return false;
    return siblings.some((other) => other.writable && (!argument.writable || overlap(argument, other)));
  }

  /** Gives a doubt for the first launch, since only that shows whether the buffers are as large as the source declares. */
  private launch(placed: readonly BufferArgument[], scalars: readonly HostValue[], risks: Doubts): Doubt | undefined {
    const { queue, pipelines } = this.runtime;
    const bound = placed.map(({ allocation }) => allocation);
    const first = !this.launched || this.trial?.failure !== undefined;
    if (first) queue.flush();
    this.launched = true;
    const resources: GPUBufferBinding[] = [];
    let at = queue.reserve((this.slots.length - placed.length) * this.uniformAlignment, risks);
    let key = scalars.length > 0 ? `${at}` : '';
    for (const { position, allocation, start, bytes } of placed) {
      resources[position] = { buffer: allocation.buffer, offset: start, size: bytes };
      key += ` ${allocation.id}+${start}`;
    }
    this.kernel.parameters.forEach((parameter, position) => {
      if (parameter.kind !== 'scalar') return;
      for (let word = 4; word < SCALAR_BINDING_BYTES; word += 4) queue.parameters.setUint32(at + word, 0);
      writeScalar(queue.parameters, at, uniformTypeOf(parameter.dtype), scalars[parameter.slot]!);
      resources[position] = { buffer: queue.parameterBuffer, offset: at, size: SCALAR_BINDING_BYTES };
      at += this.uniformAlignment;
    });
    let group = this.groups.get(key);
    if (!group) {
      this.groups.set(key, (group = pipelines.createBindGroup(this.pipeline.layout, resources)));
      pipelines.track(bound, () => this.groups.delete(key));
    }
    queue.launch(this.pipeline, group, bound, this.kernel.grid);
    if (first) return (this.trial = queue.endTrial(risks));
    queue.endDispatch(risks);
    return undefined;
  }
}
