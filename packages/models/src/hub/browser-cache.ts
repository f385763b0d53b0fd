/** The Cache API. A file is kept in pieces, so that it is never whole in memory, and a closed tab loses little. */
import { DEFAULTS, type Draft, type Entry, type Filler, type RepoCache } from './files.js';

/** Ends in the version of the layout. */
const CACHE_NAME = 'custos-models-1';
const PIECE_BYTES = 2 ** 23;

/** As much of a browser as is used here. A page that is not secure has neither. */
interface Browser {
  readonly caches?: {
    open(name: string): Promise<{
      match(url: string): Promise<Response | undefined>;
      put(url: string, response: Response): Promise<void>;
      delete(url: string): Promise<boolean>;
    }>;
  };
  readonly navigator?: {
    readonly locks?: { request<T>(name: string, options: object, work: () => Promise<T>): Promise<T> };
  };
}

/** Where storage is full or forbidden, nothing is kept, and the load goes on. */
interface Shelf {
  get(key: string): Promise<Blob | undefined>;
  put(key: string, value: Blob | string): Promise<void>;
  delete(key: string): Promise<unknown>;
}

const nothing = (): undefined => undefined;

class Pieces implements Draft {
  size = 0;
  private pieces: Blob[] = [];
  private pending: Uint8Array[] = [];
  private pendingBytes = 0;

  constructor(
    private readonly shelf: Shelf,
    private readonly etag: string,
  ) {}

  /** Takes up what is stored, as far as it has no gap. */
  async restore(): Promise<this> {
    for (let piece; (piece = await this.shelf.get(this.keyAt(this.size))); this.size += piece.size)
      this.pieces.push(piece);
    return this;
  }

  get blob(): Blob {
    return new Blob(this.pieces);
  }

  async append(bytes: Uint8Array): Promise<void> {
    this.pending.push(bytes);
    this.size += bytes.length;
    if ((this.pendingBytes += bytes.length) >= PIECE_BYTES) await this.flush();
  }

  async flush(): Promise<void> {
    if (this.pendingBytes === 0) return;
    const [key, piece] = [this.keyAt(this.size - this.pendingBytes), new Blob(this.pending)];
    [this.pending, this.pendingBytes] = [[], 0];
    await this.shelf.put(key, piece);
    // The cache's copy lies on disk.
    this.pieces.push((await this.shelf.get(key)) ?? piece);
  }

  async clear(): Promise<void> {
    let offset = 0;
    for (const piece of this.pieces) {
      await this.shelf.delete(this.keyAt(offset));
      offset += piece.size;
    }
    [this.pieces, this.pending, this.pendingBytes, this.size] = [[], [], 0, 0];
  }

  async *read(): AsyncGenerator<Uint8Array> {
    await this.flush();
    for (const piece of this.pieces) yield new Uint8Array(await piece.arrayBuffer());
  }

  private keyAt(offset: number): string {
    return `blobs/${this.etag}/${offset}`;
  }
}

export async function openCache(repo: string): Promise<RepoCache> {
  const browser = globalThis as Browser;
  const cache = await (async () => browser.caches?.open(CACHE_NAME))().catch(nothing);
  const urlOf = (key: string): string => `${DEFAULTS.endpoint}/${repo}/${encodeURIComponent(key)}`;
  const shelf: Shelf = {
    get: async (key) =>
      cache
        ?.match(urlOf(key))
        .then((response) => response?.blob())
        .catch(nothing),
    put: async (key, value) => cache?.put(urlOf(key), new Response(value)).catch(nothing),
    delete: async (key) => cache?.delete(urlOf(key)).catch(nothing),
  };
  const textAt = async (key: string): Promise<string | undefined> => (await shelf.get(key))?.text();
  /** `null` for a file that the commit lacks. */
  const entryOf = async (commit: string, file: string): Promise<Entry | null | undefined> => {
    const text = await textAt(`snapshots/${commit}/${file}`);
    return text === undefined ? undefined : (JSON.parse(text) as Entry | null);
  };

  async function find(commit: string, file: string): Promise<Blob | undefined> {
    const entry = await entryOf(commit, file);
    if (!entry || (await textAt(`checked/${entry.etag}`)) === undefined) return undefined;
    const { blob } = await new Pieces(shelf, entry.etag).restore();
    return blob.size === entry.size ? blob : undefined;
  }

  async function store(entry: Entry, { fill }: Filler): Promise<Blob> {
    await shelf.put(`snapshots/${entry.commit}/${entry.file}`, JSON.stringify(entry));
    const found = await find(entry.commit, entry.file);
    if (found) return found;
    await shelf.delete(`checked/${entry.etag}`);
    const pieces = await new Pieces(shelf, entry.etag).restore();
    await fill(pieces).finally(() => pieces.flush());
    await shelf.put(`checked/${entry.etag}`, '');
    return pieces.blob;
  }

  return {
    commitOf: (revision) => textAt(`refs/${revision}`),
    setCommit: (revision, commit) => shelf.put(`refs/${revision}`, commit),
    find,
    exists: (commit, file) => entryOf(commit, file).then((entry) => (entry === undefined ? undefined : entry !== null)),
    setMissing: (commit, file) => shelf.put(`snapshots/${commit}/${file}`, 'null'),
    // Tabs take turns at a file.
    store: (entry, filler) =>
      (cache &&
        browser.navigator?.locks?.request(urlOf(entry.etag), { signal: filler.signal }, () => store(entry, filler))) ??
      store(entry, filler),
  };
}
