import ipaddr from 'ipaddr.js';

/** Whether traffic to this address stays on the machine. Any name but `localhost` could resolve elsewhere. */
export function isLoopback(address: string | URL): boolean {
  const host = URL.canParse(String(address)) ? new URL(address).hostname.replace(/^\[|\]$/g, '') : '';
  return host === 'localhost' || (ipaddr.isValid(host) && ipaddr.parse(host).range() === 'loopback');
}
