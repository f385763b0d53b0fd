import { Allocation } from './allocation.js';
import { failedAmong, type Doubts } from './doubt.js';
import type { Failures } from './failures.js';
import { roundUp } from './flags.js';
import type { Queue } from './queue.js';
import { MappingRefused, Staging } from './staging.js';

export interface ByteRange {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
  readonly byteLength: number;
  /** What the bytes rest on. */
  readonly doubts?: Doubts;
}

/** Brings bytes back to the host, or the failure of the work that should have written them. */
export class Readback {
  /** What a wait with nothing to read copies from. */
  private readonly blank: Allocation;
  private readonly staging: Staging;
  private readonly pending = new Set<Promise<unknown>>();

  constructor(
    device: GPUDevice,
    private readonly failures: Failures,
    private readonly queue: Queue,
  ) {
    this.blank = new Allocation(device, failures, 16);
    this.staging = new Staging(device, failures);
  }

  /** Without a range it only waits. Even then it maps a buffer: nothing else fails for sure on a lost device. */
  fetch(range?: ByteRange): Promise<ArrayBuffer> {
    const skipped = range ? range.byteOffset % 4 : 0;
    const byteLength = range?.byteLength ?? 0;
    const copied = roundUp(skipped + byteLength, 4);
    const place = this.staging.reserve(copied + 4);
    const { stage, at } = place;

    const encoder = this.queue.copier();
    if (range) encoder.copyBufferToBuffer(range.buffer, range.byteOffset - skipped, stage.buffer, at, copied);
    else encoder.copyBufferToBuffer(this.blank.buffer, 0, stage.buffer, at, 4);
    this.queue.flush();

    const result = this.judged(
      this.staging.collect(place, (mapped) => mapped.slice(at + skipped, at + skipped + byteLength)),
      range?.doubts,
    );
    const settled: Promise<unknown> = Promise.allSettled([result]).then(() => this.pending.delete(settled));
    this.pending.add(settled);
    return result;
  }

  /** Calls `then` once no read is pending, at once if none is. */
  dispose(then: () => void): void {
    const finish = (): void => {
      this.staging.dispose();
      this.blank.destroy();
      then();
    };
    if (this.pending.size === 0) finish();
    else void Promise.all(this.pending).then(finish);
  }

  private async judged(bytes: Promise<ArrayBuffer>, doubts: Doubts): Promise<ArrayBuffer> {
    const verdict = this.failures.take();
    const drained = this.queue.backlog.mark();
    const [outcome] = await Promise.allSettled([bytes]);
    drained();
    const failure = await verdict;
    if (doubts) this.failures.report(await failedAmong(doubts));
    if (failure) throw failure;
    // A valid buffer fails to map only when its device is gone.
    if (outcome.status === 'rejected' && outcome.reason instanceof MappingRefused) {
      this.failures.lose(outcome.reason.message);
    }
    this.failures.checkAlive();
    return bytes;
  }
}
