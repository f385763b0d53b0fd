/** What Node supplies. `host.browser.ts` has the same exports. */
export { createHash } from 'node:crypto';
export { openCache } from './node/cache.js';
export { bytesOf, isFolder, openFolder, versionOf } from './node/folder.js';
export { replaceFiles } from './node/replace.js';
export { readSettings } from './node/settings.js';
