/** What a run saves. Tables and charts are drawn from this alone. */
import type { Contender } from './contenders.js';
import type { Machine, Row } from './rows.js';

export interface Entry {
  readonly contender: string;
  readonly kind: Contender['kind'];
  /** The median for one call. Absent where there is an error. */
  readonly seconds?: number;
  readonly samples?: readonly number[];
  readonly peakBytes?: number | null;
  readonly note?: string;
  readonly error?: string;
}

export interface RowResult extends Row {
  readonly entries: readonly Entry[];
}

export interface Presence {
  readonly name: string;
  readonly machine: Machine;
  readonly device?: string;
  readonly version?: string;
  /** Why it could not start. */
  readonly missing?: string;
}

export interface Results {
  readonly date: string;
  readonly host: string;
  readonly contenders: Presence[];
  readonly rows: RowResult[];
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
