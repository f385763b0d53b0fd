/** Takes the place of `host.ts` where there is no file system. */
import { CustosError } from '@custos/core';
import type { Files, LocalFile } from './files.js';

export async function openFiles(source: string | URL): Promise<Files> {
  throw new CustosError(`cannot read ${String(source)}: folders work only in Node`);
}

export async function bytesOf(file: LocalFile): Promise<Uint8Array> {
  return new Uint8Array(await (file as Blob).arrayBuffer());
}
