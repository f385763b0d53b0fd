import { randomBytes } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { CustosError, type Device } from '@custos/core';
import { optionsOf } from '@custos/core/backend';
import { isLoopback } from '../protocol/loopback.js';
import { checkInteger, checkTimeout, checkToken } from '../protocol/settings.js';

export interface ServerLimits {
  /** Clients at once. By default 64. */
  readonly clients?: number;
  /** Each client's buffers. By default 8 GiB. */
  readonly clientMemoryBytes?: number;
  /** All clients' buffers. By default what the device has, or half of the host's memory where the device uses that. */
  readonly totalMemoryBytes?: number;
  /** The positions that one kernel visits, which bounds how long it holds the device. By default 2^36. */
  readonly kernelPositions?: number;
  /** A client that answers no ping for this long is cut off. By default it stays while its connection lives. */
  readonly idleMs?: number;
}

export interface ServeOptions {
  /** Called at the start, and again after the device is lost. The server disposes of what it gives. */
  readonly open: () => Device | Promise<Device>;
  /** By default 127.0.0.1. */
  readonly host?: string;
  /** By default 7440; 0 takes a free one. */
  readonly port?: number;
  /** By default a random one, which is `server.token`. */
  readonly token?: string;
  /** The origins of the pages that may connect, such as `https://example.com`. By default those on loopback. */
  readonly origins?: readonly string[];
  /** A certificate chain and its key, as PEM. The address is then `wss:`. */
  readonly tls?: { readonly cert: string | Uint8Array; readonly key: string | Uint8Array };
  /** Allows listening beyond loopback without `tls`, so that the token and all data travel unencrypted. */
  readonly insecure?: boolean;
  /** Runs clients' own kernels, which can read every client's data and crash the server. Off by default. */
  readonly allowKernels?: boolean;
  readonly limits?: ServerLimits;
  /** Takes a line for each connection, refusal and departure. By default nothing is logged. */
  readonly log?: (line: string) => void;
}

export const DEFAULTS = {
  host: '127.0.0.1',
  port: 7440,
  clients: 64,
  clientMemoryBytes: 2 ** 33,
  kernelPositions: 2 ** 36,
} as const;

const OPTIONS = ['open', 'host', 'port', 'token', 'origins', 'tls', 'insecure', 'allowKernels', 'limits', 'log'];
const LIMITS = ['clients', 'clientMemoryBytes', 'totalMemoryBytes', 'kernelPositions', 'idleMs'];

/** @internal */
export interface Settings
  extends
    Required<Omit<ServerLimits, 'totalMemoryBytes' | 'idleMs'>>,
    Required<Pick<ServeOptions, 'open' | 'host' | 'port' | 'token' | 'allowKernels' | 'log'>> {
  readonly totalMemoryBytes: number | undefined;
  readonly idleMs: number | undefined;
}

/** @internal */
export function hostInUrl(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}

function checkEncrypted(host: string, { tls, insecure }: ServeOptions): void {
  if (tls || insecure === true || isLoopback(`ws://${hostInUrl(host)}`)) return;
  throw new CustosError(
    `serve: on ${host} without TLS, the token and all data would travel unencrypted. Give tls (--cert and --key), ` +
      'or stay on loopback behind a tunnel such as ssh -L; on a network that you trust, give insecure (--insecure)',
  );
}

/** @internal */
export function settingsOf(options: ServeOptions): Settings {
  if (typeof options?.open !== 'function') {
    throw new CustosError('serve: open must be a function, as in serve({ open: () => CPU.open() })');
  }
  optionsOf('serve', options, OPTIONS);
  const { open, host = DEFAULTS.host, port = DEFAULTS.port, log = () => undefined } = options;
  const { token = randomBytes(24).toString('base64url') } = options;
  const {
    clients = DEFAULTS.clients,
    clientMemoryBytes = DEFAULTS.clientMemoryBytes,
    totalMemoryBytes,
    kernelPositions = DEFAULTS.kernelPositions,
    idleMs,
  } = optionsOf('serve: limits', options.limits, LIMITS);
  if (typeof log !== 'function') throw new CustosError('serve: log must be a function, such as console.error');
  // Node takes an empty host to mean every interface.
  if (typeof host !== 'string' || host === '') throw new CustosError('serve: host must be an address or a name');
  checkEncrypted(host, options);
  checkToken('serve', token);
  checkInteger('serve: port', port, 0, 65_535);
  checkInteger('serve: limits.clients', clients, 1);
  checkInteger('serve: limits.clientMemoryBytes', clientMemoryBytes, 1);
  if (totalMemoryBytes !== undefined) checkInteger('serve: limits.totalMemoryBytes', totalMemoryBytes, 1);
  checkInteger('serve: limits.kernelPositions', kernelPositions, 1);
  if (idleMs !== undefined) checkTimeout('serve: limits.idleMs', idleMs);
  const allowKernels = options.allowKernels === true;
  const limits = { clients, clientMemoryBytes, totalMemoryBytes, kernelPositions, idleMs };
  return { open, host, port, token, allowKernels, log, ...limits };
}
