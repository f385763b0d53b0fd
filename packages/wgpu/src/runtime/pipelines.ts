import { CompileError, type CustosError } from '@custos/core';
import type { Allocation } from './allocation.js';
import { explainAs, type Failures } from './failures.js';
import { STAGE_COMPUTE } from './flags.js';

/** What a kernel has at one binding of group 0. `parameters` is a uniform at a dynamic offset. */
export type Slot = 'read' | 'write' | 'uniform' | 'parameters';

const SLOT_LAYOUTS: Readonly<Record<Slot, GPUBufferBindingLayout>> = {
  read: { type: 'read-only-storage' },
  write: { type: 'storage' },
  uniform: { type: 'uniform' },
  parameters: { type: 'uniform', hasDynamicOffset: true },
};

/** The most bind groups that are kept. A warm loop uses a few for each of its kernels. */
const MAX_BIND_GROUPS = 8192;

/** A tree with one level for each bound allocation, so a look-up builds no key. */
class GroupNode {
  group: GPUBindGroup | undefined;
  readonly next = new WeakMap<Allocation, GroupNode>();
}

/** A sequence of slots. Kernels that share one share their bind groups too. */
export interface Layout {
  readonly slots: readonly Slot[];
  readonly group: GPUBindGroupLayout;
  readonly pipeline: GPUPipelineLayout;
  readonly groups: GroupNode;
}

export interface Pipeline {
  readonly handle: GPUComputePipeline;
  readonly layout: Layout;
  /** Whether WebGPU may yet refuse it. */
  doubtful: boolean;
  failure: CustosError | undefined;
}

/** Compiles each kernel once, and makes each bind group once. */
export class Pipelines {
  compiles = 0;
  private readonly layouts = new Map<string, Layout>();
  private readonly bySource = new Map<string, Map<string, Pipeline>>();
  /** Oldest first. */
  private readonly evictions = new Set<() => void>();

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
  ) {}

  get(source: string, entry: string, slots: readonly Slot[]): Pipeline {
    const layout = this.layout(slots);
    const key = `${entry} ${slots.join()}`;
    const entries = this.bySource.get(source) ?? new Map<string, Pipeline>();
    const pipeline = entries.get(key) ?? this.compile(source, entry, layout);
    this.bySource.set(source, entries.set(key, pipeline));
    return pipeline;
  }

  /** Binds each allocation whole, then `parameters`. */
  bindGroup(layout: Layout, allocations: readonly Allocation[], parameters: GPUBufferBinding): GPUBindGroup {
    let node = layout.groups;
    for (const allocation of allocations) {
      let next = node.next.get(allocation);
      if (!next) node.next.set(allocation, (next = new GroupNode()));
      node = next;
    }
    return node.group ?? this.fill(node, layout, [...allocations], parameters);
  }

  createBindGroup(layout: Layout, resources: readonly GPUBufferBinding[]): GPUBindGroup {
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.failures.guard(
      () => this.device.createBindGroup({ layout: layout.group, entries }),
      explainAs("binding a kernel's arguments"),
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
    this.bySource.clear();
    this.layouts.clear();
    this.evictions.clear();
  }

  private fill(node: GroupNode, layout: Layout, held: Allocation[], parameters: GPUBufferBinding): GPUBindGroup {
    node.group = this.createBindGroup(layout, [...held.map(({ buffer }) => ({ buffer })), parameters]);
    this.track(held, () => (node.group = undefined));
    return node.group;
  }

  private layout(slots: readonly Slot[]): Layout {
    const key = slots.join();
    let layout = this.layouts.get(key);
    if (layout) return layout;
    const entries = slots.map((slot, binding) => ({ binding, visibility: STAGE_COMPUTE, buffer: SLOT_LAYOUTS[slot] }));
    layout = this.failures.guard(() => {
      const group = this.device.createBindGroupLayout({ entries });
      const pipeline = this.device.createPipelineLayout({ bindGroupLayouts: [group] });
      return { slots, group, pipeline, groups: new GroupNode() };
    }, explainAs("laying out a kernel's arguments"));
    this.layouts.set(key, layout);
    return layout;
  }

  private compile(code: string, entryPoint: string, layout: Layout): Pipeline {
    const handle = this.failures.guard(
      () => {
        const module = this.device.createShaderModule({ code });
        return this.device.createComputePipeline({ layout: layout.pipeline, compute: { module, entryPoint } });
      },
      ({ message }) => compileError(entryPoint, message),
      (failure) => Object.assign(pipeline, { doubtful: false, failure }),
    );
    const pipeline: Pipeline = { handle, layout, doubtful: !this.failures.immediate, failure: undefined };
    this.compiles++;
    return pipeline;
  }
}

/** The compiler quotes the line at fault. Sources reach it unchanged, so its numbers are the author's. */
export function compileError(entry: string, log: string): CompileError {
  return new CompileError(`the WGSL kernel '${entry}' did not compile`, log.split('\n - While ')[0]!.trim());
}
