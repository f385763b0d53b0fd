/** Who may connect: the page's origin, the versions and the token. */
import { createHash, timingSafeEqual } from 'node:crypto';
import { CustosError } from '@custos/core';
import { isLoopback } from '../protocol/loopback.js';
import { GREETING, HELLO } from '../protocol/requests.js';
import { parseItem } from '../protocol/schema.js';
import { MIN_TIMEOUT_MS } from '../protocol/settings.js';
import { decodeItems, MAX_HELLO_BYTES, PRIMITIVES, PROTOCOL_VERSION, SILENT_BEATS } from '../protocol/wire.js';
import { demand } from './demand.js';

const MAX_HEARTBEAT_MS = 3_600_000;

/** Browsers name the page's origin; other clients name none. */
export function originPolicy(origins: readonly string[] | undefined): (origin: string | undefined) => boolean {
  if (origins === undefined) return (origin) => origin === undefined || (/^https?:/.test(origin) && isLoopback(origin));
  if (!Array.isArray(origins)) throw new CustosError('serve: origins must be an array');
  const allowed = origins.map((text: string) => {
    const origin = URL.canParse(text) ? new URL(text).origin : 'null';
    if (origin === 'null') throw new CustosError(`serve: an origin looks like https://example.com, not "${text}"`);
    return origin;
  });
  return (origin) => origin === undefined || allowed.includes(origin);
}

/** Digests have one length, so the time taken tells nothing of the token, not even its length. */
function isSameToken(a: string, b: string): boolean {
  const digest = (token: string): Buffer => createHash('sha256').update(token).digest();
  return timingSafeEqual(digest(a), digest(b));
}

function checkVersion(what: string, client: number, server: number): void {
  demand(
    client === server,
    `the client has version ${client} of the ${what} and the server ${server}: update custos on the ${client < server ? 'client' : 'server'}`,
  );
}

/** Throws the reason for a refusal. Gives how often the client wants a heartbeat. */
export function checkHello(message: Uint8Array, token: string): number {
  demand(message.length <= MAX_HELLO_BYTES, `a hello must not be longer than ${MAX_HELLO_BYTES} bytes`);
  const items = [...decodeItems(message)];
  demand(items.length === 1, 'a hello must be a message of its own');
  checkVersion('protocol', parseItem(HELLO, items[0])[1], PROTOCOL_VERSION);
  const [, , details] = parseItem(GREETING, items[0]);
  demand(isSameToken(details.token, token), 'the token is wrong');
  checkVersion('primitives', details.primitives, PRIMITIVES);
  return Math.min(Math.max(details.heartbeatMs, MIN_TIMEOUT_MS / SILENT_BEATS), MAX_HEARTBEAT_MS);
}
