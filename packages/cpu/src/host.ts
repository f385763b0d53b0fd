/** What the CPU device takes from Node. Elsewhere, `host.browser.ts` takes this file's place. */
import { cpus } from 'node:os';
import { ifPermitted, type Backend } from '@custos/core/backend';
import type { openJsBackend } from './js/backend.js';
import { openNativeBackend, type NativeOptions } from './native/open.js';

export type OpenNative = (options: NativeOptions) => Backend;

export const openNative: OpenNative | undefined = openNativeBackend;

/** Loading the JS engine would take a tenth of a short program's time, so it waits until it is wanted. */
export async function openJs(...options: Parameters<typeof openJsBackend>): Promise<Backend> {
  return (await import('./js/backend.js')).openJsBackend(...options);
}

export function processorName(): string {
  return ifPermitted(cpus)?.[0]?.model.trim() || 'CPU';
}
