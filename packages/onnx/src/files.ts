/** Paths, in Node. */
import { open, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, normalize, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CustosError, FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { quoted } from './errors.js';
import type { Bytes } from './source.js';

const MAX_READ = 2 ** 30;

function textOf(path: string | URL): string {
  if (/^https?:\/\//.test(String(path)))
    throw new CustosError(`cannot read ${String(path)}: it is not a path. Fetch the file, and pass its Blob`);
  return typeof path === 'string' ? path : fileURLToPath(path.href);
}

function failing(path: string): (error: unknown) => never {
  return (error) => {
    throw new CustosError(`cannot read ${path}: ${messageOf(error)}`, { cause: error });
  };
}

export async function openFile(given: string | URL): Promise<Bytes> {
  const path = textOf(given);
  const status = await stat(path).catch(failing(path));
  if (!status.isFile()) failing(path)('it is not a regular file');
  return {
    size: status.size,
    async read(offset, length) {
      const file = await open(path).catch(failing(path));
      try {
        const bytes = new Uint8Array(length);
        for (let filled = 0; filled < length;) {
          const { bytesRead } = await file
            .read(bytes, filled, Math.min(length - filled, MAX_READ), offset + filled)
            .catch(failing(path));
          if (bytesRead === 0) throw new FormatError(`${path} was truncated while it was being read`);
          filled += bytesRead;
        }
        return bytes;
      } finally {
        await file.close();
      }
    },
  };
}

function leaves(path: string): boolean {
  return isAbsolute(path) || normalize(path).split(sep)[0] === '..';
}

/** A link may also lead to the folder that the model's own link leads to, as in the Hugging Face cache. */
export async function openBeside(given: string | URL, location: string): Promise<Bytes> {
  const model = textOf(given);
  const outside = new FormatError(`the external data ${quoted(location)} is outside the model's folder`);
  if (leaves(location)) throw outside;
  const [folder, linked] = await Promise.all([realpath(dirname(model)), realpath(model)]);
  const path = join(folder, location);
  const real = await realpath(path).catch(failing(path));
  if (leaves(relative(folder, real)) && dirname(real) !== dirname(linked)) throw outside;
  return openFile(real);
}
