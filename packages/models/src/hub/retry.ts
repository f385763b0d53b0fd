import { HubError, type HubFailure } from './errors.js';

const TRIES_WITHOUT_PROGRESS = 5;
const TRIES_IN_ALL = 50;
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 30_000;

/** A failure that another try may not meet. */
export class Transient extends HubError {
  constructor(
    reason: HubFailure,
    message: string,
    readonly options: ErrorOptions & { readonly pauseMs?: number } = {},
  ) {
    super(reason, message, options);
  }
}

export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
  });
}

/** A try that takes `progress` further than before starts the count anew. */
export async function retry<T>(
  attempt: () => Promise<T>,
  signal: AbortSignal | undefined,
  progress: () => number = () => 0,
): Promise<T> {
  for (let tries = 1, stuck = 0, furthest = progress(); ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Transient)) throw error;
      stuck = progress() > furthest ? 1 : stuck + 1;
      furthest = Math.max(furthest, progress());
      const pause = error.options.pauseMs ?? FIRST_PAUSE_MS * 2 ** (stuck - 1);
      if (stuck === TRIES_WITHOUT_PROGRESS || tries === TRIES_IN_ALL || pause > LONGEST_PAUSE_MS) {
        const count = tries === 1 ? '' : ` (tried ${tries} times)`;
        throw new HubError(error.reason, error.message + count, { cause: error.cause });
      }
      await sleep(pause, signal);
    }
  }
}
