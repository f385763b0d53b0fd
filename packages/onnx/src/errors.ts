import { CustosError, FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';

/** Says where an error arose. One that is not ours comes from a part of the file that makes no sense. */
export function located(place: string, error: unknown): CustosError {
  if (!(error instanceof CustosError)) return new FormatError(`${place}: ${messageOf(error)}`, { cause: error });
  const message = `${place}: ${error.message}`;
  if (error.stack) error.stack = error.stack.replace(error.message, () => message);
  error.message = message;
  return error;
}

/** A name from the file, which may be of any length. */
export function quoted(name: string): string {
  return JSON.stringify(name.length > 200 ? `${name.slice(0, 200)}…` : name);
}

export function showShape(shape: readonly (number | string | null)[]): string {
  return `[${shape.map((length) => length ?? '?').join(', ')}]`;
}
