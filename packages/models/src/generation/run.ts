/** One generation, from the scheduler's tokens to the pieces of text that a caller waits for. */
import { CustosError } from '@custos/core';
import { NO_TOKEN, type Sampling } from './sampler.js';
import type { Job, Scheduler } from './scheduler.js';
import type { Settings } from './settings.js';
import { Stopper, type Detokenizer } from './text.js';

export interface Generation {
  /** Without the prompt, special tokens and the stop string. */
  readonly text: string;
  /** The new tokens, with the one that ended them. */
  readonly tokens: number[];
  /** `stop` is an end token or a stop string. `length` is `maxTokens`, or the model's last position. */
  readonly finishReason: 'stop' | 'length';
}

/** @internal */
export class Run implements Job {
  readonly sampling: Sampling;
  readonly sequence: number[];
  readonly maxLength: number;
  readonly #stopper: Stopper;
  readonly #tokens: number[] = [];
  readonly #pieces: string[] = [];
  #end: { readonly finishReason: Generation['finishReason'] } | { readonly error: unknown } | undefined;
  #wake = (): void => {};

  constructor(
    private readonly scheduler: Scheduler,
    prompt: readonly number[],
    { sampling, maxTokens, stops }: Settings,
    private readonly detokenizer: Detokenizer,
    private readonly endTokens: ReadonlySet<number>,
  ) {
    [this.sampling, this.#stopper] = [sampling, new Stopper(stops)];
    [this.sequence, this.maxLength] = [[...prompt], prompt.length + maxTokens];
    if (maxTokens === 0) this.#end = { finishReason: 'length' };
    else scheduler.add(this);
  }

  receive(token: number): void {
    if (this.#end) return;
    if (token === NO_TOKEN)
      return this.fail(
        new CustosError(
          `the logits for token ${this.#tokens.length} are not finite: the weights have a NaN, or the model overflows its dtype. ` +
            `One that overflows f16 needs { dtype: 'bf16' } or 'f32'`,
        ),
      );
    const isEnd = this.endTokens.has(token);
    this.#tokens.push(token);
    const isLast = this.sequence.push(token) === this.maxLength || isEnd;
    let piece = isEnd ? '' : this.detokenizer.push(token);
    piece = isLast ? this.#stopper.finish(piece + this.detokenizer.flush()) : this.#stopper.push(piece);
    if (piece) this.#pieces.push(piece);
    if (isLast || this.#stopper.hasStopped) {
      this.#end = { finishReason: isEnd || this.#stopper.hasStopped ? 'stop' : 'length' };
      this.scheduler.remove(this);
    }
    if (piece || this.#end) this.#wake();
  }

  fail(error: unknown): void {
    this.#end ??= { error };
    this.#wake();
    this.scheduler.remove(this);
  }

  /** An abort ends it at once, before pieces that have not been taken. */
  async *pieces(signal: AbortSignal | undefined): AsyncGenerator<string, Generation, void> {
    const abort = (): void => this.fail(signal?.reason);
    signal?.addEventListener('abort', abort);
    try {
      for (let taken = 0; ;) {
        signal?.throwIfAborted();
        if (taken < this.#pieces.length) yield this.#pieces[taken++]!;
        else if (!this.#end) await new Promise<void>((resolve) => (this.#wake = resolve));
        else if ('error' in this.#end) throw this.#end.error;
        else return { text: this.#pieces.join(''), tokens: this.#tokens, finishReason: this.#end.finishReason };
      }
    } finally {
      signal?.removeEventListener('abort', abort);
      this.fail(undefined);
    }
  }
}
