const MAX_ENTRIES = 1 << 15;

/** A path of keys to a remembered value. It builds no strings, and a repeated path costs a comparison a key. */
export class MemoNode {
  value: unknown = undefined;
  #lastKey: unknown = undefined;
  #lastChild: MemoNode | null = null;
  #children: Map<unknown, MemoNode> | null = null;
  readonly #memo: Memo;

  constructor(memo: Memo) {
    this.#memo = memo;
  }

  at(key: unknown): MemoNode {
    if (key === this.#lastKey && this.#lastChild !== null) return this.#lastChild;
    let child = this.#children?.get(key);
    if (child === undefined) {
      child = this.#memo.newNode();
      if (this.#lastChild !== null) (this.#children ??= new Map([[this.#lastKey, this.#lastChild]])).set(key, child);
    }
    this.#lastKey = key;
    return (this.#lastChild = child);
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
}

/** Forgets everything when it is full, which bounds it at no cost to a hit. */
export class Memo {
  #root = new MemoNode(this);
  #entries = 0;

  at(key: unknown): MemoNode {
    return this.#root.at(key);
  }

  newNode(): MemoNode {
    if (++this.#entries > MAX_ENTRIES) {
      this.#entries = 0;
      this.#root = new MemoNode(this);
    }
    return new MemoNode(this);
  }
}
