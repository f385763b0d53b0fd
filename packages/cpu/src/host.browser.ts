/** Takes the place of `host.ts` outside Node, where there are no addons. */
export { openJsBackend as openJs } from './js/backend.js';

export const openNative = undefined;

export function processorName(): string {
  return 'CPU';
}
