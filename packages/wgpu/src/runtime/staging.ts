import { messageOf } from '@custos/core/backend';
import { explainAs, type Failures } from './failures.js';
import { MAP_MODE_READ, BufferUsage } from './flags.js';

/** Reads up to this size, such as a loss on every step, share their staging buffers, which are used again. */
const SHARED_BYTES = 16384;
const IDLE_BUFFERS = 16;

const explainRead = explainAs('reading');

/** One staging buffer, from its first read until it has been mapped. */
class Stage {
  used = 0;
  /** Each gets the mapped bytes, or the reason why there are none. */
  readonly readers: ((mapped: ArrayBuffer | string) => void)[] = [];

  constructor(readonly buffer: GPUBuffer) {}
}

export interface StagedRange {
  readonly stage: Stage;
  readonly at: number;
}

/**
 * The buffers through which bytes reach the host. A driver may take milliseconds to allocate one, so small reads that
 * come while an earlier one is under way gather in one buffer. A read that is alone waits for nothing.
 */
export class Staging {
  private readonly idle: GPUBuffer[] = [];
  private gathering: Stage | undefined;
  private mappings = 0;

  constructor(
    private readonly device: GPUDevice,
    private readonly failures: Failures,
  ) {}

  /** Room for a multiple of 4 bytes. Submit the copy to it, and then call `collect`. */
  reserve(bytes: number): StagedRange {
    let stage: Stage;
    if (bytes > SHARED_BYTES) stage = new Stage(this.create(bytes));
    else {
      if (this.gathering && this.gathering.used + bytes > SHARED_BYTES) void this.map(this.gathering);
      stage = this.gathering ??= new Stage(this.idle.pop() ?? this.create(SHARED_BYTES));
    }
    stage.used += bytes;
    return { stage, at: stage.used - bytes };
  }

  /** What `extract` makes of the whole buffer once it is mapped. */
  collect<T>({ stage }: StagedRange, extract: (mapped: ArrayBuffer) => T): Promise<T> {
    const result = new Promise<T>((resolve, reject) => {
      stage.readers.push((mapped) => {
        try {
          if (typeof mapped === 'string') throw new MappingRefused(mapped);
          resolve(extract(mapped));
        } catch (error) {
          reject(error as Error);
        }
      });
    });
    if (stage !== this.gathering || this.mappings === 0) void this.map(stage);
    return result;
  }

  /** Once no read is pending. */
  dispose(): void {
    for (const buffer of this.idle.splice(0)) buffer.destroy();
  }

  private create(size: number): GPUBuffer {
    const descriptor = { size, usage: BufferUsage.MAP_READ | BufferUsage.COPY_DST };
    return this.failures.guard(() => this.device.createBuffer(descriptor), explainRead);
  }

  private async map(stage: Stage): Promise<void> {
    const { buffer, used, readers } = stage;
    if (stage === this.gathering) this.gathering = undefined;
    this.mappings++;
    let mapped: ArrayBuffer | string;
    try {
      await this.failures.guard(() => buffer.mapAsync(MAP_MODE_READ, 0, used), explainRead);
      mapped = buffer.getMappedRange(0, used);
    } catch (error) {
      mapped = messageOf(error);
    }
    for (const reader of readers) reader(mapped);
    if (typeof mapped !== 'string' && used <= SHARED_BYTES && this.idle.length < IDLE_BUFFERS) {
      buffer.unmap();
      this.idle.push(buffer);
    } else buffer.destroy();
    this.mappings--;
    if (this.gathering) void this.map(this.gathering);
  }
}

export class MappingRefused extends Error {}
