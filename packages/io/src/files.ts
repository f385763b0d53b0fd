/** Paths, in Node. */
import { randomUUID } from 'node:crypto';
import { chmod, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CustosError, FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import type { Bytes } from './types.js';

/** A pipe cannot be read out of order, and a rename would replace it. */
const NOT_A_FILE = 'it is not a regular file';

function failure(action: string, path: string | URL, error: unknown): CustosError {
  if (error instanceof CustosError) return error;
  return new CustosError(`cannot ${action} ${String(path)}: ${messageOf(error)}`, { cause: error });
}

export async function openFile(path: string | URL): Promise<Bytes> {
  const fail = (error: unknown): never => {
    throw failure('read', path, error);
  };
  if (/^https?:\/\//.test(String(path))) fail('it is not a path. Fetch the file, and pass its Blob');
  const stats = await stat(path).catch(fail);
  if (!stats.isFile()) fail(NOT_A_FILE);
  const file = await open(path).catch(fail);
  return {
    size: stats.size,
    async read(offset, length) {
      const bytes = new Uint8Array(length);
      for (let filled = 0; filled < length;) {
        const { bytesRead } = await file.read(bytes, filled, length - filled, offset + filled).catch(fail);
        if (bytesRead === 0) throw new FormatError('the file was truncated while it was being read');
        filled += bytesRead;
      }
      return bytes;
    },
    close: () => file.close(),
  };
}

/** Writes beside the file and then renames, so the old one stays whole until the new one is. Links and modes stay. */
export async function replaceFile(path: string | URL, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  let draft: string | undefined;
  try {
    const old = await stat(path).catch(() => undefined);
    if (old && !old.isFile()) throw new Error(NOT_A_FILE);
    const target = old ? await realpath(path) : path instanceof URL ? fileURLToPath(path) : path;
    draft = join(dirname(target), `.${randomUUID()}.tmp`);
    await writeFile(draft, chunks, { flag: 'wx', flush: true, mode: old?.mode });
    if (old) await chmod(draft, old.mode);
    await rename(draft, target);
  } catch (error) {
    if (draft) await rm(draft, { force: true }).catch(() => undefined);
    throw failure('write', path, error);
  }
}
