/**
 * A device on another machine, in Node and in browsers.
 *
 * @packageDocumentation
 */
import { CustosError, Device, DeviceUnavailableError, type DeviceDescription, type OpenOptions } from '@custos/core';
import { chooseDevice, environment, listOrNone, optionsOf } from '@custos/core/backend';
import { NetworkBackend } from './client/backend.js';
import type { Endpoint } from './client/connection.js';
import { isLoopback } from './protocol/loopback.js';
import { checkTimeout, checkToken } from './protocol/settings.js';

export interface NetworkOptions extends OpenOptions {
  /** The server's `ws:` or `wss:` address. By default `CUSTOS_NETWORK_URL`. */
  readonly url?: string;
  /** By default `CUSTOS_NETWORK_TOKEN`, which goes only to the server at `CUSTOS_NETWORK_URL`. */
  readonly token?: string;
  /** Allows `ws:` beyond loopback, where the token and all data travel unencrypted. */
  readonly insecure?: boolean;
  /** In Node: the PEM certificates to trust in place of the system's, as for a self-signed server. */
  readonly ca?: string;
  /** The server counts as lost after this much silence while a reply is awaited. By default 30,000. */
  readonly timeoutMs?: number;
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The text is not quoted, since it may hold a secret.
  if (url?.protocol !== 'ws:' && url?.protocol !== 'wss:') {
    throw new DeviceUnavailableError('Network.open: the url must look like ws://host:port or wss://host:port');
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new DeviceUnavailableError(
      'Network.open: the url may hold no credentials, query or fragment. Pass the token as { token }',
    );
  }
  return url;
}

function environmentTokenFor(url: URL): string | undefined {
  const own = environment('CUSTOS_NETWORK_URL') ?? '';
  return URL.canParse(own) && new URL(own).href === url.href ? environment('CUSTOS_NETWORK_TOKEN') : undefined;
}

function endpointOf(options: NetworkOptions): Endpoint {
  // A bare address would be passed over for the environment's.
  if (typeof options !== 'object' || options === null || options instanceof URL) {
    throw new CustosError('Network.open takes an object: { url, token }');
  }
  const {
    url: address = environment('CUSTOS_NETWORK_URL'),
    ca,
    insecure,
    timeoutMs = 30_000,
  } = optionsOf('Network.open', options);
  if (address === undefined) {
    throw new DeviceUnavailableError(
      'Network.open: pass { url, token }, or set CUSTOS_NETWORK_URL and CUSTOS_NETWORK_TOKEN. ' +
        '`npx custos-serve` starts a server and prints both',
    );
  }
  const url = parseUrl(address);
  if (url.protocol === 'ws:' && !isLoopback(url) && insecure !== true) {
    throw new DeviceUnavailableError(
      `Network.open: ws: would carry the token and all data to ${url.host} unencrypted. Use wss:, or a tunnel to ` +
        'loopback such as ssh -L; on a network that you trust, pass { insecure: true }',
    );
  }
  const { token = environmentTokenFor(url) } = options;
  if (token === undefined) {
    throw new DeviceUnavailableError(
      `Network.open: there is no token for ${url.host}. Pass { token }, or set CUSTOS_NETWORK_TOKEN, ` +
        'which goes only to the server at CUSTOS_NETWORK_URL',
    );
  }
  checkToken('Network.open', token);
  checkTimeout('Network.open: timeoutMs', timeoutMs);
  return { url, token, ca, timeoutMs };
}

function describe(backend: NetworkBackend): DeviceDescription {
  return { backend: 'network', index: 0, name: backend.info.name };
}

/** The device that a `custos-serve` server owns. */
export class Network extends Device {
  static readonly backend = 'network';

  static async open(options: NetworkOptions = {}): Promise<Network> {
    const backend = await NetworkBackend.connect(endpointOf(options));
    try {
      chooseDevice([describe(backend)], options.index);
    } catch (error) {
      backend.dispose();
      throw error;
    }
    return new Network(backend, options);
  }

  /** The server's one device; empty where no server is named or it cannot be used. `open` says why. */
  static async list(options: NetworkOptions = {}): Promise<DeviceDescription[]> {
    return listOrNone(async () => {
      const backend = await NetworkBackend.connect(endpointOf(options));
      backend.dispose();
      return [describe(backend)];
    });
  }
}
