import { lstat, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CustosError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { HubError } from '../errors.js';
import type { Files, LocalFile } from '../files.js';

/** For `catch`: a file that is not there is `undefined`, and any other failure stays one. */
export function ifAbsent(error: unknown): undefined {
  if (!['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
}

function unreadable(error: unknown): never {
  throw new CustosError(`cannot read the model: ${messageOf(error)}`, { cause: error });
}

export function pathOf(folder: string | URL): string {
  if (typeof folder !== 'string' && folder.protocol !== 'file:')
    throw new CustosError(`${folder.href} is no file: URL`);
  return resolve(typeof folder === 'string' ? folder : fileURLToPath(folder.href));
}

export async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(ifAbsent).catch(unreadable))?.isDirectory() ?? false;
}

export async function openFolder(source: string | URL): Promise<Files> {
  const folder = pathOf(source);
  if (!(await isFolder(folder)))
    throw new HubError('no-model', `there is no folder ${folder}, and ${String(source)} is no name on the Hub`);
  return {
    async get(file) {
      const path = join(folder, file);
      // A broken link is not a file that the model lacks.
      if (!(await lstat(path).catch(ifAbsent).catch(unreadable))) return undefined;
      return (await stat(path).catch(unreadable)).isFile() ? path : unreadable(`${path} is not a regular file`);
    },
  };
}

export async function bytesOf(file: LocalFile, limit: number): Promise<Uint8Array | undefined> {
  const { size } = await stat(file as string).catch(unreadable);
  return size > limit ? undefined : readFile(file as string).catch(unreadable);
}

/** Changes when the file's contents do. */
export async function versionOf(file: LocalFile): Promise<string> {
  const { ino, size, mtimeMs } = await stat(file as string).catch(unreadable);
  return `${ino} ${size} ${mtimeMs}`;
}
