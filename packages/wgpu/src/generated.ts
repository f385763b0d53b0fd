import {
  planKernel,
  type Dialect,
  type GpuBinding,
  type GpuPass,
  type GpuPlan,
  type GpuTarget,
  type HeldKernels,
  type HostValue,
  type Kernel,
  type RawKernel,
} from '@custos/core/backend';
import { Flow } from './flow.js';
import type { WGPUProgram } from './program.js';
import type { WGPUPtr } from './ptr.js';
import type { Allocation } from './runtime/allocation.js';
import { including, type Doubts } from './runtime/doubt.js';
import type { Pipeline, BindingKind } from './runtime/pipelines.js';
import type { WGPURuntime } from './runtime/runtime.js';

/** A pipeline that is not yet accepted is taken to be after this many launches, so that a cold loop is batched. */
const WARY_LAUNCHES = 8;

interface PassPipeline {
  readonly pass: GpuPass;
  readonly pipeline: Pipeline;
  /** Refilled for each command. */
  readonly bound: Allocation[];
}

/** An operand, with anything that is equal where its memory is. */
interface Aliasable {
  readonly allocation: unknown;
}

function slotOf(binding: GpuBinding): BindingKind {
  return binding.written ? 'write' : 'read';
}

/**
 * A kernel description, carried out by core's templates. WebGPU refuses a written buffer that is bound a second time,
 * so operands that share one share its binding, and each such pattern is a kernel of its own.
 */
export class GeneratedProgram implements WGPUProgram {
  readonly scratchBytes: number;
  private readonly plan: GpuPlan;
  private readonly written: readonly number[];
  private readonly held: HeldKernels<Pipeline>;
  private steps: readonly PassPipeline[] | undefined;
  private flow: Flow | undefined;
  private readonly aliasedSteps = new Map<string, readonly PassPipeline[]>();

  constructor(
    private readonly runtime: WGPURuntime,
    private readonly dialect: Dialect,
    private readonly target: GpuTarget,
    private readonly kernel: Exclude<Kernel, RawKernel>,
  ) {
    this.plan = planKernel(kernel, dialect, target);
    this.held = runtime.pipelines.newHolder();
    this.scratchBytes = this.plan.scratchBytes;
    this.written = kernel.operands.flatMap(({ written }, operand) => (written ? [operand] : []));
  }

  encode(
    buffers: readonly WGPUPtr[],
    offsets: readonly number[],
    scalars: readonly HostValue[],
    scratch: WGPUPtr | null,
  ): void {
    const { queue, failures } = this.runtime;
    const steps = this.stepsFor(buffers);
    let risks: Doubts;
    for (const { pipeline } of steps) {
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
    for (const { pass, pipeline, bound } of steps) {
      for (let i = 0; i < pass.bindings.length; i++) {
        const binding = pass.bindings[i]!;
        bound[i] = (binding.kind === 'operand' ? buffers[binding.operand]! : scratch!).allocation;
      }
      const at = queue.reserve(pass.parameterBytes + 4, risks);
      pass.writeParameters(queue.parameters, at, offsets, scalars);
      // The dialect's `zero`.
      queue.parameters.setUint32(at + pass.parameterBytes, 0);
      queue.dispatch(pipeline, bound, at, pass.groups, risks);
    }
    if (risks || marked) (this.flow ??= new Flow(this.kernel)).follow(buffers, offsets, risks);
  }

  readyFor(aliases: readonly number[]): Doubts {
    const steps = this.held.releaseOnFailure(() => this.stepsFor(aliases.map((allocation) => ({ allocation }))));
    return steps.reduce<Doubts>((requests, { pipeline }) => including(requests, pipeline.request), undefined);
  }

  dispose(): void {
    this.aliasedSteps.clear();
    this.held.release();
  }

  private stepsFor(buffers: readonly Aliasable[]): readonly PassPipeline[] {
    if (!this.writesSharedMemory(buffers)) return (this.steps ??= this.compile(this.plan));
    const aliases = buffers.map(({ allocation }) => buffers.findIndex((other) => other.allocation === allocation));
    const key = aliases.join();
    let steps = this.aliasedSteps.get(key);
    if (!steps)
      this.aliasedSteps.set(key, (steps = this.compile(planKernel(this.kernel, this.dialect, this.target, aliases))));
    return steps;
  }

  private writesSharedMemory(buffers: readonly Aliasable[]): boolean {
    for (const operand of this.written) {
      const { allocation } = buffers[operand]!;
      for (let other = 0; other < buffers.length; other++) {
        if (other !== operand && buffers[other]!.allocation === allocation) return true;
      }
    }
    return false;
  }

  private compile(plan: GpuPlan): PassPipeline[] {
    return plan.passes.map((pass) => ({
      pass,
      pipeline: this.runtime.pipelines.get(this.held, pass.source, pass.entry, [
        ...pass.bindings.map(slotOf),
        'parameters',
      ]),
      bound: [],
    }));
  }
}
