/** WebGPU moves whole words only. These kernels do the rest. */
import { HeldKernels } from '@custos/core/backend';
import type { Allocation } from './allocation.js';
import { including, type Doubts } from './doubt.js';
import type { Pipeline, Pipelines, BindingKind } from './pipelines.js';
import type { Queue } from './queue.js';

const PATCH = `
struct Patch { word: u32, mask: u32, bits: u32 }
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<uniform> p: Patch;
@compute @workgroup_size(1) fn patch_word() {
  words[p.word] = (words[p.word] & ~p.mask) | p.bits;
}`;

const COPY_GROUP = 64;
const MAX_COPY_GROUPS = 32768;
const COPY = `
struct Range { source: u32, start: u32, end: u32 }
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@group(0) @binding(2) var<uniform> p: Range;
@compute @workgroup_size(${COPY_GROUP})
fn copy_bytes(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  for (var word = p.start / 4u + id.x; word * 4u < p.end; word += groups.x * ${COPY_GROUP}u) {
    let first = word * 4u + p.source - p.start;
    if (first % 4u == 0u && word * 4u >= p.start && word * 4u + 4u <= p.end) {
      words[word] = source[first / 4u];
      continue;
    }
    var bits = words[word];
    for (var byte = max(word * 4u, p.start); byte < min(word * 4u + 4u, p.end); byte++) {
      let at = byte + p.source - p.start;
      bits = insertBits(bits, source[at / 4u] >> (at % 4u * 8u), byte % 4u * 8u, 8u);
    }
    words[word] = bits;
  }
}`;

export class ByteKernels {
  private patcher: Pipeline | undefined;
  private copier: Pipeline | undefined;

  constructor(
    private readonly pipelines: Pipelines,
    private readonly queue: Queue,
  ) {}

  /** Writes bytes that all lie in one word. */
  patch(target: Allocation, byteOffset: number, data: Uint8Array): void {
    let mask = 0;
    let bits = 0;
    data.forEach((byte, i) => {
      const shift = ((byteOffset + i) % 4) * 8;
      mask |= 0xff << shift;
      bits |= byte << shift;
    });
    const pipeline = (this.patcher ??= this.compile(PATCH, 'patch_word', ['write', 'parameters']));
    const risks = including(undefined, target.risk);
    const at = this.reserve([Math.floor(byteOffset / 4), mask, bits], risks);
    this.queue.dispatch(pipeline, [target], at, [1, 1, 1], risks);
  }

  /** Between two different allocations. */
  copy(source: Allocation, sourceOffset: number, target: Allocation, targetOffset: number, bytes: number): void {
    const pipeline = (this.copier ??= this.compile(COPY, 'copy_bytes', ['read', 'write', 'parameters']));
    const risks = including(including(undefined, source.risk), target.risk);
    const at = this.reserve([sourceOffset, targetOffset, targetOffset + bytes], risks);
    const groups = Math.min(MAX_COPY_GROUPS, Math.ceil(bytes / 4 / COPY_GROUP));
    this.queue.dispatch(pipeline, [source, target], at, [groups, 1, 1], risks);
  }

  /** For the life of the device. */
  private compile(source: string, entry: string, slots: readonly BindingKind[]): Pipeline {
    return this.pipelines.get(new HeldKernels(this.pipelines.kernels), source, entry, slots);
  }

  private reserve(words: readonly number[], risks: Doubts): number {
    const at = this.queue.reserve(words.length * 4, risks);
    words.forEach((word, i) => this.queue.parameters.setUint32(at + i * 4, word, true));
    return at;
  }
}
