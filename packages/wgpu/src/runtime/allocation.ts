import type { CustosError } from '@custos/core';
import { explainAs, type Failures } from './failures.js';
import { Usage } from './flags.js';

/** The application may draw from any buffer that it borrows. */
const USAGE = Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST | Usage.VERTEX | Usage.INDEX | Usage.INDIRECT;

/** Smaller allocations are taken to succeed, so that their work is batched from the start. */
const RISKY_BYTES = 2 ** 24;

let allocations = 0;

/** One GPUBuffer, and what the queue and the caches know of it. */
export class Allocation {
  readonly id = allocations++;
  buffer!: GPUBuffer;
  /** The last batch that used it. */
  batch = -1;
  /** Whether WebGPU may yet refuse it. */
  doubtful = false;
  /** Set where WebGPU refused it only after `alloc` had returned. */
  failure: CustosError | undefined;
  /** Each drops one cached bind group that holds the buffer. */
  readonly evictions = new Set<() => void>();

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
    readonly bytes: number,
  ) {
    this.create();
  }

  /** Before each use. Memory that was refused has no values to read, and is asked for again when it is next written. */
  prepare(written: boolean): void {
    if (!this.failure) return;
    if (!written) throw this.failure;
    this.destroy();
    this.create();
  }

  destroy(): void {
    for (const evict of this.evictions) evict();
    this.buffer.destroy();
  }

  private create(): void {
    this.failure = undefined;
    this.doubtful = !this.failures.immediate && this.bytes >= RISKY_BYTES;
    this.buffer = this.failures.guard(
      () => this.device.createBuffer({ size: this.bytes, usage: USAGE }),
      explainAs(`allocating ${this.bytes} bytes`),
      (failure) => {
        this.doubtful = false;
        this.failure = failure;
      },
    );
  }
}
