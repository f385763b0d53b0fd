import { DeviceError, DeviceLostError, OutOfMemoryError, type CustosError } from '@custos/core';

const FILTERS: readonly GPUErrorFilter[] = ['validation', 'internal', 'out-of-memory'];

export type Explain = (error: GPUError) => CustosError;

/** The first failure in some stretch of work, once WebGPU has judged all of it. */
export type Verdict = Promise<CustosError | undefined>;

export function explainAs(action: string): Explain {
  return (error) => {
    const kind = error.constructor.name;
    const Class = kind === 'GPUOutOfMemoryError' ? OutOfMemoryError : DeviceError;
    return new Class(`${action}: ${kind}: ${error.message.trim()}`);
  };
}

/**
 * WebGPU throws nothing: a call that fails makes an invalid object, and later reads give zeros. So every call goes
 * through `guard`, and every read awaits the verdict on what came before it.
 */
export class Failures {
  private lost: string | undefined;
  private verdict: Verdict | undefined;
  private guarding = 0;
  private caught: GPUError | undefined;

  /** With `immediate`, errors are thrown by the call that causes them, so core can free memory and try again. */
  constructor(
    private readonly device: GPUDevice,
    readonly immediate: boolean,
  ) {
    const self = new WeakRef(this);
    if (immediate) Failures.listen(device, self);
    void device.lost.then(({ reason, message }) => self.deref()?.lose(`${reason}: ${message}`));
  }

  /** The device holds its listeners strongly, and Dawn holds a device that has any. */
  private static listen(device: GPUDevice, self: WeakRef<Failures>): void {
    device.addEventListener('uncapturederror', (event) => {
      const failures = self.deref();
      if (!failures?.guarding) return;
      failures.caught ??= event.error;
      event.preventDefault();
    });
  }

  lose(cause: string): void {
    this.lost ??= cause;
  }

  checkAlive(): void {
    if (this.lost !== undefined) throw new DeviceLostError(`the WebGPU device was lost (${this.lost})`);
  }

  /**
   * Runs WebGPU calls. What they get wrong is thrown now where that can be known, and otherwise by the next read or
   * sync; `onVerdict` then hears of the outcome as soon as there is one.
   */
  guard<T>(calls: () => T, explain: Explain, onVerdict?: (failure: CustosError | undefined) => void): T {
    return this.immediate ? this.guardNow(calls, explain) : this.guardLater(calls, explain, onVerdict);
  }

  /** Keeps a failure for the next read or sync. */
  defer(failure: Verdict): void {
    const earlier = this.verdict;
    this.verdict = earlier ? earlier.then((first) => first ?? failure) : failure;
  }

  /** The verdict on all calls since the last one was taken. */
  take(): Verdict | undefined {
    const { verdict } = this;
    this.verdict = undefined;
    return verdict;
  }

  private guardNow<T>(calls: () => T, explain: Explain): T {
    this.guarding++;
    try {
      const result = calls();
      if (this.caught) throw explain(this.caught);
      return result;
    } finally {
      this.guarding--;
      this.caught = undefined;
    }
  }

  private guardLater<T>(calls: () => T, explain: Explain, onVerdict?: (failure: CustosError | undefined) => void): T {
    for (const filter of FILTERS) this.device.pushErrorScope(filter);
    try {
      return calls();
    } finally {
      // A scope rejects only when the device is gone, which the next read finds out for itself.
      const scopes = FILTERS.map(() => this.device.popErrorScope().catch(() => null));
      this.defer(
        Promise.all(scopes).then((errors) => {
          const error = errors.find(Boolean);
          const failure = error ? explain(error) : undefined;
          onVerdict?.(failure);
          return failure;
        }),
      );
    }
  }
}
