/** A model's files, wherever they lie, and what Node and browsers must each supply. */
import { FormatError } from '@custos/core';

/** A file that can be read now: a path in Node, a `Blob` in a browser. */
export type LocalFile = string | Blob;

export interface Files {
  /** The name and commit, for a model on the Hub. */
  readonly pinned?: { readonly name: string; readonly revision: string };
  /** Downloads it if need be. `undefined` where the model does not have it. */
  get(file: string): Promise<LocalFile | undefined>;
  /** Says that the weights are all here, so that later loads without a network may choose this commit. */
  settle?(): Promise<void>;
  /** The error for a required file that `get` did not give, where the model may have it all the same. */
  lacks?(file: string): Error | undefined;
}

export interface Settings {
  readonly endpoint: string;
  readonly token: string | undefined;
  /** The variable that forbids requests, if one is set. */
  readonly offline: string | undefined;
  /** How long the Hub may take to describe a file. */
  readonly answerMs: number;
  /** How long a download may go without a byte. */
  readonly silenceMs: number;
  /** A browser follows redirects itself, and hides their headers. */
  readonly seesRedirects: boolean;
}

export const DEFAULTS = { endpoint: 'https://huggingface.co', answerMs: 10_000, silenceMs: 30_000 };

/** What the Hub says of a file. */
export interface Entry {
  readonly file: string;
  readonly commit: string;
  readonly etag: string;
  readonly size: number;
}

/** The part of a file that has come so far. It outlives a failure, for a later load to go on from. */
export interface Draft {
  readonly size: number;
  append(bytes: Uint8Array): Promise<void>;
  clear(): Promise<void>;
  read(): AsyncIterable<Uint8Array>;
}

export interface Filler {
  readonly signal: AbortSignal | undefined;
  /** Completes the draft, and checks it. */
  fill(draft: Draft): Promise<void>;
  /** Hears how far another process has come with the same file. */
  waiting(loaded: number): void;
}

/** What is kept of one repository. */
export interface RepoCache {
  commitOf(revision: string): Promise<string | undefined>;
  setCommit(revision: string, commit: string): Promise<void>;
  find(commit: string, file: string): Promise<LocalFile | undefined>;
  /** Whether the commit has the file on the Hub, if that is known. */
  exists(commit: string, file: string): Promise<boolean | undefined>;
  setMissing(commit: string, file: string): Promise<void>;
  store(entry: Entry, filler: Filler): Promise<LocalFile>;
}

/** A model's files, to be written. */
export interface Replacement {
  /** The one large file. */
  readonly name: string;
  /** It is called at once, with the path of a draft. */
  write(path: string): Promise<void>;
  others(): Promise<ReadonlyMap<string, Uint8Array>>;
  /** Files that count as the model's if they lie in its folder. */
  readonly belonging: readonly string[];
}

export interface Hash {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
}

export const COMMIT = /^[\da-f]{40}$/;

/** Whether a relative path stays within its folder, on any system. */
export function staysInside(path: unknown): path is string {
  return typeof path === 'string' && path.length <= 1024 && !/[\\:\p{Cc}\p{Cs}]|(^|\/)[. ]*(\/|$)/u.test(path);
}

/** Names come from downloads, and must not lead to the user's other files. */
export function checkFileName(file: unknown): asserts file is string {
  if (!staysInside(file))
    throw new FormatError(`${JSON.stringify(file)?.slice(0, 200)} is no name of a file in the model's folder`);
}
