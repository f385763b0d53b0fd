/** Compiled kernels on disk, shared by every process of a user. It only ever saves time: no failure of it is an error. */
import { environment } from '../globals.js';

/** What the cache needs of Node, which core does not import: pass the modules `node:fs`, `node:crypto` and `node:os`. */
export interface BinaryCacheHost {
  readonly fs: {
    mkdirSync(path: string, options: { recursive: true; mode: number }): unknown;
    readdirSync(path: string): string[];
    readFileSync(path: string): Uint8Array;
    renameSync(from: string, to: string): void;
    rmSync(path: string, options: { force: true }): void;
    statSync(path: string, options: { throwIfNoEntry: false }): { size: number; mtimeMs: number } | undefined;
    utimesSync(path: string, accessed: Date, modified: Date): void;
    writeFileSync(path: string, data: Uint8Array): void;
  };
  readonly crypto: {
    createHash(algorithm: 'sha256'): { update(data: string | Uint8Array): unknown; digest(encoding: 'hex'): string };
    randomUUID(): string;
  };
  readonly os: { homedir(): string };
}

const DEFAULT_MAX_BYTES = 256 * 2 ** 20;
const CHECKSUM_BYTES = 64;
/** Only files of this form are ever removed, since the folder may be one that holds other things. */
const OWN_FILE = /^[0-9a-f]{64}\.bin(\.[0-9a-f-]{36})?$/;

/**
 * An entry is a file named by the hash of its key, which holds a checksum and then the binary. It appears by a rename,
 * so another process sees all of it or none. The folder is `CUSTOS_CACHE_DIR`, or `custos` in the user's cache folder.
 */
export class BinaryCache {
  readonly #host: BinaryCacheHost;
  readonly #name: string;
  readonly #maxBytes: number;
  /** What may still be written before the folder is measured again. */
  #room = 0;

  /** `name` is the backend's subfolder. Past `maxBytes`, the entries that were used longest ago go. */
  constructor(host: BinaryCacheHost, name: string, maxBytes: number = DEFAULT_MAX_BYTES) {
    this.#host = host;
    this.#name = name;
    this.#maxBytes = maxBytes;
  }

  /** `key` is all that decides the binary: source, options, target and compiler version. */
  get(key: readonly string[]): Uint8Array | undefined {
    return attempt(() => {
      const path = this.#path(key);
      const entry = this.#host.fs.readFileSync(path);
      const binary = entry.subarray(CHECKSUM_BYTES);
      if (String.fromCharCode(...entry.subarray(0, CHECKSUM_BYTES)) !== this.#hash(binary)) return undefined;
      const now = new Date();
      attempt(() => this.#host.fs.utimesSync(path, now, now));
      return binary;
    });
  }

  set(key: readonly string[], binary: Uint8Array): void {
    const { fs, crypto } = this.#host;
    const entry = new Uint8Array(CHECKSUM_BYTES + binary.length);
    entry.set(Array.from(this.#hash(binary), (digit) => digit.charCodeAt(0)));
    entry.set(binary, CHECKSUM_BYTES);
    attempt(() => {
      fs.mkdirSync(this.#folder(), { recursive: true, mode: 0o700 });
      const path = this.#path(key);
      const partial = `${path}.${crypto.randomUUID()}`;
      try {
        fs.writeFileSync(partial, entry);
        fs.renameSync(partial, path);
      } finally {
        fs.rmSync(partial, { force: true });
      }
      this.#room -= entry.length;
      if (this.#room < 0) this.#evict();
    });
  }

  /** Leaves a quarter of the limit free, so that the folder is seldom listed. */
  #evict(): void {
    const { fs } = this.#host;
    const folder = this.#folder();
    const files = fs.readdirSync(folder).flatMap((name) => {
      const path = `${folder}/${name}`;
      const status = OWN_FILE.test(name) ? fs.statSync(path, { throwIfNoEntry: false }) : undefined;
      return status ? [{ path, size: status.size, used: status.mtimeMs }] : [];
    });
    let total = files.reduce((sum, file) => sum + file.size, 0);
    for (const file of files.sort((a, b) => a.used - b.used)) {
      if (total <= this.#maxBytes * 0.75) break;
      fs.rmSync(file.path, { force: true });
      total -= file.size;
    }
    this.#room = this.#maxBytes - total;
  }

  #folder(): string {
    const userCache = (): string =>
      environment('XDG_CACHE_HOME') ?? environment('LOCALAPPDATA') ?? `${this.#host.os.homedir()}/.cache`;
    return `${environment('CUSTOS_CACHE_DIR') ?? `${userCache()}/custos`}/${this.#name}`;
  }

  #path(key: readonly string[]): string {
    return `${this.#folder()}/${this.#hash(JSON.stringify(key))}.bin`;
  }

  #hash(data: string | Uint8Array): string {
    const hash = this.#host.crypto.createHash('sha256');
    hash.update(data);
    return hash.digest('hex');
  }
}

/** A missing entry, a full disk and an unwritable folder all just mean that the kernel is compiled again. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
