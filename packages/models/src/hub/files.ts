/** A model's files, wherever they lie. */
import { FormatError } from '@custos/core';

/** A file that can be read now: a path in Node, a `Blob` in a browser. */
export type LocalFile = string | Blob;

export interface Files {
  /** Downloads it if need be. `undefined` only where the model is known not to have it. */
  get(file: string): Promise<LocalFile | undefined>;
}

/** Names come from downloads, and must not lead to the user's other files, on any system. */
export function checkFileName(file: unknown): asserts file is string {
  if (typeof file !== 'string' || file.length > 1024 || /[\\:\p{Cc}]|(^|\/)\.{0,2}(\/|$)/u.test(file))
    throw new FormatError(`${JSON.stringify(file)?.slice(0, 200)} is no name of a file in the model's folder`);
}
