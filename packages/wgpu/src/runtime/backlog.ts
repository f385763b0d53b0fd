import { DeviceError } from '@custos/core';

/** Caps work that is not known to have ended. WebGPU tells only through promises, which a synchronous loop starves. */
export class Backlog {
  private added = 0;
  private ended = 0;
  private watching = false;

  constructor(
    private readonly device: GPUDevice,
    private readonly limit: number,
    private readonly what: string,
  ) {}

  /** Before new work, so that a refusal leaves none half done. `allowance` raises the limit. */
  check(allowance = 0): void {
    if (this.added - this.ended < this.limit + allowance) return;
    throw new DeviceError(
      `too many ${this.what} are queued, and WebGPU cannot release them while a synchronous loop runs: ` +
        'call `await device.sync()` now and then',
    );
  }

  add(amount: number): void {
    this.added += amount;
    // Waiting keeps Node polling, so a short queue is not watched.
    if (this.watching || this.added - this.ended < this.limit / 64) return;
    this.watching = true;
    queueMicrotask(() => void this.watch());
  }

  /** Returns what to call once all work so far has ended. */
  mark(): () => void {
    const { added } = this;
    return () => (this.ended = Math.max(this.ended, added));
  }

  private async watch(): Promise<void> {
    const end = this.mark();
    // A lost device holds no queue either.
    await this.device.queue.onSubmittedWorkDone().then(end, end);
    this.watching = false;
  }
}
