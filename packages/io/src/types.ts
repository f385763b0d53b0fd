import type { DType } from '@custos/core';

export type FileFormat = 'npy' | 'npz' | 'safetensors';

/** A path or `file:` URL, in Node, or a file's bytes. */
export type FileSource = string | URL | Uint8Array | ArrayBuffer | Blob;

export interface ArrayInfo {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

/** Gives the next `length` bytes, in a buffer of their own. */
export type Take = (length: number) => Promise<Uint8Array<ArrayBuffer>>;

/** An array whose header has been read and checked against the bytes that are there. */
export interface StoredArray extends ArrayInfo {
  readonly columnMajor: boolean;
  readonly bigEndian: boolean;
  readonly take: Take;
}

/** Lends one array to `use`. Its header is read only now, so an array that nobody asks for may be of any kind. */
export type Member = (use: (array: StoredArray) => Promise<void> | void) => Promise<void>;

export interface Contents {
  readonly members: ReadonlyMap<string, Member>;
  readonly metadata: Readonly<Record<string, string>>;
}

export interface OutgoingArray extends ArrayInfo {
  readonly byteLength: number;
  /** The row-major, little-endian data. */
  readonly chunks: Iterable<Promise<Uint8Array>>;
}

/** Bytes that can be read at any place. */
export interface Bytes {
  readonly size: number;
  /** The range lies within `size`. The result is in a buffer of its own. */
  read(offset: number, length: number): Promise<Uint8Array<ArrayBuffer>>;
  close(): Promise<void>;
}
