import type { Backend } from '../backend/contract.js';
import { AllocFlag } from '../backend/ptr.js';
import type { Form } from '../ir/form.js';
import type { Block, BlockSource } from './block.js';
import { Cache, NoCache, type CacheAble, type Ident } from './cache.js';
import { Pool } from './pool.js';
import { Storage, type Lease, type Lifetime } from './storage.js';

export interface MemoryOptions {
  /** The most bytes that the device may take from its backend. */
  readonly memoryLimit?: number | undefined;
  /** Allocates every buffer anew and frees it at its end: nothing is cached or pooled. */
  readonly realloc?: boolean | undefined;
  /** Supplies another cache. */
  readonly cache?: ((blocks: BlockSource) => CacheAble) | undefined;
}

/** One device's blocks, count and storages. */
export class Memory {
  /** One for all devices: on Node 20, a registry that is collected with callbacks pending stops all others for good. */
  static readonly #collected = new FinalizationRegistry<{ memory: Memory; lease: Lease }>(({ memory, lease }) =>
    memory.#endLease(lease, 'garbage collection'),
  );

  readonly pool: Pool;
  readonly cache: CacheAble;
  count = 0;
  liveBytes = 0;
  /** Owns new buffers; `null` outside all loops and scopes. */
  lifetime: Lifetime | null = null;
  /** The cache's set of slots for new buffers. */
  slotSet = 0;

  constructor(backend: Backend, { memoryLimit = Infinity, realloc = false, cache }: MemoryOptions) {
    this.pool = new Pool(backend, { limit: memoryLimit, keepsIdle: !realloc, relieve: () => this.cache.release() });
    this.cache = cache ? cache(this.pool) : realloc ? new NoCache(this.pool) : new Cache(this.pool);
  }

  /** The block for the next place in the count, held once. */
  retrieve(form: Form, byHand: boolean, kind?: string): Block {
    const block =
      kind === undefined
        ? this.cache.retrieve({ idx: this.count, len: form.size }, form.dtype, this.slotSet, byHand)
        : this.pool.take(form.bytes, kind);
    block.idx = this.count++;
    return block;
  }

  /** Begins a buffer's life on `block`, in the current lifetime. */
  begin(block: Block, form: Form, flag?: AllocFlag, bytes: number = block.ptr === null ? 0 : form.bytes): Storage {
    flag ??= this.slotSet === 0 ? AllocFlag.None : AllocFlag.Wrapper;
    const storage = new Storage(block.hold(), form, bytes, flag);
    this.liveBytes += bytes;
    if (this.lifetime === null) this.#lease(storage);
    else this.lifetime.add(storage);
    return storage;
  }

  /** Hands a storage to a longer lifetime, or to none. `leavesCache` when it outlives the slot that it came from. */
  move(storage: Storage, lifetime: Lifetime | null, leavesCache: boolean): void {
    if (leavesCache && storage.flag === AllocFlag.Wrapper && storage.bytes > 0) storage.flag = AllocFlag.None;
    if (lifetime !== null) return lifetime.add(storage);
    storage.lifetime = null;
    if (storage.lease === null) this.#lease(storage);
    else if (storage.flag === AllocFlag.None) this.cache.addToCache(storage.lease);
  }

  end(storage: Storage, reason: string): void {
    if (storage.ended !== null) return;
    storage.ended = reason;
    storage.lifetime = null;
    storage.parent?.dependents?.delete(storage);
    storage.dependents?.forEach((end) => end(reason));
    if (storage.lease === null) {
      this.liveBytes -= storage.bytes;
      storage.block.release();
    } else {
      Memory.#collected.unregister(storage.lease);
      this.#endLease(storage.lease, reason);
    }
  }

  /** Ends all that a lifetime still owns, and leaves it empty for reuse. */
  endAll(lifetime: Lifetime, reason: string): void {
    const { members } = lifetime;
    // Last first, so that the pool hands the blocks out again in the same order.
    for (let member = members.pop(); member !== undefined; member = members.pop()) {
      if (member.lifetime === lifetime) this.end(member, reason);
    }
  }

  /** Makes `storage` end, at the latest, when `parent` does. The parent may belong to another device. */
  dependOn(storage: Storage, parent: Storage): void {
    storage.parent = parent;
    (parent.dependents ??= new Map()).set(storage, (reason: string) =>
      this.end(storage, `the end of its owner, by ${reason}`),
    );
  }

  /** Non-owning storages on the registered buffers with this ident. */
  borrow(ident: Ident): Storage[] {
    return (this.cache.getExistingBuf(ident) as readonly Lease[]).map(
      (lease) => (lease.borrower ??= new Storage(lease.block, lease.form, 0, AllocFlag.Wrapper)),
    );
  }

  #lease(storage: Storage): void {
    const { block, form, bytes, ident } = storage;
    storage.lease = { ident, block, form, bytes, borrower: null };
    Memory.#collected.register(storage, { memory: this, lease: storage.lease }, storage.lease);
    if (storage.flag === AllocFlag.None) this.cache.addToCache(storage.lease);
  }

  #endLease(lease: Lease, reason: string): void {
    if (lease.borrower) {
      lease.borrower.ended = reason;
      lease.borrower.dependents?.forEach((end) => end(reason));
    }
    this.cache.remove(lease);
    this.liveBytes -= lease.bytes;
    lease.block.release();
    if (this.lifetime === null) this.pool.tick();
  }
}
