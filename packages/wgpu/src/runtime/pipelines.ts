import { CompileError, type CustosError } from '@custos/core';
import { KernelCache, messageOf, Precompiler, type HeldKernels } from '@custos/core/backend';
import type { Allocation } from './allocation.js';
import type { Doubt } from './doubt.js';
import { explainAs, ignore, type Failures } from './failures.js';
import { STAGE_COMPUTE } from './flags.js';

/** What a kernel has at one binding of group 0. `parameters` is a uniform at a dynamic offset. */
export type BindingKind = 'read' | 'write' | 'uniform' | 'parameters';

const SLOT_LAYOUTS: Readonly<Record<BindingKind, GPUBufferBindingLayout>> = {
  read: { type: 'read-only-storage' },
  write: { type: 'storage' },
  uniform: { type: 'uniform' },
  parameters: { type: 'uniform', hasDynamicOffset: true },
};

/** The most bind groups that are kept. A warm loop uses a few for each of its kernels. */
const MAX_BIND_GROUPS = 8192;

/** Past this, layouts are made anew. Kernels keep their own, and only share fewer bind groups. */
const MAX_LAYOUTS = 1024;

/** A tree with one level for each bound allocation, so a look-up builds no key. */
class GroupNode {
  group: GPUBindGroup | undefined;
  readonly next = new Map<Allocation, GroupNode>();

  add(path: readonly Allocation[], group: GPUBindGroup, level = 0): void {
    const allocation = path[level];
    if (!allocation) return void (this.group = group);
    if (!this.next.has(allocation)) this.next.set(allocation, new GroupNode());
    this.next.get(allocation)!.add(path, group, level + 1);
  }

  /** With the branches that it leaves bare, since a few allocations make countless paths. */
  remove(path: readonly Allocation[], level = 0): void {
    const allocation = path[level];
    if (!allocation) return void (this.group = undefined);
    const child = this.next.get(allocation)!;
    child.remove(path, level + 1);
    if (child.next.size === 0) this.next.delete(allocation);
  }
}

/** A sequence of slots. Kernels that share one share their bind groups too. */
export interface Layout {
  readonly group: GPUBindGroupLayout;
  readonly pipeline: GPUPipelineLayout;
  readonly groups: GroupNode;
  /** Set where WebGPU refused it late. It explains the refusal of a pipeline best. */
  failure?: CustosError | undefined;
}

export interface Pipeline {
  readonly handle: GPUComputePipeline;
  readonly layout: Layout;
  /** Until WebGPU has accepted it. */
  request: Doubt | undefined;
  /** How often it was launched before that. */
  earlyLaunches: number;
}

/** Keeps the compiled kernels and the bind groups that are in use, and a bounded number of others. */
export class Pipelines {
  readonly precompiler = new Precompiler();
  private readonly layouts = new Map<string, Layout>();
  /** WebGPU has no call that frees a pipeline: it goes when it is collected. */
  readonly kernels = new KernelCache<Pipeline>();
  /** Oldest first. */
  private readonly evictions = new Set<() => void>();

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
  ) {}

  get(holder: HeldKernels<Pipeline>, source: string, entry: string, slots: readonly BindingKind[]): Pipeline {
    const key = `${JSON.stringify(entry)} ${slots.join()} ${source}`;
    return holder.acquire(key, () =>
      this.precompiler.step(key, {
        now: () => this.compile(source, entry, this.layout(slots)),
        later: () => this.compileAsync(source, entry, this.layout(slots)),
      }),
    );
  }

  /** Binds each allocation whole, then `parameters`. */
  bindGroup(layout: Layout, allocations: readonly Allocation[], parameters: GPUBufferBinding): GPUBindGroup {
    let node: GroupNode | undefined = layout.groups;
    for (const allocation of allocations) node = node?.next.get(allocation);
    return node?.group ?? this.addBindGroup(layout, [...allocations], parameters);
  }

  createBindGroup(layout: Layout, resources: readonly GPUBufferBinding[]): GPUBindGroup {
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.failures.guard(
      () => this.device.createBindGroup({ layout: layout.group, entries }),
      explainAs("binding a kernel's arguments"),
      ignore,
    );
  }

  /** Calls `forget` when one of the allocations goes, or when the cache needs room. */
  track(allocations: readonly Allocation[], forget: () => void): void {
    const evict = (): void => {
      forget();
      this.evictions.delete(evict);
      for (const allocation of allocations) allocation.evictions.delete(evict);
    };
    if (this.evictions.size >= MAX_BIND_GROUPS) this.evictions.values().next().value!();
    this.evictions.add(evict);
    for (const allocation of allocations) allocation.evictions.add(evict);
  }

  clear(): void {
    this.kernels.clear();
    this.layouts.clear();
    this.evictions.clear();
  }

  private addBindGroup(layout: Layout, held: Allocation[], parameters: GPUBufferBinding): GPUBindGroup {
    const group = this.createBindGroup(layout, [...held.map(({ buffer }) => ({ buffer })), parameters]);
    layout.groups.add(held, group);
    this.track(held, () => layout.groups.remove(held));
    return group;
  }

  private layout(slots: readonly BindingKind[]): Layout {
    const key = slots.join();
    let layout = this.layouts.get(key);
    if (layout) return layout;
    const entries = slots.map((slot, binding) => ({ binding, visibility: STAGE_COMPUTE, buffer: SLOT_LAYOUTS[slot] }));
    layout = this.failures.guard(
      () => {
        const group = this.device.createBindGroupLayout({ entries });
        const pipeline = this.device.createPipelineLayout({ bindGroupLayouts: [group] });
        return { group, pipeline, groups: new GroupNode() };
      },
      explainAs("laying out a kernel's arguments"),
      (verdict) => void verdict.then((failure) => (layout!.failure = failure)),
    );
    if (this.layouts.size >= MAX_LAYOUTS) this.layouts.clear();
    this.layouts.set(key, layout);
    return layout;
  }

  private compile(code: string, entryPoint: string, layout: Layout): Pipeline {
    const [handle, request] = this.failures.request(
      () => {
        const module = this.device.createShaderModule({ code });
        return this.device.createComputePipeline({ layout: layout.pipeline, compute: { module, entryPoint } });
      },
      ({ message }) => compileError(entryPoint, layout.failure?.message ?? message),
      ({ failure }) => {
        if (!failure) pipeline.request = undefined;
      },
    );
    const pipeline: Pipeline = { handle, layout, request, earlyLaunches: 0 };
    return pipeline;
  }

  /** A failure goes to the caller alone. */
  private async compileAsync(code: string, entryPoint: string, layout: Layout): Promise<Pipeline> {
    const { device } = this;
    device.pushErrorScope('validation');
    const module = device.createShaderModule({ code });
    const [parsed, made] = await Promise.allSettled([
      device.popErrorScope(),
      device.createComputePipelineAsync({ layout: layout.pipeline, compute: { module, entryPoint } }),
    ]);
    if (made.status === 'fulfilled') return { handle: made.value, layout, request: undefined, earlyLaunches: 0 };
    const inSource = parsed.status === 'fulfilled' ? parsed.value?.message : undefined;
    throw compileError(entryPoint, inSource ?? messageOf(made.reason));
  }
}

/** The compiler quotes the line at fault. Sources reach it unchanged, so its numbers are the author's. */
export function compileError(entry: string, log: string): CompileError {
  return new CompileError(`the WGSL kernel '${entry}' did not compile`, log.split('\n - While ')[0]!.trim());
}
