import type { Backend } from '../backend/contract.js';
import { AllocFlag } from '../backend/ptr.js';
import type { Form } from '../ir/form.js';
import { nextLife, type Block, type BlockSource } from './block.js';
import { Cache, NoCache, type CacheAble, type Ident } from './cache.js';
import { Collector } from './collector.js';
import { Lifetimes } from './lifetimes.js';
import { Pool } from './pool.js';
import { Storage, type Lease, type Lifetime } from './storage.js';
import { weakList, type Holder, type Records, type WeakList } from './weak-list.js';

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
  readonly pool: Pool;
  readonly cache: CacheAble;
  readonly lifetimes: Lifetimes = new Lifetimes(this);
  readonly collector: Collector;
  readonly holders = weakList<Holder, () => void>({ of: ({ release }) => release, gone: (release) => release() });
  liveBytes = 0;
  readonly #leases: Records<Storage, Lease> = {
    of: (storage) => storage.lease!,
    gone: (lease) => {
      this.#endLease(lease);
      this.collector.settle();
    },
  };
  /** The storages that no lifetime owns. */
  readonly #unowned = weakList(this.#leases);
  readonly #looseLists = new Set<WeakList<Storage>>();

  constructor(backend: Backend, { memoryLimit = Infinity, realloc = false, cache }: MemoryOptions) {
    const { lifetimes } = this;
    const sweep = (): void => {
      for (const list of [lifetimes.loops, this.holders, this.#unowned, ...this.#looseLists]) list.sweep();
    };
    const tidy = (): void => {
      sweep();
      lifetimes.tidy();
    };
    const collector = (this.collector = new Collector(
      {
        load: () => this.pool.load,
        loosen: (urgent) => lifetimes.loosen(urgent),
        sweep,
        tidy,
        trim: () => this.pool.trim(),
      },
      memoryLimit,
    ));
    const relieve = (): void => this.cache.release();
    this.pool = new Pool(backend, { limit: memoryLimit, keepsIdle: !realloc, relieve, collector });
    this.cache = cache ? cache(this.pool) : realloc ? new NoCache(this.pool) : new Cache(this.pool);
  }

  /** Owns new buffers; `null` outside all loops, scopes and tasks. */
  get lifetime(): Lifetime | null {
    return this.lifetimes.strand.lifetime;
  }

  get count(): number {
    return this.lifetimes.strand.count;
  }

  set count(count: number) {
    this.lifetimes.strand.count = count;
  }

  /** The block for the next place in the count, held once. */
  retrieve(form: Form, byHand: boolean, kind?: string): Block {
    const { strand } = this.lifetimes;
    const slotSet = byHand ? strand.slotSet || strand.ownSlotSet : strand.slotSet;
    const block =
      kind === undefined
        ? this.cache.retrieve({ idx: strand.count, len: form.size }, form.dtype, slotSet, byHand)
        : this.pool.take(form.bytes, kind);
    if (block.holds === 1) block.life = nextLife();
    block.idx = strand.count++;
    block.usedBytes = form.bytes;
    return block;
  }

  /** Begins a buffer's life on `block`, in the current lifetime. */
  begin(block: Block, form: Form, flag?: AllocFlag, bytes: number = form.bytes): Storage {
    const { lifetime, slotSet } = this.lifetimes.strand;
    flag ??= slotSet === 0 ? AllocFlag.None : AllocFlag.Wrapper;
    const storage = new Storage(block.hold(), form, bytes, flag);
    this.liveBytes += bytes;
    if (lifetime !== null && lifetime.loose === null) lifetime.add(storage);
    else {
      this.#watch(storage, lifetime);
      if (!this.collector.immediate) this.collector.noteUnowned();
    }
    return storage;
  }

  /** Hands a storage to another lifetime, or to none. `leavesCache` when it outlives the slot that it came from. */
  move(storage: Storage, lifetime: Lifetime | null, leavesCache: boolean): void {
    if (leavesCache && storage.flag === AllocFlag.Wrapper && storage.bytes > 0) storage.flag = AllocFlag.None;
    this.#unwatch(storage);
    if (lifetime !== null && lifetime.loose === null) lifetime.add(storage);
    else this.#watch(storage, lifetime);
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
      this.#unwatch(storage);
      this.#endLease(storage.lease);
    }
  }

  /** Ends all that a lifetime still owns, and leaves it empty for reuse. */
  endAll(lifetime: Lifetime, reason: string): void {
    if (lifetime.loose !== null) this.#tighten(lifetime, lifetime.loose);
    const { members } = lifetime;
    // Last first, so that the pool hands the blocks out again in the same order.
    for (let member = members.pop(); member !== undefined; member = members.pop()) {
      if (member.lifetime === lifetime) this.end(member, reason);
    }
  }

  /** Hands on all that a loop's pass still owns. */
  moveAll(pass: Lifetime, heir: Lifetime | null): void {
    if (pass.loose !== null) this.#tighten(pass, pass.loose);
    for (const member of pass.members.splice(0)) if (member.lifetime === pass) this.move(member, heir, true);
  }

  /** The live storages that a lifetime owns. It holds them from now on. */
  membersOf(lifetime: Lifetime): Storage[] {
    if (lifetime.loose !== null) this.#tighten(lifetime, lifetime.loose);
    return lifetime.members.filter((storage) => storage.lifetime === lifetime);
  }

  /** Lets garbage collection end a lifetime's buffers before it does, the later ones too. */
  loosen(lifetime: Lifetime): void {
    if (lifetime.loose !== null) return;
    this.#looseLists.add((lifetime.loose = weakList(this.#leases)));
    for (const member of lifetime.members.splice(0)) if (member.lifetime === lifetime) this.#watch(member, lifetime);
  }

  /** Makes `storage` end, at the latest, when `parent` does. The parent may belong to another device. */
  dependOn(storage: Storage, parent: Storage): void {
    storage.parent = parent;
    (parent.dependents ??= new Map()).set(storage, (reason: string) =>
      this.end(storage, `the end of its owner, by ${reason}`),
    );
  }

  /** The storages that no lifetime owns, and that the cache knows by this ident. */
  borrow(ident: Ident): Storage[] {
    const entries = new Set(this.cache.getExistingBuf(ident));
    return entries.size === 0 ? [] : this.#unowned.items().filter((storage) => entries.has(storage.lease!));
  }

  #watch(storage: Storage, lifetime: Lifetime | null): void {
    const { block, bytes } = storage;
    const lease = (storage.lease ??= { ident: storage.ident, block, bytes, list: null });
    storage.lifetime = lifetime;
    (lease.list = lifetime?.loose ?? this.#unowned).add(storage);
    if (lifetime === null && storage.flag === AllocFlag.None) this.cache.addToCache(lease);
  }

  #unwatch(storage: Storage): void {
    const { lease } = storage;
    if (!lease?.list) return;
    lease.list.delete(storage);
    lease.list = null;
  }

  #tighten(lifetime: Lifetime, loose: WeakList<Storage>): void {
    lifetime.loose = null;
    this.#looseLists.delete(loose);
    for (const storage of loose.items()) this.move(storage, lifetime, false);
  }

  #endLease(lease: Lease): void {
    this.cache.remove(lease);
    this.liveBytes -= lease.bytes;
    lease.block.release();
    if (this.lifetimes.strand.frames.length === 0) this.pool.tick();
  }
}
