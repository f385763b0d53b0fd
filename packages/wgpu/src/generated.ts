import {
  boundPtr,
  GeneratedProgram,
  partsOf,
  type Bundle,
  type Command,
  type Dialect,
  type GpuTarget,
  type GeneratedKernel,
  type LoadedPass,
  type PassLoader,
} from '@custos/core/backend';
import { bindingWords } from './dialect/index.js';
import { Flow } from './flow.js';
import { matrixPlanner } from './matrices/gemm.js';
import type { MatrixUnit } from './matrices/units.js';
import type { WGPUProgram } from './program.js';
import type { WGPUPtr } from './ptr.js';
import type { Allocation } from './runtime/allocation.js';
import { including, type Doubts } from './runtime/doubt.js';
import type { Pipeline } from './runtime/pipelines.js';
import type { WGPURuntime } from './runtime/runtime.js';

/** A pipeline that is not yet accepted is taken to be after this many launches, so that a cold loop is batched. */
const WARY_LAUNCHES = 8;

/** An operand, with anything that is equal where its memory is. */
interface Aliasable {
  readonly allocation: unknown;
}

const isRagged = ({ allocation }: WGPUPtr): boolean => allocation.bytes % 16 !== 0;

/** A bundle's operands share a binding where they have one buffer. So do its fault words. */
function bufferOf(kernel: GeneratedKernel | Bundle, operand: number): number {
  if (kernel.kind !== 'bundle') return operand;
  const words = partsOf(kernel).flatMap((part) =>
    'faults' in part.kernel ? part.firstOperand + part.kernel.faults : [],
  );
  return words.includes(operand) ? words[0]! : kernel.buffers[operand]!;
}

export function passLoader(
  { pipelines }: WGPURuntime,
  dialect: Dialect,
  target: GpuTarget,
  unit: MatrixUnit | undefined,
): PassLoader<Pipeline> {
  return {
    ...(unit && target.subgroupSize > 0 && { ownPlan: matrixPlanner(unit) }),
    dialect,
    target,
    cache: pipelines.kernels,
    load: (held, { source, entry, bindings }) =>
      pipelines.get(held, source, entry, [
        ...bindings.map(({ written }) => (written ? 'write' : 'read')),
        'parameters',
      ]),
  };
}

/**
 * A kernel description, carried out by core's templates. WebGPU refuses a written buffer that is bound a second time,
 * so operands that share one share its binding, and each such pattern is a kernel of its own.
 */
export class WGPUGeneratedProgram extends GeneratedProgram<Pipeline> implements WGPUProgram {
  /** The operands that have bindings of their own even where all memory is apart. */
  private readonly distinct = [...this.operands.keys()].filter((operand) => bufferOf(this.kernel, operand) === operand);
  private readonly written = this.operands.flatMap(({ written }, operand) =>
    written ? [bufferOf(this.kernel, operand)] : [],
  );
  private readonly variants = new Map<string, readonly LoadedPass<Pipeline>[]>();
  /** One list of each length, refilled for each pass. */
  private readonly bound: Allocation[][] = [];
  private flows: Flow[] | undefined;

  constructor(
    private readonly runtime: WGPURuntime,
    loader: PassLoader<Pipeline>,
    kernel: GeneratedKernel | Bundle,
  ) {
    super(loader, kernel);
  }

  encode(command: Command<WGPUPtr>): void {
    const { buffers, offsets, scalars, scratch } = command;
    const { queue, failures } = this.runtime;
    const passes = this.passesFor(buffers, buffers.some(isRagged));
    let risks: Doubts;
    for (const { kernel: pipeline } of passes) {
      const { request } = pipeline;
      if (request?.failure) failures.report([request]);
      if (request && pipeline.earlyLaunches++ < WARY_LAUNCHES) risks = including(risks, request);
    }
    scratch?.allocation.prepare();
    risks = including(risks, scratch?.allocation.risk);
    let marked = false;
    for (const { allocation } of buffers) {
      allocation.prepare();
      risks = including(risks, allocation.risk);
      marked ||= allocation.mark !== undefined;
    }
    for (const { pass, kernel: pipeline } of passes) {
      const { bindings } = pass;
      const bound = (this.bound[bindings.length] ??= []);
      for (let i = 0; i < bindings.length; i++) bound[i] = boundPtr(bindings[i]!, command).allocation;
      const at = queue.reserve(pass.parameterBytes + 4, risks);
      pass.writeParameters(queue.parameters, at, offsets, scalars);
      // The dialect's `zero`.
      queue.parameters.setUint32(at + pass.parameterBytes, 0);
      queue.dispatch(pipeline, bound, at, pass.groups, risks);
    }
    if (!risks && !marked) return;
    for (const flow of (this.flows ??= partsOf(this.kernel).map((part) => new Flow(part))))
      flow.follow(buffers, offsets, risks);
  }

  readyFor(aliases: readonly number[]): Doubts {
    const passes = this.releaseOnFailure(() =>
      this.passesFor(
        aliases.map((allocation) => ({ allocation })),
        false,
      ),
    );
    return passes.reduce<Doubts>((requests, { kernel }) => including(requests, kernel.request), undefined);
  }

  /** `ragged` says that a buffer's size is no multiple of 16 bytes, as only the application's own can be. */
  private passesFor(buffers: readonly Aliasable[], ragged: boolean): readonly LoadedPass<Pipeline>[] {
    if (!ragged && !this.writesSharedMemory(buffers)) return this.passes;
    const aliases = buffers.map(({ allocation }) => buffers.findIndex((other) => other.allocation === allocation));
    const key = `${aliases.join()} ${ragged}`;
    if (!this.variants.has(key)) {
      const { dialect, target } = this.loader;
      this.variants.set(key, this.load(this.plan(ragged ? bindingWords(dialect) : dialect, target, aliases)));
    }
    return this.variants.get(key)!;
  }

  private writesSharedMemory(buffers: readonly Aliasable[]): boolean {
    for (const operand of this.written) {
      const { allocation } = buffers[operand]!;
      for (const other of this.distinct) {
        if (other !== operand && buffers[other]!.allocation === allocation) return true;
      }
    }
    return false;
  }
}
