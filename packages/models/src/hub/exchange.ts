import { messageOf } from '@custos/core/backend';
import { Transient } from './retry.js';

/** One request and its answer, which ends when the user aborts or the server falls silent. */
export class Exchange {
  private readonly controller = new AbortController();
  private readonly abort = (): void => this.controller.abort();
  readonly signal: AbortSignal = this.controller.signal;

  constructor(
    /** What is asked for, for messages. */
    readonly what: string,
    private readonly patienceMs: number,
    private readonly userSignal: AbortSignal | undefined,
  ) {
    userSignal?.throwIfAborted();
    userSignal?.addEventListener('abort', this.abort);
  }

  /** Times the server alone, so a slow disk or listener is no failure. */
  async wait<T>(host: string, begin: () => Promise<T>): Promise<T> {
    const timer = setTimeout(this.abort, this.patienceMs);
    let interrupt!: () => void;
    try {
      this.signal.throwIfAborted();
      // A user's `fetch` may ignore its signal.
      return await new Promise<T>((resolve, reject) => {
        this.signal.addEventListener('abort', (interrupt = reject));
        Promise.resolve(begin()).then(resolve, reject);
      });
    } catch (error) {
      this.userSignal?.throwIfAborted();
      if (this.signal.aborted)
        throw new Transient('unavailable', `${this.what}: ${host} sent nothing for ${this.patienceMs / 1000} s`);
      const cause = (error as Error | undefined)?.cause ?? error;
      const why = messageOf(cause) || ((cause as { code?: string }).code ?? messageOf(error));
      throw new Transient('unavailable', `${this.what}: the connection to ${host} failed: ${why}`, { cause: error });
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener('abort', interrupt);
    }
  }

  async *body({ body }: Response): AsyncGenerator<Uint8Array> {
    const reader = body?.getReader();
    while (reader) {
      const { done, value } = await this.wait('the server', () => reader.read());
      if (done) return;
      yield value;
    }
  }

  close(): void {
    this.userSignal?.removeEventListener('abort', this.abort);
    this.abort();
  }
}
