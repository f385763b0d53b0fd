/** Takes a frozen call's arguments apart: into what selects a trace, and what the trace is run on. */
import { DTypeError } from '../ir/errors.js';
import { Form } from '../ir/form.js';
import { sameNumbers } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import type { View } from '../steps/view.js';
import type { Runtime } from './runtime.js';
import { checkSize, entriesOf } from './trees.js';
import { Handle, ScalarHandle } from './handle.js';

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

/** Equal forms are not always one object. */
function sameForm(a: unknown, b: unknown): boolean {
  if (!(a instanceof Form && b instanceof Form)) return false;
  return a.dtype === b.dtype && sameNumbers(a.shape, b.shape) && sameNumbers(a.strides, b.strides);
}

export function sameParts(a: readonly unknown[], b: readonly unknown[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (!Object.is(a[i], b[i]) && !sameForm(a[i], b[i])) return false;
  return true;
}

/** Visits the arguments in the order of `mapLeaves`. */
export class CallKey {
  /** What selects a trace. */
  readonly parts: unknown[] = [];
  readonly views: View[] = [];
  readonly numbers: number[] = [];
  readonly #buffers = new Places<Handle>();
  readonly #blocks = new Places<Block>();
  #visited = 0;

  constructor(
    readonly runtime: Runtime,
    args: readonly unknown[],
  ) {
    this.#visit(args, 0);
  }

  /** The distinct buffers, one for each of `views`. */
  get buffers(): readonly Handle[] {
    return this.#buffers.items;
  }

  #visit(value: unknown, depth: number): void {
    checkSize('compile', depth, ++this.#visited);
    if (value instanceof Handle) return this.#visitBuffer(value);
    if (typeof value === 'number' || value instanceof ScalarHandle) {
      this.numbers.push(
        typeof value === 'number' ? value : (this.runtime.number('compile', value) as ScalarHandle['host']).value,
      );
      this.parts.push(NUMBER);
      return;
    }
    if (Array.isArray(value)) {
      this.parts.push(LIST, value.length);
      for (let i = 0; i < value.length; i++) this.#visit(value[i], depth + 1);
      return;
    }
    if (ArrayBuffer.isView(value)) {
      throw new DTypeError(
        'compile: a typed array as an argument would be frozen at the trace; pass device.from(array), or leave frozen off',
      );
    }
    const entries = entriesOf(value);
    if (!entries) {
      this.parts.push(OTHER, value);
      return;
    }
    this.parts.push(OBJECT, Object.getPrototypeOf(value), entries.length);
    for (const [key, item] of entries) {
      this.parts.push(key);
      this.#visit(item, depth + 1);
    }
  }

  #visitBuffer(buffer: Handle): void {
    const view = this.runtime.use('compile', buffer);
    const place = this.#buffers.of(buffer);
    if (place < this.views.length) this.parts.push(REPEATED, place);
    else {
      this.views.push(view);
      this.parts.push(view.form.aligned, this.#blocks.of(view.block.memory), view.detachment === null);
    }
  }
}
