/** Whether traffic to this address stays on the machine. Any other name could resolve elsewhere. */
export function isLoopback(address: string | URL): boolean {
  return URL.canParse(String(address)) && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(address).hostname);
}
