import type { CustosError } from '@custos/core';

/** A request that WebGPU may refuse after the call has returned: memory, a pipeline, or a kernel's first launch. */
export class Doubt {
  pending = true;
  failure: CustosError | undefined;
  /** Never rejects. */
  readonly settled: Promise<void>;

  constructor(verdict: Promise<CustosError | undefined>, onSettled: (doubt: Doubt) => void) {
    this.settled = verdict.then((failure) => {
      this.pending = false;
      this.failure = failure;
      onSettled(this);
    });
  }

  get cleared(): boolean {
    return !this.pending && !this.failure;
  }
}

/** Never changed, so it is shared. `undefined` stands for none. */
export type Doubts = ReadonlySet<Doubt> | undefined;

/** One failure is enough to fail a read. A few more are kept, so that the read counts as their report too. */
const MAX_FAILED = 64;

function includes(all: ReadonlySet<Doubt>, some: ReadonlySet<Doubt>): boolean {
  for (const doubt of some) if (!doubt.cleared && !all.has(doubt)) return false;
  return true;
}

export function union(a: Doubts, b: Doubts): Doubts {
  if (!a || !b || a === b) return a ?? b;
  if (includes(a, b)) return a;
  if (includes(b, a)) return b;
  let failed = 0;
  return new Set([...a, ...b].filter(({ pending, failure }) => pending || (failure && ++failed <= MAX_FAILED)));
}

export function including(doubts: Doubts, doubt: Doubt | undefined): Doubts {
  return !doubt || doubt.cleared || doubts?.has(doubt) ? doubts : union(doubts, new Set([doubt]));
}

export function allCleared(doubts: ReadonlySet<Doubt>): boolean {
  for (const doubt of doubts) if (!doubt.cleared) return false;
  return true;
}

/** Waits until WebGPU has judged them all. */
export async function failedAmong(doubts: Doubts): Promise<Doubt[]> {
  for (const doubt of doubts ?? []) if (doubt.pending) await doubt.settled;
  return [...(doubts ?? [])].filter(({ failure }) => failure);
}
