/**
 * Which checks a block's contents rest on. A device's checks are numbered in pages, so that any set of them is one bit
 * mask. A set from another page enters as a single bit.
 */
import { IndexError, OverflowError } from '../ir/errors.js';
import type { Fault } from '../ir/node.js';
import { Bits } from './bits.js';

const WIDER = "Pass a wider dtype, such as { dtype: 'i64' } or { dtype: 'f32' }";

const ERRORS: Readonly<Record<Fault, () => Error>> = {
  index: () =>
    new IndexError(
      'an index was out of range in take, takeAlongAxis, put or scatterAdd: for an axis of length n it must lie in [-n, n), ' +
        "and a layer's token id or class label in [0, n)",
    ),
  oneHot: () =>
    new IndexError('oneHot: a label was out of range: for n classes it must lie in [0, n). Mask padding with where'),
  keyLength: () => new IndexError('attention: a keyLength was out of range: for n keys it must lie in [0, n]'),
  categorical: () =>
    new IndexError('categorical: a row of logits had a NaN, or only -Infinity, so no class can be drawn'),
  order: () => new IndexError("a histogram's edges, or interp's xp, must not decrease or hold NaN"),
  sum: () => new OverflowError(`sum: an integer total does not fit its dtype. ${WIDER}`),
  prod: () => new OverflowError(`prod: an integer product does not fit its dtype. ${WIDER}`),
  cumsum: () => new OverflowError(`cumsum: an integer running sum does not fit its dtype. ${WIDER}`),
  cumprod: () => new OverflowError(`cumprod: an integer running product does not fit its dtype. ${WIDER}`),
  scatterAdd: () =>
    new OverflowError(
      "scatterAdd: an integer total does not fit the buffer's dtype. Cast the buffer first, to 'i64' or a float",
    ),
};

/** A failed check, or the device's own error where the outcome could not be read. */
export type Cause = Fault | Error;

export function errorOf(cause: Cause): Error {
  return typeof cause === 'string' ? ERRORS[cause]() : cause;
}

/** A bit of a page that stands for something failed. */
export interface Failure {
  readonly bit: number;
  readonly cause: Cause;
  /** The set that the bit stands for, until a read reports it. */
  origin: Suspicion | null;
}

export interface PageKeeper {
  /** Ends the open page, and sets its `settled`. */
  seal(): unknown;
  /** The failed checks that no read has reported. */
  readonly unreported: Set<Failure>;
}

export class Page {
  /** The bits in use. */
  size = 0;
  /** `null` while the page is open. It never rejects. */
  settled: Promise<void> | null = null;
  /** The oldest first; `null` until it has settled. */
  failures: readonly Failure[] | null = null;
  readonly #entered = new Map<Suspicion, { readonly bit: number; readonly own: Suspicion }>();

  constructor(readonly keeper: PageKeeper) {}

  /** The same checks as a set of this page, which must be open. */
  enter(other: Suspicion): Suspicion {
    if (other.page === this) return other;
    let entry = this.#entered.get(other);
    if (!entry) {
      const bit = this.size++;
      this.#entered.set(other, (entry = { bit, own: new Suspicion(this, Bits.of(bit, [0])) }));
    }
    return entry.own;
  }

  outcome(): Promise<void> {
    if (this.settled === null) this.keeper.seal();
    return this.settled!;
  }

  /** Takes the failures of the page's own checks, and adds those of the sets that entered it. */
  async settle(own: readonly Failure[]): Promise<void> {
    const inherited: Failure[] = [];
    for (const [origin, { bit }] of this.#entered) {
      if (origin.page.failures === null) await origin.page.outcome();
      const [first] = origin.failures();
      if (first) inherited.push({ bit, cause: first.cause, origin });
    }
    this.#entered.clear();
    this.failures = [...inherited, ...own];
  }
}

/** A set of checks. It never changes, so blocks share it. */
export class Suspicion {
  constructor(
    readonly page: Page,
    readonly mask: Bits,
  ) {}

  /** Whether all of them are known to have passed. */
  get cleared(): boolean {
    const { failures } = this.page;
    return failures !== null && (failures.length === 0 || this.failures().length === 0);
  }

  /** The page must have settled. */
  failures(): Failure[] {
    return this.page.failures!.filter(({ bit }) => this.mask.has(bit));
  }

  /** Rejects if any of them failed, and counts all that did as reported. */
  async verdict(): Promise<void> {
    await this.page.outcome();
    const sets: Suspicion[] = [this];
    for (const set of sets) {
      for (const failure of set.failures()) {
        set.page.keeper.unreported.delete(failure);
        if (failure.origin) sets.push(failure.origin);
        failure.origin = null;
      }
    }
    const [first] = this.failures();
    if (first) throw errorOf(first.cause);
  }
}
