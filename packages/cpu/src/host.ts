/** What the CPU device takes from Node. Elsewhere, `host.browser.ts` takes this file's place. */
import { cpus } from 'node:os';
import type { Backend } from '@custos/core/backend';
import { openNativeBackend } from './native/backend.js';

export type OpenNative = (options: { threads: number | undefined; processor: string }) => Backend;

export const openNative: OpenNative | undefined = openNativeBackend;

export function processorName(): string {
  return cpus()[0]?.model.trim() || 'CPU';
}
