/** The file that a save writes before it renames. Its name says whose it is, so that a killed save's can be cleared. */
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readlinkSync } from 'node:fs';
import { lstat, readdir, unlink } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';

const DRAFT = /^\.custos-([\da-f]{16})-(\d+)-[\da-f-]{36}\.tmp$/;
/** Where its process cannot be asked after, a draft is dead once nothing has been written to it for this long. */
const ABANDONED_MS = 24 * 60 * 60 * 1000;
/** A folder is listed once for so many of its entries, so that filling one takes linear time. */
const ENTRIES_PER_SAVE = 256;
const PID_NAMESPACE = '/proc/self/ns/pid';

const savesUntilListing = new Map<string, number>();
let ownMachine: string | undefined;

/** Equal for processes that know each other by the same ids. Other hosts and containers may share a folder. */
function machine(): string {
  return (ownMachine ??= createHash('sha256')
    .update(hostname() + (existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ''))
    .digest('hex')
    .slice(0, 16));
}

function hasEnded(pid: number): boolean {
  try {
    // Signal 0 is never sent; it only asks.
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

export function newDraft(folder: string): string {
  return join(folder, `.custos-${machine()}-${process.pid}-${randomUUID()}.tmp`);
}

async function clearIfDead(folder: string, name: string): Promise<void> {
  const [, owner, pid] = DRAFT.exec(name)!;
  const path = join(folder, name);
  const ended = owner === machine() && hasEnded(Number(pid));
  if (ended || Date.now() - (await lstat(path)).mtimeMs > ABANDONED_MS) await unlink(path);
}

/** Never fails: a folder that cannot be listed, or another user's draft, is no reason not to save. */
export async function clearDeadDrafts(folder: string): Promise<void> {
  const waiting = savesUntilListing.get(folder) ?? 0;
  if (waiting > 0) return void savesUntilListing.set(folder, waiting - 1);
  const names = await readdir(folder).catch(() => []);
  if (names.length < ENTRIES_PER_SAVE) savesUntilListing.delete(folder);
  else savesUntilListing.set(folder, Math.floor(names.length / ENTRIES_PER_SAVE));
  await Promise.allSettled(names.filter((name) => DRAFT.test(name)).map((name) => clearIfDead(folder, name)));
}
