import { DTypeError, FormatError, OutOfMemoryError, ShapeError } from '@custos/core';

const QUOTED_CHARACTERS = 200;
/** The errors that a file's contents can cause. */
const PLACED_ERRORS = [FormatError, DTypeError, ShapeError, OutOfMemoryError];

/** Text from a file, for a message. It may be of any length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > QUOTED_CHARACTERS ? `${text.slice(0, QUOTED_CHARACTERS)}…` : text);
}

/** Half a surrogate pair has no UTF-8, and would be changed or make the file unreadable. */
export function checkUnicode(text: string): void {
  if (/\p{Surrogate}/u.test(text)) throw new FormatError(`${quote(text)} is not valid Unicode, so no file can hold it`);
}

export function truncated(needed: number | bigint, present: number): FormatError {
  return new FormatError(`the file is truncated: it needs ${needed} bytes where there are ${present}`);
}

/** Runs `work`, and says where an error from it arose. */
export async function within<T>(place: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const Placed = PLACED_ERRORS.find((kind) => error instanceof kind);
    throw Placed ? new Placed(`${place}: ${(error as Error).message}`, { cause: error }) : error;
  }
}
