/** Takes the place of `files.ts` where there is no file system. */
import { CustosError } from '@custos/core';

export async function openFile(path: string | URL): Promise<never> {
  throw new CustosError(`cannot read ${String(path)}: paths work only in Node. Fetch the file, and pass its Blob`);
}

export function pathBeside(path: string | URL): never {
  throw new CustosError(`cannot read beside ${String(path)}: paths work only in Node`);
}

export async function replaceFile(path: string | URL): Promise<never> {
  throw new CustosError(`cannot write ${String(path)}: paths work only in Node. Use toBytes`);
}
