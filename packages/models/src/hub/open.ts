/** Tells a folder from a name on the Hub. */
import { CustosError } from '@custos/core';
import { isFolder, openFolder } from '#host';
import type { LoadOptions } from '../checkpoint/options.js';
import { HubError } from './errors.js';
import type { Files } from './files.js';
import { Repository } from './repository.js';

const PREFIX = 'hf://';

/** The Hub's rule. The cache spells `/` as `--`. */
function isRepoName(name: string): boolean {
  return /^(\w([\w.-]{0,94}\w)?\/)?\w([\w.-]{0,94}\w)?$/.test(name) && !/--|\.\./.test(name);
}

export async function openFiles(source: string | URL, options: LoadOptions): Promise<Files> {
  const name = String(source);
  if (name.startsWith(PREFIX)) {
    const repo = name.slice(PREFIX.length);
    if (!isRepoName(repo)) throw new HubError('no-model', `${name} is no name on the Hub, which has the form org/name`);
    return Repository.open(repo, options);
  }
  if (/^https?:/.test(name))
    throw new CustosError(`${name} is an address. Give the model's name, as org/name, or a folder`);
  if (!isRepoName(name) || (await isFolder(name))) {
    const files = await openFolder(source);
    if (options.revision !== undefined)
      throw new CustosError(`${name} is a folder, and only a model on the Hub has a revision`);
    return files;
  }
  // Else a slip in `models/mine` would load what a stranger has published under that name.
  const [parent, child] = name.split('/');
  if (child && (await isFolder(parent!)))
    throw new HubError(
      'no-model',
      `the folder ${parent} has no folder ${child}. For the model on the Hub, write ${PREFIX}${name}`,
    );
  return Repository.open(name, options).catch(async (error: unknown) => {
    if (!(error instanceof HubError) || !(await isFolder('.'))) throw error;
    throw new HubError(error.reason, `${name} is no folder here, and ${error.message}`, { cause: error.cause });
  });
}
