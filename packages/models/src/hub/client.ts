/** The Hub's protocol, for one repository. Each call is one try. */
import type { LoadOptions } from '../checkpoint/options.js';
import { HubError } from './errors.js';
import { Exchange } from './exchange.js';
import { COMMIT, type Draft, type Entry, type Settings } from './files.js';
import { Transient } from './retry.js';

const MAX_REDIRECTS = 10;
const MAX_POINTER_BYTES = 1024;
const REDIRECTS = [301, 302, 303, 307, 308];

/** `certain` is false for a bare 404, which a proxy may have sent. */
export interface Missing {
  readonly missing: true;
  readonly certain: boolean;
}

export class HubClient {
  private readonly hub: URL;

  constructor(
    private readonly repo: string,
    private readonly settings: Settings,
    private readonly options: LoadOptions,
  ) {
    this.hub = new URL(settings.endpoint);
  }

  get host(): string {
    return this.hub.host;
  }

  describe(revision: string, file: string): Promise<Entry | Missing> {
    return this.exchange(file, this.settings.answerMs, async (exchange) => {
      // A browser forbids the first header, and sends it itself along with a range.
      const plain = this.settings.seesRedirects ? { 'Accept-Encoding': 'identity' } : { Range: 'bytes=0-' };
      const response = await this.request(exchange, 'HEAD', this.urlOf('resolve', revision, file), plain);
      const { status, headers } = response;
      const code = headers.get('X-Error-Code');
      if (status === 404 && (code ?? 'EntryNotFound') === 'EntryNotFound') return { missing: true, certain: !!code };
      if (status >= 400) throw this.refusal(exchange, response, revision);

      const stated = headers.get('X-Repo-Commit');
      const commit = COMMIT.test(revision) ? revision : stated;
      const { etag, size } =
        !stated && response.redirected
          ? await this.pointerOf(exchange, revision, file)
          : {
              etag: (headers.get('X-Linked-Etag') ?? headers.get('ETag'))?.replace(/^W\/|"/g, ''),
              size: headers.get('X-Linked-Size') ?? (response.ok ? headers.get('Content-Length') : undefined),
            };
      // The commit and the etag become names in the cache.
      const checks = {
        commit: COMMIT.test(commit ?? ''),
        etag: /^[\w-]{1,128}$/.test(etag ?? ''),
        size: /^\d{1,15}$/.test(size ?? ''),
      };
      const [lacking] = Object.entries(checks).find(([, valid]) => !valid) ?? [];
      if (lacking)
        throw new HubError(
          'unavailable',
          `${exchange.what}: the answer of ${this.host} has no valid ${lacking}, so it is not the Hub's`,
        );
      return { file, commit: commit!, etag: etag!, size: Number(size) };
    });
  }

  /** Adds what the draft lacks. */
  download({ file, commit, size }: Entry, draft: Draft, onBytes: () => void): Promise<void> {
    return this.exchange(file, this.settings.silenceMs, async (exchange) => {
      const headers = {
        ...(this.settings.seesRedirects && { 'Accept-Encoding': 'identity' }),
        ...(draft.size > 0 && { Range: `bytes=${draft.size}-` }),
      };
      const startAgain = async (why: string): Promise<never> => {
        await draft.clear();
        throw new Transient('damaged', `${exchange.what}: ${why}`);
      };
      const response = await this.request(exchange, 'GET', this.urlOf('resolve', commit, file), headers);
      if (response.status === 416) return startAgain('the server refused to go on from the middle');
      if (!response.ok) throw this.refusal(exchange, response, commit);
      if (response.status !== 206) await draft.clear();
      // A browser may hide this header. The hash then finds a wrong range.
      else if (response.headers.get('Content-Range')?.startsWith(`bytes ${draft.size}-`) === false)
        return startAgain('the server sent another part than the one asked for');

      for await (const bytes of exchange.body(response)) {
        if (draft.size + bytes.length > size) return startAgain(`the server sent more than the file's ${size} bytes`);
        await draft.append(bytes);
        onBytes();
      }
      if (draft.size < size)
        throw new Transient('damaged', `${exchange.what}: the download ended at ${draft.size} of ${size} bytes`);
    });
  }

  /** The hash and size of a large file, from the text that git holds in its place. */
  private async pointerOf(
    exchange: Exchange,
    revision: string,
    file: string,
  ): Promise<Record<'etag' | 'size', string | undefined>> {
    const response = await this.request(exchange, 'GET', this.urlOf('raw', revision, file), {});
    if (!response.ok) throw this.refusal(exchange, response, revision);
    let text = '';
    for await (const bytes of exchange.body(response)) {
      text += new TextDecoder().decode(bytes);
      if (text.length > MAX_POINTER_BYTES) break;
    }
    return { etag: /^oid sha256:(\w+)$/m.exec(text)?.[1], size: /^size (\d+)$/m.exec(text)?.[1] };
  }

  private async exchange<T>(file: string, patienceMs: number, use: (exchange: Exchange) => Promise<T>): Promise<T> {
    const exchange = new Exchange(`cannot download ${file} of ${this.repo}`, patienceMs, this.options.signal);
    try {
      return await use(exchange);
    } finally {
      exchange.close();
    }
  }

  private urlOf(kind: 'resolve' | 'raw', revision: string, file: string): URL {
    const path = [revision, ...file.split('/')].map(encodeURIComponent).join('/');
    return new URL(`${this.hub.href.replace(/\/+$/, '')}/${this.repo}/${kind}/${path}`);
  }

  /** Follows redirects, but a HEAD stops at the one that describes the file. The token goes to the Hub's origin alone. */
  private async request(
    exchange: Exchange,
    method: 'HEAD' | 'GET',
    url: URL,
    headers: Record<string, string>,
  ): Promise<Response> {
    const { token, seesRedirects } = this.settings;
    const { fetch = globalThis.fetch } = this.options;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const init = {
        method,
        headers: { ...headers, ...(token && url.origin === this.hub.origin && { Authorization: `Bearer ${token}` }) },
        signal: exchange.signal,
        ...(seesRedirects ? { redirect: 'manual' as const } : { cache: 'no-store' as const }),
      };
      const response = await exchange.wait(url.host, () => fetch(url.href, init));
      if (!REDIRECTS.includes(response.status) || (method === 'HEAD' && response.headers.has('X-Linked-Size')))
        return response;
      const location = response.headers.get('Location');
      const next = location && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
      if (!next || ![url.protocol, 'https:'].includes(next.protocol))
        throw new HubError(
          'unavailable',
          `${exchange.what}: ${url.host} redirects to an invalid or less secure address`,
        );
      url = next;
    }
    throw new HubError('unavailable', `${exchange.what}: it is redirected more than ${MAX_REDIRECTS} times`);
  }

  private refusal({ what }: Exchange, { status, headers }: Response, revision: string): HubError {
    const code = headers.get('X-Error-Code');
    const access = this.settings.token
      ? 'check that your token is valid and may read it'
      : 'give a token: in Node, set HF_TOKEN and use https';
    if (code === 'RevisionNotFound') return new HubError('no-revision', `${this.repo} has no revision ${revision}`);
    if (code === 'GatedRepo')
      return new HubError(
        'forbidden',
        `${this.repo} is gated: ask for access on its page at ${this.host}, and ${access}`,
      );
    if (code === 'RepoNotFound' || status === 401)
      return new HubError('no-model', `${this.host} has no model ${this.repo}. If it is private, ${access}`);
    const message = `${what}: the server answered with status ${status}`;
    if (status < 500 && status !== 408 && status !== 429)
      return new HubError(status === 403 ? 'forbidden' : 'unavailable', message);
    const seconds = /^\d+$/.exec(headers.get('Retry-After') ?? '')?.[0];
    return seconds === undefined
      ? new Transient('unavailable', message)
      : new Transient('unavailable', `${message}, and asks for a pause of ${seconds} s`, {
          pauseMs: 1000 * Number(seconds),
        });
  }
}
