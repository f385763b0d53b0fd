/** Takes the place of `host.ts` outside Node, where there are no addons. */
export const openNative = undefined;

export function processorName(): string {
  return 'CPU';
}
