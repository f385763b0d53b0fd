/** One commit of a repository on the Hub, seen through the cache. */
import { CustosError } from '@custos/core';
import { createHash, openCache, readSettings } from '#host';
import type { LoadOptions } from '../checkpoint/options.js';
import { HubClient } from './client.js';
import { HubError } from './errors.js';
import { COMMIT, staysInside, type Draft, type Entry, type Files, type LocalFile, type RepoCache } from './files.js';
import { retry } from './retry.js';

/** Every model has it, so asking for it finds the revision's commit. */
const CONFIG = 'config.json';
/** A cache that Transformers filled lacks this file even where the model has it, and a guess would change embeddings. */
const NEVER_ASSUMED_MISSING = ['modules.json'];

/** An etag is a large file's SHA-256, or git's hash of a small one. A mirror's own kind cannot be checked. */
async function matches(draft: Draft, { etag, size }: Entry, signal: AbortSignal | undefined): Promise<boolean> {
  if (!/^([\da-f]{40}|[\da-f]{64})$/.test(etag)) return true;
  const hash = createHash(etag.length === 64 ? 'sha256' : 'sha1');
  if (etag.length === 40) hash.update(new TextEncoder().encode(`blob ${size}\0`));
  for await (const bytes of draft.read()) {
    signal?.throwIfAborted();
    hash.update(bytes);
  }
  return hash.digest().every((byte, i) => byte === parseInt(etag.slice(2 * i, 2 * i + 2), 16));
}

export class Repository implements Files {
  private commit!: string;
  /** Why the Hub is not asked, if it is not. */
  private offline: string | undefined;
  private readonly known = new Map<string, Promise<LocalFile | undefined>>();

  private constructor(
    private readonly repo: string,
    private readonly revision: string,
    private readonly options: LoadOptions,
    private readonly client: HubClient,
    private readonly cache: RepoCache,
  ) {}

  static async open(repo: string, options: LoadOptions): Promise<Repository> {
    const { revision = 'main' } = options;
    if (!staysInside(revision)) throw new CustosError(`${JSON.stringify(revision)} is no branch, tag or commit`);
    const settings = await readSettings();
    const repository = new Repository(
      repo,
      revision,
      options,
      new HubClient(repo, settings, options),
      await openCache(repo),
    );
    repository.offline = settings.offline && `${settings.offline} is set`;
    repository.commit = await repository.findCommit();
    return repository;
  }

  get pinned(): { name: string; revision: string } {
    return { name: `hf://${this.repo}`, revision: this.commit };
  }

  get(file: string): Promise<LocalFile | undefined> {
    if (!this.known.has(file)) this.known.set(file, this.obtain(file));
    return this.known.get(file)!;
  }

  async settle(): Promise<void> {
    if (!this.offline && this.revision !== this.commit) await this.cache.setCommit(this.revision, this.commit);
  }

  private async findCommit(): Promise<string> {
    const { repo, revision, client, cache } = this;
    const last = COMMIT.test(revision) ? revision : await cache.commitOf(revision);
    const cached = last && COMMIT.test(last) && (await cache.find(last, CONFIG)) ? last : undefined;
    if (cached && (this.offline || cached === revision)) return cached;
    if (this.offline) throw this.notCached(`revision ${revision}`);

    const describe = (): ReturnType<HubClient['describe']> => client.describe(revision, CONFIG);
    const entry = await (cached ? describe() : retry(describe, this.options.signal)).catch((error: unknown) => {
      if (!cached || !(error instanceof HubError) || error.reason === 'no-revision') throw error;
      this.offline = `the Hub could not be asked: ${error.message}`;
    });
    if (!entry) return cached!;
    if ('missing' in entry) {
      const what = entry.certain ? `${repo} has no ${CONFIG}` : `${client.host} has no model ${repo} with a ${CONFIG}`;
      throw new HubError('no-model', `${what} at revision ${revision}`);
    }
    this.known.set(CONFIG, Promise.resolve((await cache.find(entry.commit, CONFIG)) ?? (await this.download(entry))));
    // With no earlier commit to fall back on, there is no reason to wait for the weights, which a tokenizer never fetches.
    if (!cached && revision !== entry.commit) await cache.setCommit(revision, entry.commit);
    return entry.commit;
  }

  private async obtain(file: string): Promise<LocalFile | undefined> {
    const { commit, cache } = this;
    const cached = await cache.find(commit, file);
    if (cached) return cached;
    const exists = await cache.exists(commit, file);
    if (exists === false) return undefined;
    if (this.offline) {
      if (exists || NEVER_ASSUMED_MISSING.includes(file)) throw this.notCached(file);
      return undefined;
    }
    const entry = await retry(() => this.client.describe(commit, file), this.options.signal);
    if (!('missing' in entry)) return this.download(entry);
    if (entry.certain) await cache.setMissing(commit, file);
    return undefined;
  }

  lacks(file: string): HubError | undefined {
    return this.offline ? this.notCached(file) : undefined;
  }

  private notCached(what: string): HubError {
    return new HubError('offline', `${what} of ${this.repo} is not in the cache, and ${this.offline}`);
  }

  private download(entry: Entry): Promise<LocalFile> {
    const { signal, onProgress } = this.options;
    const report = (loaded: number): void =>
      onProgress?.({ stage: 'download', file: entry.file, loaded, total: entry.size });
    const fill = async (draft: Draft): Promise<void> => {
      const attempt = async (): Promise<void> => {
        report(draft.size);
        if (draft.size < entry.size) await this.client.download(entry, draft, () => report(draft.size));
      };
      if (draft.size > entry.size) await draft.clear();
      // The first failure may be that of an old draft.
      for (let round = 0; round < 2; round++) {
        await retry(attempt, signal, () => draft.size);
        if (await matches(draft, entry, signal)) return;
        await draft.clear();
      }
      throw new HubError('damaged', `${entry.file} of ${this.repo} came twice with another hash than ${entry.etag}`);
    };
    return this.cache.store(entry, { signal, fill, waiting: report });
  }
}
