/** Takes the place of `files.ts` where there is no file system. */
import { CustosError } from '@custos/core';

export async function openFile(path: string | URL): Promise<never> {
  throw new CustosError(`cannot read ${String(path)}: paths work only in Node. Fetch the file, and pass its Blob`);
}

export const openBeside: (model: string | URL, location: string) => Promise<never> = openFile;
