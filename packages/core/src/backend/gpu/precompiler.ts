import { CustosError } from '../../ir/errors.js';

/** Programs that are made at a time. Node has four threads for such work, and one stays free for files. */
const LANES = 3;

/** Ends an attempt at a program until a step is done. Code that catches errors on its way must throw it on. */
export class Postponed extends CustosError {
  constructor(readonly until: Promise<void>) {
    super('a kernel is still compiling');
  }
}

/** A slow part of making a program. */
export interface SlowStep<R> {
  now(): R;
  /** The same, off the event loop. */
  later(): Promise<R>;
  /** The same, begun on another thread. It gives a function that blocks until the result is there. */
  begin?(): () => R;
  /** Frees a result that nothing came to use. It must not throw. */
  discard?(result: R): void;
}

interface StepResult {
  take(): unknown;
  discard?(): void;
}

/**
 * Gives a backend `precompile` from its `compile`, with one way through both. An attempt at a program is given up at the
 * first slow step, and made again once that has been done off the event loop.
 */
export class Precompiler {
  readonly #inFlight = new Map<string, Promise<void>>();
  readonly #queue: (() => void)[] = [];
  #running = 0;
  /** During an attempt, the steps that have been done for it. */
  #outcomes: Map<string, StepResult> | undefined;
  /** During `all`, the steps that have been begun. */
  #begun: Map<string, () => unknown> | undefined;

  /** If `make` throws, it must leave nothing held, and what it has loaded in a `KernelCache`. */
  async run<G>(make: () => G): Promise<G> {
    if (this.#running < LANES) this.#running++;
    else await new Promise<void>((start) => this.#queue.push(start));
    const outcomes = new Map<string, StepResult>();
    try {
      for (;;) {
        const result = this.#attempt(make, outcomes);
        if (!(result instanceof Postponed)) return result;
        await result.until;
      }
    } finally {
      for (const outcome of outcomes.values()) outcome.discard?.();
      const next = this.#queue.shift();
      if (next) next();
      else this.#running--;
    }
  }

  /** Makes the programs within the call, with up to `lanes` of them compiling at once. If one fails, none is left. */
  all<G extends { dispose(): void }>(makes: readonly (() => G)[], lanes: number): G[] {
    const programs: G[] = [];
    const waiting: number[] = [];
    this.#begun = new Map();
    try {
      for (let next = 0; next < makes.length || waiting.length > 0;) {
        const place = next < makes.length && waiting.length < lanes ? next++ : waiting.shift()!;
        const result = this.#attempt(makes[place]!, undefined);
        if (result instanceof Postponed) waiting.push(place);
        else programs[place] = result;
      }
      return programs;
    } catch (error) {
      programs.forEach((program) => program.dispose());
      for (const end of this.#begun.values()) {
        try {
          end();
        } catch {
          // It is awaited only so that no thread outlives the call. The first failure is the one to report.
        }
      }
      throw error;
    } finally {
      this.#begun = undefined;
    }
  }

  /** Outside `run` and `all` it is `step.now()`. Steps with equal keys have equal results. */
  step<R>(key: string, step: SlowStep<R>): R {
    const outcomes = this.#outcomes;
    if (this.#begun && step.begin) {
      const end = this.#begun.get(key);
      if (end) return end() as R;
      this.#begun.set(key, step.begin());
      throw new Postponed(Promise.resolve());
    }
    if (!outcomes) return step.now();
    const outcome = outcomes.get(key);
    if (outcome) return outcome.take() as R;
    // Whoever began a step resumes first, so the others then find its kernel in the cache.
    if (!this.#inFlight.has(key)) this.#inFlight.set(key, this.#begin(key, step, outcomes));
    throw new Postponed(this.#inFlight.get(key)!);
  }

  #attempt<G>(make: () => G, outcomes: Map<string, StepResult> | undefined): G | Postponed {
    this.#outcomes = outcomes;
    try {
      return make();
    } catch (error) {
      if (error instanceof Postponed) return error;
      throw error;
    } finally {
      this.#outcomes = undefined;
    }
  }

  #begin<R>(key: string, step: SlowStep<R>, outcomes: Map<string, StepResult>): Promise<void> {
    const end = (outcome: StepResult): void => {
      outcomes.set(key, outcome);
      this.#inFlight.delete(key);
    };
    return step.later().then(
      (result) =>
        end({
          take() {
            // What needs freeing has one owner.
            if (step.discard) outcomes.delete(key);
            return result;
          },
          discard: () => step.discard?.(result),
        }),
      (error: unknown) =>
        end({
          take() {
            throw error;
          },
        }),
    );
  }
}
