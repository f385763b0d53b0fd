/** Takes the place of `host.ts` where there is no file system. */
import { CustosError } from '@custos/core';
import { sha1 } from '@noble/hashes/legacy';
import { sha256 } from '@noble/hashes/sha2';
import { DEFAULTS, type Hash, type LocalFile, type Settings } from './files.js';

export { openCache } from './browser-cache.js';

export function createHash(name: 'sha1' | 'sha256'): Hash {
  return { sha1, sha256 }[name].create();
}

export async function readSettings(): Promise<Settings> {
  return { ...DEFAULTS, token: undefined, offline: undefined, seesRedirects: false };
}

export async function isFolder(): Promise<boolean> {
  return false;
}

export async function openFolder(source: string | URL): Promise<never> {
  throw new CustosError(`${String(source)} is no name on the Hub, and folders work only in Node`);
}

export async function replaceFiles(folder: string | URL): Promise<never> {
  throw new CustosError(`cannot save to ${String(folder)}: folders work only in Node`);
}

export async function bytesOf(file: LocalFile, limit: number): Promise<Uint8Array | undefined> {
  return (file as Blob).size > limit ? undefined : new Uint8Array(await (file as Blob).arrayBuffer());
}

/** A `Blob` never changes. */
export async function versionOf(): Promise<string> {
  return '';
}
