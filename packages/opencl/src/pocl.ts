/** PoCL compiles through files. Where it cannot write them it hides its devices, fails with no cause, or ends the process. */
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { environment } from '@custos/core/backend';

/** More than it writes for one kernel. */
const ROOM_BYTES = 2 ** 21;

function cacheFolder(): string {
  const home = environment('HOME');
  const caches = environment('XDG_CACHE_HOME') ?? (home ? join(home, '.cache') : '/tmp');
  return resolve(environment('POCL_CACHE_DIR') ?? join(caches, 'pocl', 'kcache'));
}

/** Why PoCL cannot use its cache folder just now, and what to do. It leaves nothing behind. */
export function poclCacheFault(): string | undefined {
  if (process.platform === 'win32') return undefined;
  const folder = cacheFolder();
  try {
    let existing = folder;
    while (!existsSync(existing)) existing = dirname(existing);
    const probe = join(existing, `.custos-${randomUUID()}`);
    try {
      writeFileSync(probe, new Uint8Array(ROOM_BYTES));
    } finally {
      if (existsSync(probe)) rmSync(probe);
    }
    return undefined;
  } catch (error) {
    const { errno, message } = error as NodeJS.ErrnoException;
    // Without an errno it is the runtime's permissions that refuse, and they do not bind PoCL.
    if (errno === undefined) return undefined;
    return (
      `PoCL cannot write to its cache folder ${folder} (${message.split(',')[0]}). ` +
      'Make room there, or set POCL_CACHE_DIR to a folder that can be written'
    );
  }
}
