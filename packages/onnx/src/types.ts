import type { DType } from '@custos/core';

/** A path or a `file:` URL, in Node; or a file's bytes, anywhere. */
export type OnnxSource = string | URL | Uint8Array | ArrayBuffer | Blob;

export interface LoadOnnxOptions {
  /** Lets a device without 64-bit dtypes use 32 bits. A value that does not fit is an error. */
  readonly narrow?: boolean | undefined;
  /** Files of weights, by the names that the model gives them. With a path, the others are looked for beside the model. */
  readonly externalData?: Readonly<Record<string, OnnxSource>> | undefined;
}

/** An input or an output, as the file declares it. */
export interface TensorInfo {
  readonly name: string;
  /** As the device holds it, so 32 bits wide where it was narrowed. */
  readonly dtype: DType;
  /** A length is a number, the name of a symbolic one, or `null`. The whole is `null` if not even the rank is given. */
  readonly shape: readonly (number | string | null)[] | null;
}
