/** Takes a compiled call's arguments apart: into what selects a trace, and what the trace is run on. */
import { DTypeError } from '../ir/errors.js';
import type { Block } from '../memory/block.js';
import type { MemoNode } from '../ops/memo.js';
import type { View } from '../ops/view.js';
import { DeviceBuffer } from './buffer.js';
import type { Runtime } from './runtime.js';
import { Scalar } from './scalar.js';
import { checkDepth, entriesOf } from './trees.js';

const [NUMBER, REPEATED, LIST, OBJECT, OTHER] = ['number', 'repeated', 'list', 'object', 'other'].map(Symbol);

/** Up to this many buffers, a search beats building a map. */
const FEW = 16;

/** The first place of each item in a growing list. */
class Places<T> {
  readonly items: T[] = [];
  #map: Map<T, number> | undefined;

  /** Adds the item if it is new. */
  of(item: T): number {
    const known = this.#map ? (this.#map.get(item) ?? -1) : this.items.indexOf(item);
    if (known >= 0) return known;
    const place = this.items.push(item) - 1;
    if (this.#map) this.#map.set(item, place);
    else if (place === FEW) this.#map = new Map(this.items.map((each, index) => [each, index]));
    return place;
  }
}

/** Visits the arguments in the order of `mapLeaves`. */
export class CallKey {
  readonly views: View[] = [];
  readonly numbers: number[] = [];
  readonly #buffers = new Places<DeviceBuffer>();
  readonly #blocks = new Places<Block>();

  constructor(
    readonly runtime: Runtime,
    public node: MemoNode,
    args: readonly unknown[],
  ) {
    this.#visit(args, 0);
  }

  /** The distinct buffers, one for each of `views`. */
  get buffers(): readonly DeviceBuffer[] {
    return this.#buffers.items;
  }

  #visit(value: unknown, depth: number): void {
    if (value instanceof DeviceBuffer) return this.#visitBuffer(value);
    if (typeof value === 'number' || value instanceof Scalar) {
      this.numbers.push(
        typeof value === 'number' ? value : (this.runtime.number('compile', value) as Scalar['host']).value,
      );
      this.node = this.node.at(NUMBER);
      return;
    }
    checkDepth('compile', depth);
    if (Array.isArray(value)) {
      this.node = this.node.at(LIST).at(value.length);
      for (let i = 0; i < value.length; i++) this.#visit(value[i], depth + 1);
      return;
    }
    if (ArrayBuffer.isView(value)) {
      throw new DTypeError(
        'compile: a typed array as an argument would be frozen at the trace; pass device.from(array)',
      );
    }
    const entries = entriesOf(value);
    if (!entries) {
      this.node = this.node.at(OTHER).at(value);
      return;
    }
    this.node = this.node.at(OBJECT).at(Object.getPrototypeOf(value)).at(entries.length);
    for (const [key, item] of entries) {
      this.node = this.node.at(key);
      this.#visit(item, depth + 1);
    }
  }

  #visitBuffer(buffer: DeviceBuffer): void {
    const view = this.runtime.use('compile', buffer);
    const place = this.#buffers.of(buffer);
    if (place < this.views.length) this.node = this.node.at(REPEATED).at(place);
    else {
      this.views.push(view);
      this.node = this.node
        .at(view.form.aligned)
        .at(this.#blocks.of(view.block.memory))
        .at(view.detachment === null);
    }
  }
}
