import { CustosError } from '@custos/core';
import { optionsOf } from '@custos/core/backend';

/** How far a load has come, in bytes. */
export interface Progress {
  /** `'download'` counts one file, from the Hub to the cache. `'load'` counts all the weights, on their way to the device. */
  readonly stage: 'download' | 'load';
  readonly file: string;
  readonly loaded: number;
  readonly total: number;
}

export interface LoadOptions {
  /** The dtype of the weights. */
  readonly dtype?: 'f32' | 'f16' | 'bf16' | 'f64' | undefined;
  /** Keeps the large matrices in so many bits. */
  readonly quantize?: 8 | 4 | undefined;
  /** A branch, tag or commit on the Hub. `main` by default. */
  readonly revision?: string | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Makes the requests to the Hub, in place of the global `fetch`. */
  readonly fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

const isFunction = (value: unknown): boolean => typeof value === 'function';

const RULES: Record<keyof LoadOptions, [expected: string, accepts: (value: unknown) => boolean]> = {
  dtype: ['f32, f16, bf16 or f64', (value) => ['f32', 'f16', 'bf16', 'f64'].includes(value as string)],
  quantize: ['8 or 4', (value) => value === 8 || value === 4],
  revision: ['a branch, tag or commit, as text', (value) => typeof value === 'string'],
  onProgress: ['a function', isFunction],
  signal: ['an AbortSignal', (value) => isFunction((value as AbortSignal | null)?.throwIfAborted)],
  fetch: ['a function', isFunction],
};

/** @internal */
export function loadOptionsOf(operation: string, given: LoadOptions | undefined): LoadOptions {
  const options = optionsOf(operation, given, Object.keys(RULES));
  for (const [name, [expected, accepts]] of Object.entries(RULES)) {
    const value: unknown = options[name as keyof LoadOptions];
    if (value !== undefined && !accepts(value))
      throw new CustosError(`${operation}: ${name} must be ${expected}, not ${String(value)}`);
  }
  return { ...options };
}
