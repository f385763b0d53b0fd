/** Whether traffic to this address stays on the machine. Any other name could resolve elsewhere. */
export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}
