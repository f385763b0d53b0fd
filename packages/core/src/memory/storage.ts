import type { AllocFlag } from '../backend/ptr.js';
import type { Form } from '../ir/form.js';
import type { Block } from './block.js';
import type { CacheEntry, Ident } from './cache.js';
import { Watchable, type WeakList } from './weak-list.js';

const MIN_COMPACTION = 1024;

/** A pass, a scope or a task: the buffers that end together. */
export class Lifetime {
  readonly members: Storage[] = [];
  /** Takes the place of `members` in a lifetime that lasts long, so that garbage collection can end them sooner. */
  loose: WeakList<Storage> | null = null;
  #compactAt = MIN_COMPACTION;

  add(storage: Storage): void {
    storage.lifetime = this;
    if (this.members.push(storage) < this.#compactAt) return;
    // A long pass that disposes of its own buffers must not grow.
    let kept = 0;
    for (const member of this.members) if (member.lifetime === this) this.members[kept++] = member;
    this.members.length = kept;
    this.#compactAt = Math.max(MIN_COMPACTION, 2 * kept);
  }
}

/** What outlasts a storage that garbage collection may end: enough to free it, and to find it. */
export interface Lease extends CacheEntry {
  readonly bytes: number;
  /** The list that watches the storage; `null` while a lifetime holds it. */
  list: WeakList<Storage> | null;
}

/** One life of a block: from the making of a buffer to its end. The buffer's views share it. */
export class Storage extends Watchable {
  /** What ended it, as the rest of a sentence; `null` while it lives. */
  ended: string | null = null;
  /** `null` once it has ended, or when only `dispose` or garbage collection will end it. */
  lifetime: Lifetime | null = null;
  lease: Lease | null = null;
  /** Handles whose `dispose` counts towards freeing it. A handle is one while it carries this `epoch`. */
  owners = 1;
  epoch = 0;
  /** Storages that end when this one does. */
  dependents: Map<Storage, (reason: string) => void> | null = null;
  /** The storage that this one depends on. */
  parent: Storage | null = null;
  readonly idx: number;

  constructor(
    readonly block: Block,
    readonly form: Form,
    /** Its share of `liveBytes`. */
    readonly bytes: number,
    public flag: AllocFlag,
  ) {
    super();
    this.idx = block.idx;
  }

  get ident(): Ident {
    return { idx: this.idx, len: this.form.size };
  }
}
