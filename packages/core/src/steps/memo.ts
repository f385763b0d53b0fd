import { BoundedList } from '../ir/bounded-list.js';

const MAX_ENTRIES = 1 << 15;
const MOST_DRAWS = 16;

/** A path of keys to a remembered value. It builds no strings, and a repeated path costs a comparison a key. */
export class MemoNode {
  value: unknown = undefined;
  #lastKey: unknown = undefined;
  #lastChild: MemoNode | null = null;
  #children: Map<unknown, MemoNode> | null = null;
  readonly #all: BoundedList<MemoNode>;
  readonly #parent: MemoNode | null;
  readonly #key: unknown;

  constructor(all: BoundedList<MemoNode>, parent: MemoNode | null, key: unknown) {
    this.#all = all;
    this.#parent = parent;
    this.#key = key;
  }

  at(key: unknown): MemoNode {
    if (key === this.#lastKey && this.#lastChild !== null) return this.#lastChild;
    const child = this.#children?.get(key) ?? this.#addChild(key);
    this.#lastKey = key;
    return (this.#lastChild = child);
  }

  /** `at` for each key. Rest parameters would make an array on every call. */
  path(a: unknown, b: unknown, c?: unknown, d?: unknown, e?: unknown, f?: unknown, g?: unknown): MemoNode {
    let node = this.at(a).at(b);
    if (arguments.length > 2) node = node.at(c);
    if (arguments.length > 3) node = node.at(d);
    if (arguments.length > 4) node = node.at(e);
    if (arguments.length > 5) node = node.at(f);
    return arguments.length > 6 ? node.at(g) : node;
  }

  /** Follows a list of keys, and its length. */
  along(keys: readonly unknown[]): MemoNode {
    let node = this.at(keys.length);
    for (let i = 0; i < keys.length; i++) node = node.at(keys[i]);
    return node;
  }

  remember<T>(make: () => T): T {
    return (this.value ??= make()) as T;
  }

  #addChild(key: unknown): MemoNode {
    const child = new MemoNode(this.#all, this, key);
    if (this.#lastChild !== null) this.#children ??= new Map([[this.#lastKey, this.#lastChild]]);
    this.#children?.set(key, child);
    let evicted = this.#all.add(child);
    // All that lies past a node goes with it, so the end of a path is the one to lose.
    for (let draws = 1; evicted && draws < MOST_DRAWS && (evicted.#lastChild || evicted.#children?.size); draws++)
      evicted = this.#all.add(evicted);
    if (evicted) evicted.#parent!.#remove(evicted);
    return child;
  }

  #remove(child: MemoNode): void {
    if (this.#children?.get(child.#key) === child) this.#children.delete(child.#key);
    if (this.#lastChild === child) this.#lastChild = null;
  }
}

/** The root of a bounded tree of paths. */
export function newMemo(): MemoNode {
  return new MemoNode(new BoundedList(MAX_ENTRIES), null, undefined);
}
