/** A Hub on loopback. As on the real one, small files are redirected within the host, and large ones to another. */
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';

export interface Seen {
  readonly host: 'hub' | 'cdn';
  readonly method: string;
  readonly file: string;
  readonly headers: IncomingMessage['headers'];
}

/** Answers a request in the server's place, and says whether it did. */
export type Fault = (request: Seen, response: ServerResponse, bytes: Buffer) => unknown;

const digest = (name: string, ...parts: (string | Buffer)[]) =>
  parts.reduce((hash, part) => hash.update(part), createHash(name)).digest('hex');
const isLarge = (file: string) => file.endsWith('.safetensors');
export const etagOf = (file: string, bytes: Buffer) =>
  isLarge(file) ? digest('sha256', bytes) : digest('sha1', `blob ${bytes.length}\0`, bytes);

export function filesIn(folder: string): Record<string, Buffer> {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) =>
    statSync(join(folder, name)).isFile(),
  );
  return Object.fromEntries(names.map((name) => [name.replaceAll('\\', '/'), readFileSync(join(folder, name))]));
}

export async function startHub() {
  const commits = new Map<string, Map<string, Buffer>>();
  const refs = new Map<string, Map<string, string>>();

  async function listen(host: Seen['host']) {
    const server = createServer((request, response) => answer(host, request, response)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return { server, url: `http://${host === 'hub' ? '127.0.0.1' : 'localhost'}:${server.address().port}` };
  }

  function answer(host: Seen['host'], { url, method, headers }: IncomingMessage, response: ServerResponse) {
    const [, repo, kind, revision, file] = (/^\/(.+?)\/(resolve|raw|stored)\/(.+?)\/(.+)$/.exec(url!) ?? []).map(
      decodeURIComponent,
    );
    const commit = commits.has(revision) ? revision : refs.get(repo)?.get(revision);
    const bytes = commits.get(commit)?.get(file);
    const reply = (status: number, more = {}, body?: string | Buffer) => response.writeHead(status, more).end(body);
    response.setHeader('Access-Control-Allow-Origin', '*');
    response.setHeader('Access-Control-Allow-Headers', 'range');
    response.setHeader('Access-Control-Expose-Headers', host === 'hub' ? 'ETag, X-Repo-Commit, X-Error-Code' : 'ETag');
    if (method === 'OPTIONS') return reply(204);
    const seen = { host, method: method!, file, headers };
    hub.seen.push(seen);
    if (hub.fault?.(seen, response, bytes)) return;

    if (!refs.has(repo)) return reply(401, { 'X-Error-Code': 'RepoNotFound' });
    if (!commit) return reply(404, { 'X-Error-Code': 'RevisionNotFound' });
    if (host === 'hub') response.setHeader('X-Repo-Commit', commit);
    if (!bytes) return reply(404, { 'X-Error-Code': 'EntryNotFound' });
    const [etag, stored] = [etagOf(file, bytes), `/${repo}/stored/${commit}/${encodeURIComponent(file)}`];
    if (kind === 'raw')
      return reply(200, {}, `version https://git-lfs.github.com/spec/v1\noid sha256:${etag}\nsize ${bytes.length}\n`);
    if (kind === 'resolve' && !isLarge(file)) return reply(307, { Location: stored });
    if (kind === 'resolve')
      return reply(302, { Location: cdn.url + stored, 'X-Linked-Etag': `"${etag}"`, 'X-Linked-Size': bytes.length });

    const start = Number(/^bytes=(\d+)-$/.exec(headers.range ?? '')?.[1] ?? 0);
    if (headers.range) response.setHeader('Content-Range', `bytes ${start}-${bytes.length - 1}/${bytes.length}`);
    // The other host's own etag is not the file's hash.
    const ETag = host === 'hub' ? `W/"${etag}"` : `"${digest('sha256', etag)}"`;
    return reply(headers.range ? 206 : 200, { ETag, 'Content-Length': bytes.length - start }, bytes.subarray(start));
  }

  const [main, cdn] = [await listen('hub'), await listen('cdn')];
  const hub = {
    url: main.url,
    seen: [] as Seen[],
    fault: undefined as Fault | undefined,
    /** Makes a commit, and gives its hash. */
    publish(repo: string, files: Record<string, string | Uint8Array>, revision = 'main') {
      const commit = digest('sha1', String(commits.size));
      commits.set(commit, new Map(Object.entries(files).map(([name, data]) => [name, Buffer.from(data)])));
      refs.set(repo, (refs.get(repo) ?? new Map()).set(revision, commit));
      return commit;
    },
    /** The ranges in which large files were asked for. */
    downloads: () => hub.seen.filter(isDownload).map(({ headers }) => headers.range ?? 'all'),
    close() {
      for (const { server } of [main, cdn]) server.close().closeAllConnections();
    },
  };
  return hub;
}

export const isDownload = ({ host, method }: Seen) => host === 'cdn' && method === 'GET';

/** Sends `count` bytes of the range asked for, and then calls `end`. */
export function sendPart({ headers }: Seen, response: ServerResponse, bytes: Buffer, count: number, end = () => {}) {
  const start = Number(/\d+/.exec(headers.range ?? '0')![0]);
  const range = start > 0 && { 'Content-Range': `bytes ${start}-${bytes.length - 1}/${bytes.length}` };
  response.writeHead(range ? 206 : 200, { 'Content-Length': bytes.length - start, ...range });
  // The pause lets the client take the bytes before it hears of the end.
  response.write(bytes.subarray(start, start + count), () => setTimeout(end, 50));
  return true;
}
