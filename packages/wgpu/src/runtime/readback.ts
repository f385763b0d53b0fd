import { indexOutOfRange, messageOf } from '@custos/core/backend';
import { Allocation } from './allocation.js';
import { explainAs, type Failures } from './failures.js';
import { MAP_MODE_READ, roundUp, Usage } from './flags.js';
import type { Queue } from './queue.js';

/** Small reads, such as a loss on every step, reuse their staging buffers. */
const POOLED_BYTES = 16384;
const POOLED_BUFFERS = 16;

const explainRead = explainAs('reading');

export interface ByteRange {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
  readonly byteLength: number;
}

/** Brings bytes back to the host, and with them every failure of the work before. */
export class Readback {
  /** The word that kernels set on an index out of range. */
  readonly fault: Allocation;
  /** Whether a kernel that can set it has run since it was last fetched. */
  mayHaveFaulted = false;
  private readonly idle: GPUBuffer[] = [];
  private readonly pending = new Set<Promise<unknown>>();

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
    private readonly queue: Queue,
  ) {
    this.fault = new Allocation(device, failures, 16);
  }

  /** Without a range it only waits. Even then it maps a buffer: nothing else fails for sure on a lost device. */
  fetch(range?: ByteRange): Promise<ArrayBuffer> {
    const skipped = range ? range.byteOffset % 4 : 0;
    const byteLength = range?.byteLength ?? 0;
    const copied = roundUp(skipped + byteLength, 4);
    const staging = this.staging(copied + 4);
    const checksFault = this.mayHaveFaulted;
    this.mayHaveFaulted = false;

    const encoder = this.queue.copier();
    if (range) encoder.copyBufferToBuffer(range.buffer, range.byteOffset - skipped, staging, 0, copied);
    if (checksFault || !range) encoder.copyBufferToBuffer(this.fault.buffer, 0, staging, copied, 4);
    if (checksFault) encoder.clearBuffer(this.fault.buffer);
    this.queue.flush();

    const result = this.collect(staging, copied + 4, (mapped) => {
      if (checksFault && new Uint32Array(mapped, copied, 1)[0] !== 0) throw indexOutOfRange();
      return mapped.slice(skipped, skipped + byteLength);
    });
    const settled: Promise<unknown> = Promise.allSettled([result]).then(() => this.pending.delete(settled));
    this.pending.add(settled);
    return result;
  }

  /** Calls `then` once no read is pending, at once if none is. */
  dispose(then: () => void): void {
    const finish = (): void => {
      for (const buffer of this.idle.splice(0)) buffer.destroy();
      this.fault.destroy();
      then();
    };
    if (this.pending.size === 0) finish();
    else void Promise.all(this.pending).then(finish);
  }

  private staging(bytes: number): GPUBuffer {
    const descriptor = { size: Math.max(bytes, POOLED_BYTES), usage: Usage.MAP_READ | Usage.COPY_DST };
    const reused = bytes <= POOLED_BYTES ? this.idle.pop() : undefined;
    return reused ?? this.failures.guard(() => this.device.createBuffer(descriptor), explainRead);
  }

  private async collect(
    staging: GPUBuffer,
    bytes: number,
    extract: (mapped: ArrayBuffer) => ArrayBuffer,
  ): Promise<ArrayBuffer> {
    let reusable = false;
    try {
      const mapping = this.failures
        .guard(() => staging.mapAsync(MAP_MODE_READ, 0, bytes), explainRead)
        .then(() => undefined, messageOf);
      const verdict = this.failures.take();
      const drained = this.queue.backlog.mark();
      const refusal = await mapping;
      drained();
      const failure = await verdict;
      if (failure) throw failure;
      // A valid buffer fails to map only when its device is gone.
      if (refusal !== undefined) this.failures.lose(refusal);
      this.failures.checkAlive();
      reusable = bytes <= POOLED_BYTES;
      return extract(staging.getMappedRange(0, bytes));
    } finally {
      if (reusable && this.idle.length < POOLED_BUFFERS) {
        staging.unmap();
        this.idle.push(staging);
      } else staging.destroy();
    }
  }
}
