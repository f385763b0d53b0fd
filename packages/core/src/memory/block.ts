import type { Ptr } from '../backend/ptr.js';
import type { Suspicion } from './suspicion.js';

/** Where a block goes when nothing holds it. */
export interface BlockHome {
  recycle(block: Block): void;
}

const NOWHERE: BlockHome = { recycle: () => undefined };

let lives = 0;

/** @internal */
export function nextLife(): number {
  return ++lives;
}

/** One allocation of untyped bytes, with a count of those who need it. */
export class Block {
  /** @internal */
  holds = 1;
  /** @internal The same object for all blocks that may share bytes. Only wrappers and stand-ins in a trace differ. */
  memory: Block = this;
  /** @internal Grows with each block that is made or handed out anew, and so tells one life of it from the next. */
  life = nextLife();
  /** @internal The last life in which a tape followed its contents. */
  followedLife = 0;
  /** @internal The device's count when the block was last handed out. */
  idx = 0;
  /** @internal Its place on the pool's shelf while it is idle, else -1. */
  shelfPlace = -1;
  /** @internal The pool's clock when it went idle. */
  idleSince = 0;
  /** @internal Whether the host has it, through `withHostView`. */
  lent = false;
  /** @internal Its place among the blocks of the compiled call that is being recorded, else -1. */
  place = -1;
  /** @internal The checks that its contents rest on, unless all are known to have passed. Kept on `memory`. */
  suspicion: Suspicion | null = null;
  /** @internal The bytes that its buffer takes, which may be fewer than it has. */
  usedBytes: number;

  /** @internal */
  constructor(
    /** @internal `null` for a stand-in, in a trace. */
    public ptr: Ptr | null,
    readonly bytes: number,
    /** @internal */
    readonly kind: string | undefined = undefined,
    /** @internal */
    public home: BlockHome = NOWHERE,
  ) {
    this.usedBytes = bytes;
  }

  /** Keeps the block from being reused until a matching `release`. */
  hold(): this {
    this.holds++;
    return this;
  }

  /** @internal Gives a stand-in the memory of `real`, and takes over one hold on that. */
  backWith(real: Block): void {
    this.ptr = real.ptr;
    this.home = { recycle: () => real.release() };
  }

  release(): void {
    if (--this.holds !== 0) return;
    this.suspicion = null;
    this.home.recycle(this);
  }
}

/** What a cache takes blocks from. */
export interface BlockSource {
  /** An idle or new block of at least `bytes`, held once. */
  take(bytes: number): Block;
  /** Holds `block` again if it has stayed idle since its release. */
  reclaim(block: Block): boolean;
}
