import { OutOfMemoryError } from '@custos/core';
import { Allocation, RISKY_BYTES } from './allocation.js';
import { Backlog } from './backlog.js';
import { ByteKernels } from './bytes.js';
import { including } from './doubt.js';
import { explainAs, Failures } from './failures.js';
import { roundUp, BufferUsage } from './flags.js';
import { ForeignBuffers } from './foreign.js';
import { Pipelines } from './pipelines.js';
import { Queue } from './queue.js';
import { Readback } from './readback.js';

/** How far queued uploads may exceed the memory that they go to. */
const MAX_QUEUED_UPLOAD_BYTES = 2 ** 32;

/** Dawn reuses its staging memory for writes this small. With 4 MiB or more, uploads took twice as long. */
const UPLOAD_CHUNK_BYTES = 2 ** 20;

/** The pauses, in milliseconds, between attempts to allocate while freed memory may still be on its way back. */
const RECLAIM_PAUSES = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

const explainWrite = explainAs('writing');

/** Dawn crashes the process on a view of a SharedArrayBuffer. */
function unshared(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return bytes.buffer instanceof ArrayBuffer ? (bytes as Uint8Array<ArrayBuffer>) : new Uint8Array(bytes);
}

/** One GPUDevice's memory, queue and caches. It knows nothing of kernel descriptions. */
export class WGPURuntime {
  readonly failures: Failures;
  readonly pipelines: Pipelines;
  readonly queue: Queue;
  readonly bytes: ByteKernels;
  readonly readback: Readback;
  readonly foreign = new ForeignBuffers(this);
  private readonly uploads: Backlog;
  private readonly allocations = new Set<Allocation>();
  private allocatedBytes = 0;
  private mayHoldFreedMemory = false;

  constructor(
    readonly device: GPUDevice,
    errorsAreImmediate: boolean,
  ) {
    this.failures = new Failures(device, errorsAreImmediate);
    this.pipelines = new Pipelines(device, this.failures);
    this.queue = new Queue(device, this.failures, this.pipelines);
    this.bytes = new ByteKernels(this.pipelines, this.queue);
    this.readback = new Readback(device, this.failures, this.queue);
    this.uploads = new Backlog(device, MAX_QUEUED_UPLOAD_BYTES, 'uploads');
  }

  allocate(bytes: number): Allocation {
    const allocation = this.createPatiently(bytes);
    this.allocations.add(allocation);
    this.allocatedBytes += bytes;
    return allocation;
  }

  owns(buffer: GPUBuffer): boolean {
    return [...this.allocations].some((allocation) => allocation.buffer === buffer);
  }

  free(allocation: Allocation): void {
    if (!this.allocations.delete(allocation)) return;
    this.allocatedBytes -= allocation.bytes;
    // Work that is already submitted outlives `destroy`.
    this.queue.flushIfUsing(allocation);
    allocation.destroy();
    this.mayHoldFreedMemory = true;
  }

  write(target: Allocation, byteOffset: number, data: Uint8Array): void {
    this.uploads.check(this.allocatedBytes);
    this.queue.backlog.check();
    target.prepare();
    const head = Math.min(data.length, roundUp(byteOffset, 4) - byteOffset);
    const tail = data.length - ((data.length - head) % 4);
    if (tail > head) {
      this.queue.flushIfUsing(target);
      this.failures.guard(
        () => {
          for (let at = head; at < tail; at += UPLOAD_CHUNK_BYTES) {
            const chunk = data.subarray(at, Math.min(tail, at + UPLOAD_CHUNK_BYTES));
            this.device.queue.writeBuffer(target.buffer, byteOffset + at, unshared(chunk));
            // Only a submit lets the staging memory of earlier chunks be used again.
            if (chunk.length === UPLOAD_CHUNK_BYTES) this.device.queue.submit([]);
          }
        },
        explainWrite,
        (verdict) => this.failures.loseUnless(including(undefined, target.request), verdict),
      );
      this.uploads.add(data.length);
    }
    if (head > 0) this.bytes.patch(target, byteOffset, data.subarray(0, head));
    if (tail < data.length) this.bytes.patch(target, byteOffset + tail, data.subarray(tail));
    target.mend(byteOffset, byteOffset + data.length);
    target.fill(byteOffset + data.length);
    this.queue.flushIfUsingForeign();
  }

  async read(source: Allocation, byteOffset: number, byteLength: number): Promise<ArrayBuffer> {
    source.prepare();
    // The copy must not take other work with it, should its source or its staging buffer be refused.
    if (source.risk || byteLength >= RISKY_BYTES) this.queue.flush();
    const doubts = including(source.doubtsOf(byteOffset, byteOffset + byteLength), source.request);
    return this.readback.fetch({ buffer: source.buffer, byteOffset, byteLength, doubts });
  }

  async sync(): Promise<void> {
    const uploaded = this.uploads.mark();
    await this.readback.fetch();
    uploaded();
    this.failures.report();
  }

  /** The milliseconds that the device spends on what `encode` queues. */
  async time(encode: () => void): Promise<number> {
    const { device, queue } = this;
    queue.flush();
    if (!device.features.has('timestamp-query')) return this.timeOnHost(encode);
    const { querySet, buffer } = this.failures.guard(
      () => ({
        querySet: device.createQuerySet({ type: 'timestamp', count: 2 }),
        buffer: device.createBuffer({ size: 16, usage: BufferUsage.QUERY_RESOLVE | BufferUsage.COPY_SRC }),
      }),
      explainAs('timing a kernel'),
    );
    try {
      queue.timestamps = { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
      try {
        encode();
      } finally {
        queue.timestamps = undefined;
      }
      queue.copier().resolveQuerySet(querySet, 0, 2, buffer, 0);
      const [start, end] = new BigInt64Array(await this.readback.fetch({ buffer, byteOffset: 0, byteLength: 16 }));
      return Math.max(0, Number(end! - start!)) / 1e6;
    } finally {
      queue.flush();
      querySet.destroy();
      buffer.destroy();
    }
  }

  /** Calls `then` once pending reads have their values. */
  dispose(then: () => void): void {
    this.queue.flush();
    for (const allocation of this.allocations) this.free(allocation);
    this.queue.parameterBuffer.destroy();
    this.pipelines.clear();
    this.readback.dispose(then);
  }

  /**
   * Dawn gives a destroyed buffer's memory back only once a later submit has ended, and notices that only in yet another.
   * Nothing waits for either synchronously, so this submits and sleeps. Only Node's main thread gets such errors at once.
   */
  private createPatiently(bytes: number): Allocation {
    for (let attempt = 0; ; attempt++) {
      try {
        return new Allocation(this.device, this.failures, bytes);
      } catch (error) {
        if (!(error instanceof OutOfMemoryError)) throw error;
        if (attempt === RECLAIM_PAUSES.length) this.mayHoldFreedMemory = false;
        if (!this.mayHoldFreedMemory) throw error;
      }
      this.queue.submitNothing();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RECLAIM_PAUSES[attempt]);
      this.queue.submitNothing();
    }
  }

  /** From the end of the work before to the end of this. The command itself must be queued at the call. */
  private async timeOnHost(encode: () => void): Promise<number> {
    const start = this.device.queue.onSubmittedWorkDone().then(() => performance.now());
    const called = performance.now();
    encode();
    await this.readback.fetch();
    return performance.now() - Math.max(called, await start);
  }
}
