import { DeviceError, DeviceLostError, OutOfMemoryError, type CustosError } from '@custos/core';
import { Doubt, failedAmong, type Doubts } from './doubt.js';

const FILTERS: readonly GPUErrorFilter[] = ['validation', 'internal', 'out-of-memory'];

/** More are not remembered for `sync`, which rejects only once anyway. */
const MAX_UNREPORTED = 4096;

export type Explain = (error: GPUError) => CustosError;

/** The first failure in some stretch of work, once WebGPU has judged all of it. */
export type Verdict = Promise<CustosError | undefined>;

/** Takes charge of the verdict on some calls. */
export type Judge = (verdict: Verdict) => void;

/** For calls whose failure shows again in the work that needs their result. */
export const ignore: Judge = () => undefined;

export function explainAs(action: string): Explain {
  return (error) => {
    const kind = error.constructor.name;
    const Class = kind === 'GPUOutOfMemoryError' ? OutOfMemoryError : DeviceError;
    return new Class(`${action}: ${kind}: ${error.message.trim()}`);
  };
}

/**
 * WebGPU throws nothing: a call that fails makes an invalid object, and later reads give zeros. So every call goes
 * through `guard` or `request`. A failure either is a `Doubt`'s, and goes to the readers of the memory that it marks, or
 * loses the device, or is that of the read that meets it.
 */
export class Failures {
  private lost: string | undefined;
  private verdict: Verdict | undefined;
  private readonly unreported = new Set<Doubt>();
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

  /** Judges work that was promised. If it fails and none of `excuses` does, no mark keeps stale values from readers. */
  loseUnless(excuses: Doubts, verdict: Verdict): void {
    this.defer(
      verdict.then(async (failure) => {
        if (!failure || (await failedAmong(excuses)).length > 0) return undefined;
        const [earlier] = this.unreported;
        this.lose(`it dropped queued work: ${failure.message}${earlier ? `, after ${earlier.failure!.message}` : ''}`);
        return undefined;
      }),
    );
  }

  checkAlive(): void {
    if (this.lost !== undefined) throw new DeviceLostError(`the WebGPU device was lost (${this.lost})`);
  }

  /** Runs WebGPU calls. What they get wrong is thrown now where that can be known, and otherwise goes to `judge`. */
  guard<T>(calls: () => T, explain: Explain, judge: Judge = (verdict) => this.defer(verdict)): T {
    return this.immediate ? this.guardNow(calls, explain) : this.guardLater(calls, explain, judge);
  }

  /** As `guard`, for calls that make something for later work. Gives that, and a doubt unless errors are immediate. */
  request<T>(calls: () => T, explain: Explain, onSettled?: (doubt: Doubt) => void): [T, Doubt | undefined] {
    let doubt: Doubt | undefined;
    const made = this.guard(calls, explain, (verdict) => (doubt = this.doubt(verdict, onSettled)));
    return [made, doubt];
  }

  doubt(verdict: Verdict, onSettled?: (doubt: Doubt) => void): Doubt {
    const doubt = new Doubt(verdict, () => {
      if (doubt.failure && this.unreported.size < MAX_UNREPORTED) this.unreported.add(doubt);
      onSettled?.(doubt);
    });
    this.defer(doubt.settled.then(() => undefined));
    return doubt;
  }

  /** Throws the first failure among these, by default those that nobody has been told of, and counts all as reported. */
  report(doubts: Iterable<Doubt> = this.unreported): void {
    const failed = [...doubts].filter(({ failure }) => failure);
    for (const doubt of failed) this.unreported.delete(doubt);
    if (failed[0]) throw failed[0].failure!;
  }

  /** Waits until all calls so far are judged. Gives the first failure since the last call that no judge took. */
  take(): Verdict | undefined {
    const { verdict } = this;
    this.verdict = verdict?.then(() => undefined);
    return verdict;
  }

  /** Keeps a failure for the read that is being started. */
  defer(failure: Verdict): void {
    const earlier = this.verdict;
    this.verdict = earlier ? earlier.then((first) => failure.then((second) => first ?? second)) : failure;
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

  private guardLater<T>(calls: () => T, explain: Explain, judge: Judge): T {
    for (const filter of FILTERS) this.device.pushErrorScope(filter);
    try {
      return calls();
    } finally {
      // A scope rejects only when the device is gone, which the next read finds out for itself.
      const scopes = FILTERS.map(() => this.device.popErrorScope().catch(() => null));
      judge(
        Promise.all(scopes).then((errors) => {
          const error = errors.find(Boolean);
          return error ? explain(error) : undefined;
        }),
      );
    }
  }
}
