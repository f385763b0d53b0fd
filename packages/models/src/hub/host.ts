/** Folders and the Hub's cache, in Node. */
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CustosError } from '@custos/core';
import type { LoadOptions } from '../checkpoint/options.js';
import type { Files, LocalFile } from './files.js';

export async function openFiles(source: string | URL, _options: LoadOptions): Promise<Files> {
  const folder = typeof source === 'string' ? source : fileURLToPath(source);
  if (!(await stat(folder).catch(() => undefined))?.isDirectory())
    throw new CustosError(`there is no folder ${folder}`);
  return {
    async get(file) {
      const path = join(folder, file);
      return (await stat(path).catch(() => undefined)) && path;
    },
  };
}

export function bytesOf(file: LocalFile): Promise<Uint8Array> {
  return readFile(file as string);
}
