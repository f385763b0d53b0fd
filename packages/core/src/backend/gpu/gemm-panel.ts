/** One factor of a product on its way from memory, through shared memory, to the threads that multiply it. */
import type { PassBuilder } from './builder.js';
import { QUAD } from './gemm-tiles.js';
import type { SharedQuads } from './shared-quads.js';

/** Brings a factor to shared memory, as lines of quads that lie `pitch` apart. */
export interface PanelCarrier {
  /** Whether the lines run along the inner axis. */
  readonly alongDepth: boolean;
  readonly pitch: number;
  fetch(start: string): void;
  publish(store: (slot: string, values: readonly string[]) => void): void;
}

export interface PanelOptions {
  readonly carrier: PanelCarrier;
  /** The panel's lengths on the outer axis and the inner one. */
  readonly extent: number;
  readonly depth: number;
  /** The outer length of a thread's part. */
  readonly own: number;
  /** The thread's place along the outer axis, a `u32`. */
  readonly thread: string;
  readonly shared: SharedQuads;
  readonly firstQuad: number;
}

export class Panel {
  /** The first quad of shared memory past this panel. */
  readonly endQuad: number;
  private readonly pitch: number;
  private readonly carrier: PanelCarrier;

  constructor(
    private readonly builder: PassBuilder,
    private readonly options: PanelOptions,
  ) {
    const { carrier, extent, depth, firstQuad } = options;
    [this.carrier, this.pitch] = [carrier, carrier.pitch];
    this.endQuad = firstQuad + carrier.pitch * (carrier.alongDepth ? extent : depth);
  }

  /** Whether a thread's elements of the outer axis come in fours. */
  get ownsQuads(): boolean {
    return !this.carrier.alongDepth;
  }

  /** Where in the tile the thread's element `own` lies, as a `u32`. Threads interleave, to meet in no bank. */
  placeOf(own: string): string {
    const { extent, thread } = this.options;
    const threads = extent / this.options.own;
    if (!this.ownsQuads) return `(${own} * ${threads}u + ${thread})`;
    return `((${own} / ${QUAD}u * ${threads}u + ${thread}) * ${QUAD}u + ${own} % ${QUAD}u)`;
  }

  fetch(start: string): void {
    this.carrier.fetch(start);
  }

  /** Puts what `fetch` loaded into shared memory. */
  publish(): void {
    const { shared, firstQuad } = this.options;
    this.carrier.publish((slot, values) => shared.store(`${firstQuad}u + ${slot}`, values));
  }

  /**
   * Gives a function from a thread's own element and a depth within quad `quad` of the step to its value. Each quad is
   * read where it is first needed, which keeps few registers busy.
   */
  reader(quad: string): (own: number, depth: number) => string {
    const { extent, thread, shared, firstQuad } = this.options;
    const { alongDepth } = this.carrier;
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
