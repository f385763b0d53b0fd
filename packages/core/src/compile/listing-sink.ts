import type { Backend } from '../backend/contract.js';
import { BYTES } from '../ir/dtype.js';
import type { Block } from '../memory/block.js';
import { DynamicOffset } from '../steps/dynamic-offset.js';
import { Sink } from '../steps/sink.js';
import { restride, type View } from '../steps/view.js';
import type { TracedLoop, Section } from './sections.js';

/** The name of the step that fills a temporary from the block that keeps uploaded data. */
export const HOST_DATA = 'host data';

const FIRST: Section = { start: 0, loops: [] };

function rowOf(x: View, depth: number): View {
  const [stride, ...strides] = x.form.strides;
  const dynamic = stride ? (x.dynamic ?? DynamicOffset.ZERO).moving(depth, stride * BYTES[x.dtype]) : x.dynamic;
  return restride(x, x.shape.slice(1), strides, x.offset, x.dtype, dynamic);
}

/** Lists steps for the compiler, and runs none. A loop's body is listed once. */
export abstract class ListingSink extends Sink {
  override readonly fuses = true;
  sections: Section[] = [FIRST];
  barriers: Block[] = [];

  constructor(backend: Backend) {
    // The fuser chains reductions itself, and can then take their neighbours along.
    super(backend, 0);
  }

  /** Those around the next step. */
  protected get loops(): readonly TracedLoop[] {
    return this.sections.at(-1)!.loops;
  }

  /** How many steps there are so far. */
  protected abstract get listed(): number;

  override repeat(count: number, body: (row: (stacked: View) => View) => void): void {
    if (count === 1) return super.repeat(count, body);
    const { loops } = this;
    const mark = this.pending.length;
    // A body that throws has had a part of one pass, as in eager code.
    const loop = { count: 1 };
    this.#beginSection([...loops, loop]);
    try {
      body((x) => rowOf(x, loops.length));
      loop.count = count;
    } finally {
      this.#beginSection(loops);
      this.settle(mark);
    }
  }

  override barrier(x: View): void {
    this.barriers.push(x.block);
  }

  override beginRecomputing(): void {
    this.#beginSection(this.loops);
  }

  clear(): void {
    if (this.sections.length > 1) this.sections = [FIRST];
    if (this.barriers.length > 0) this.barriers = [];
  }

  #beginSection(loops: readonly TracedLoop[]): void {
    this.sections.push({ start: this.listed, loops });
  }
}
