/** One factor of a product on its way from memory, through shared memory, to the threads that multiply it. */
import { BYTES, VALUE_TYPE } from '../../ir/dtype.js';
import type { KernelOperand } from '../../ir/kernel.js';
import { VECTOR_BYTES, type PassBuilder, type BoundArray } from './builder.js';
import { panelQuads, pitchOf, QUAD, type Tile } from './gemm-tiles.js';
import { ceilDiv, upTo } from './geometry.js';
import type { SharedQuads } from './shared-quads.js';

/** Whether every quad along an operand's unit stride is whole, and aligned for one access. */
export function hasWholeQuads({ dtype, align }: KernelOperand, sizes: readonly number[]): boolean {
  return align >= Math.min(QUAD, VECTOR_BYTES / BYTES[dtype]) && sizes.every((size) => size % QUAD === 0);
}

/** A factor has an outer axis, which is A's rows or B's columns, and the inner one. Strings are of the index type. */
export interface PanelOptions {
  readonly tile: Tile;
  readonly view: BoundArray;
  /** Whether the unit stride is on the inner axis. Shared memory keeps the layout, so nothing is transposed. */
  readonly alongDepth: boolean;
  readonly leading: number;
  readonly wholeQuads: boolean;
  /** Where the matrix begins in the view. */
  readonly matrix: string;
  /** Where the tile begins on the outer axis, and where the matrix ends on each axis. */
  readonly outerStart: string;
  readonly outerEnd: string;
  readonly innerEnd: string;
  /** The outer length of the tile, and of a thread's part. */
  readonly extent: number;
  readonly own: number;
  /** The thread's place along the outer axis, a `u32`. */
  readonly thread: string;
  readonly shared: SharedQuads;
  readonly firstQuad: number;
}

/** A quad that this thread carries into shared memory in each step. */
interface CarriedQuad {
  /** A condition, where the panel has fewer quads than the group has threads for. */
  readonly exists: string | undefined;
  readonly outer: string;
  readonly depth: string;
  readonly slot: string;
  readonly values: readonly string[];
}

export class Panel {
  /** The first quad of shared memory past this panel. */
  readonly endQuad: number;
  private readonly pitch: number;
  private readonly leading: string;
  private readonly loads: readonly CarriedQuad[];

  constructor(
    private readonly builder: PassBuilder,
    private readonly options: PanelOptions,
  ) {
    const { tile, extent, alongDepth, firstQuad } = options;
    this.endQuad = firstQuad + panelQuads(tile, extent, alongDepth);
    this.pitch = pitchOf(tile, extent, alongDepth);
    this.leading = builder.size(options.leading);
    const quads = (extent * tile.depth) / QUAD;
    const perLine = (alongDepth ? tile.depth : extent) / QUAD;
    this.loads = upTo(ceilDiv(quads, builder.groupSize)).map((round) => {
      const quad = builder.constant('u32', `${builder.localId} + ${round * builder.groupSize}u`);
      const [line, within] = [`(${quad} / ${perLine}u)`, `(${quad} % ${perLine}u)`];
      const [outer, depth] = alongDepth ? [line, `(${within} * ${QUAD}u)`] : [`(${within} * ${QUAD}u)`, line];
      return {
        exists: (round + 1) * builder.groupSize > quads ? `${quad} < ${quads}u` : undefined,
        outer: builder.index(`${options.outerStart} + ${builder.toIndex(outer)}`),
        depth: builder.index(builder.toIndex(depth)),
        slot: builder.constant('u32', `${firstQuad}u + ${line} * ${this.pitch}u + ${within}`),
        values: upTo(QUAD).map(() => builder.variable(VALUE_TYPE[options.view.dtype])),
      };
    });
  }

  /** Whether a thread's elements of the outer axis come in fours. */
  get ownsQuads(): boolean {
    return !this.options.alongDepth;
  }

  /** Where in the tile the thread's element `own` lies, as a `u32`. Threads interleave, to meet in no bank. */
  placeOf(own: string): string {
    const { extent, thread } = this.options;
    const threads = extent / this.options.own;
    if (!this.ownsQuads) return `(${own} * ${threads}u + ${thread})`;
    return `((${own} / ${QUAD}u * ${threads}u + ${thread}) * ${QUAD}u + ${own} % ${QUAD}u)`;
  }

  /** Starts loading the step that begins at `start` on the inner axis. What lies outside the matrix is 0. */
  fetch(start: string): void {
    const { builder } = this;
    const { view, alongDepth, wholeQuads, matrix, outerEnd, innerEnd } = this.options;
    const lanes = wholeQuads ? QUAD : 1;
    for (const { exists, outer, depth, values } of this.loads) {
      const inner = builder.index(`${start} + ${depth}`);
      const [line, lineEnd, along, alongEnd] = alongDepth
        ? [outer, outerEnd, inner, innerEnd]
        : [inner, innerEnd, outer, outerEnd];
      for (const value of values) builder.assign(value, builder.literal(VALUE_TYPE[view.dtype], 0));
      for (let lane = 0; lane < QUAD; lane += lanes) {
        const at = builder.advance(along, lane);
        const inside = [`${line} < ${lineEnd}`, `${at} < ${alongEnd}`, ...(exists ? [exists] : [])];
        builder.if(`(${inside.join(') && (')})`, () => {
          const loaded = builder.loadVector(view, `${matrix} + ${line} * ${this.leading} + ${at}`, lanes);
          loaded.forEach((value, i) => builder.assign(values[lane + i]!, value));
        });
      }
    }
  }

  /** Puts what `fetch` loaded into shared memory. */
  publish(): void {
    for (const { exists, slot, values } of this.loads) {
      const store = (): void => this.options.shared.store(slot, values);
      if (exists) this.builder.if(exists, store);
      else store();
    }
  }

  /**
   * Gives a function from a thread's own element and a depth within quad `quad` of the step to its value. Each quad is
   * read where it is first needed, which keeps few registers busy.
   */
  reader(quad: string): (own: number, depth: number) => string {
    const { alongDepth, extent, thread, shared, firstQuad } = this.options;
    const threads = extent / this.options.own;
    const base = this.builder.constant(
      'u32',
      alongDepth ? `${thread} * ${this.pitch}u + ${quad}` : `${quad} * ${QUAD * this.pitch}u + ${thread}`,
    );
    const read = new Map<number, readonly string[]>();
    return (own, depth) => {
      const offset = alongDepth ? own * threads * this.pitch : depth * this.pitch + Math.floor(own / QUAD) * threads;
      if (!read.has(offset)) read.set(offset, shared.load(`${base} + ${firstQuad + offset}u`));
      return read.get(offset)![alongDepth ? depth : own % QUAD]!;
    };
  }
}
