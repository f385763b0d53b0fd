/** GPUBuffers that the application owns. */
import { CustosError, StaleBufferError } from '@custos/core';
import { Allocation } from './allocation.js';
import { including } from './doubt.js';
import { BufferUsage } from './flags.js';
import type { WGPURuntime } from './runtime.js';

const NEEDED_USAGES = ['STORAGE', 'COPY_SRC', 'COPY_DST'] as const;

function explainProbe({ message }: GPUError): CustosError {
  const cause = message.trim().split('\n')[0];
  return new StaleBufferError(
    `wrap: the GPUBuffer is destroyed, invalid or another GPUDevice's; pass a live one (${cause})`,
  );
}

export class ForeignBuffers {
  /** One allocation for all wrappers of a buffer, since a kernel that writes it may bind it only once. */
  private readonly wrapped = new Map<GPUBuffer, { readonly allocation: Allocation; users: number }>();

  constructor(private readonly runtime: WGPURuntime) {}

  /** Throws for whatever a buffer's properties show to be wrong. */
  check(buffer: GPUBuffer, maxBytes: number): void {
    const refusal = (reason: string): CustosError => new CustosError(`ptrOf: ${reason}`);
    if (typeof buffer?.mapAsync !== 'function') throw refusal('needs a GPUBuffer, as from gpuDevice.createBuffer()');
    const { size, usage, mapState } = buffer;
    if (!this.wrapped.has(buffer) && this.runtime.owns(buffer)) {
      throw refusal('the device manages this GPUBuffer itself: use the buffer that lent it, or a view of that');
    }
    const missing = NEEDED_USAGES.filter((name) => !(usage & BufferUsage[name]));
    if (missing.length > 0) {
      throw refusal(
        `the GPUBuffer's usage lacks ${missing.join(' and ')}: create it with ${NEEDED_USAGES.join(' | ')} too`,
      );
    }
    if (mapState !== 'unmapped') throw refusal('the GPUBuffer is mapped: call unmap() first');
    if (size % 4 !== 0)
      throw refusal(`kernels bind whole words: round the GPUBuffer's size, ${size}, up to a multiple of 4`);
    if (size > maxBytes)
      throw refusal(`the GPUBuffer has ${size} bytes, and kernels can bind ${maxBytes}: use smaller ones`);
  }

  /** Until a matching `release`. */
  acquire(buffer: GPUBuffer): Allocation {
    const { device, failures } = this.runtime;
    failures.checkAlive();
    const entry = this.wrapped.get(buffer) ?? {
      allocation: new Allocation(device, failures, buffer.size, buffer),
      users: 0,
    };
    entry.allocation.prepare();
    if (!entry.allocation.request) this.probe(entry.allocation);
    this.wrapped.set(buffer, entry);
    entry.users++;
    return entry.allocation;
  }

  release({ buffer }: Allocation): void {
    const entry = this.wrapped.get(buffer)!;
    if (--entry.users > 0) return;
    this.wrapped.delete(buffer);
    entry.allocation.destroy();
  }

  /** No property tells that a buffer is destroyed, or another device's. A submit does, and this one takes no work with it. */
  private probe(allocation: Allocation): void {
    const { device, failures, queue } = this.runtime;
    const [, request] = failures.request(
      () => {
        const encoder = device.createCommandEncoder();
        queue.touch(encoder, allocation.buffer);
        device.queue.submit([encoder.finish()]);
      },
      explainProbe,
      ({ failure }) => {
        if (!failure) allocation.request = allocation.risk = undefined;
      },
    );
    allocation.request = allocation.risk = request;
    allocation.suspect(0, allocation.bytes, including(undefined, request));
  }
}
