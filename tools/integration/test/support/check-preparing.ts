import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Rejects unless the event loop turns during `prepare`, and the device, thread or process may end meanwhile. */
export function checkPreparing(entry: URL, name: string, env: Record<string, string> = {}): Promise<unknown> {
  const program = fileURLToPath(new URL('preparing.js', import.meta.url));
  return promisify(execFile)(process.execPath, [program, entry.href, name], { env: { ...process.env, ...env } });
}
