import { allCleared, including, union, type Doubt, type Doubts } from './doubt.js';
import { explainAs, type Failures } from './failures.js';
import { BufferUsage } from './flags.js';

/** The application may draw from any buffer that it borrows. */
const USAGE =
  BufferUsage.STORAGE |
  BufferUsage.COPY_SRC |
  BufferUsage.COPY_DST |
  BufferUsage.VERTEX |
  BufferUsage.INDEX |
  BufferUsage.INDIRECT;

/** Smaller allocations are taken to succeed, so that their work is batched from the start. */
export const RISKY_BYTES = 2 ** 24;

/** The bytes from `start` to `end` are right only if none of the doubts fails. */
interface Mark {
  readonly start: number;
  readonly end: number;
  readonly doubts: ReadonlySet<Doubt>;
}

let allocations = 0;

/** One GPUBuffer, and what the queue and the caches know of it. */
export class Allocation {
  readonly id = allocations++;
  buffer!: GPUBuffer;
  /** The last batch that used it. */
  batch = -1;
  /** Until WebGPU has granted the buffer. */
  request: Doubt | undefined;
  /** The request, unless it is taken to succeed. */
  risk: Doubt | undefined;
  mark: Mark | undefined;
  /** Each drops one cached bind group that holds the buffer. */
  readonly evictions = new Set<() => void>();
  /** The end of what was written by other means than a dispatch. */
  private filledBytes = 0;

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
    readonly bytes: number,
    /** The application's own buffer, which is never created or destroyed here. */
    readonly foreign?: GPUBuffer,
  ) {
    if (foreign) this.buffer = foreign;
    else this.create(bytes >= RISKY_BYTES);
  }

  /** Before each use. Memory that was refused is asked for again; the mark tells what it should have held. */
  prepare(): void {
    if (!this.request?.failure) return;
    if (this.foreign) this.failures.report([this.request]);
    this.destroy();
    this.create(true);
  }

  /** What these bytes rest on. */
  doubtsOf(start: number, end: number): Doubts {
    if (this.mark && allCleared(this.mark.doubts)) this.mark = undefined;
    const { mark } = this;
    return mark && mark.start < end && start < mark.end ? mark.doubts : undefined;
  }

  /** Notes that some of these bytes were written by work that rests on `doubts`. */
  suspect(start: number, end: number, doubts: Doubts): void {
    if (!doubts || start >= end) return;
    const earlier = this.doubtsOf(0, this.bytes);
    const { mark = { start, end } } = this;
    this.mark = { start: Math.min(start, mark.start), end: Math.max(end, mark.end), doubts: union(earlier, doubts)! };
  }

  /** Notes that all of these bytes were written anew. */
  mend(start: number, end: number): void {
    const { mark } = this;
    if (!mark) return;
    if (start <= mark.start) this.mark = end >= mark.end ? undefined : { ...mark, start: Math.max(mark.start, end) };
    else if (end >= mark.end) this.mark = { ...mark, end: Math.min(mark.end, start) };
  }

  /** Notes that bytes up to `end` are written by an upload, or by the application. */
  fill(end: number): void {
    this.filledBytes = Math.max(this.filledBytes, end);
  }

  /** Its contents no longer matter. */
  forget(): void {
    this.mark = undefined;
    this.filledBytes = 0;
  }

  destroy(): void {
    for (const evict of this.evictions) evict();
    if (!this.foreign) this.buffer.destroy();
  }

  private create(risky: boolean): void {
    this.filledBytes = 0;
    [this.buffer, this.request] = this.failures.request(
      () => this.device.createBuffer({ size: this.bytes, usage: USAGE }),
      explainAs(`allocating ${this.bytes} bytes`),
      (request) => {
        if (request.failure) this.suspect(0, this.filledBytes, including(undefined, request));
        else this.request = this.risk = undefined;
      },
    );
    this.risk = risky ? this.request : undefined;
  }
}
