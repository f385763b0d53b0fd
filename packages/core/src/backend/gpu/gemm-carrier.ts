/** Carries a factor of a product from memory to shared memory, a panel at a time, in the layout that it has. */
import type { PassBuilder } from './builder.js';
import { sumType, type FactorReader } from './gemm-operands.js';
import { ceilDiv, upTo } from './geometry.js';

export interface CarrierOptions {
  readonly reader: FactorReader;
  /** Where the tile begins on the outer axis, and where its part of the inner one ends, of the index type. */
  readonly outerStart: string;
  readonly innerEnd: string;
  /** The panel's lengths on those axes. */
  readonly extent: number;
  readonly depth: number;
  /** The neighbours that fill one slot of shared memory, and the slots from one line to the next. */
  readonly perSlot: number;
  readonly pitch: number;
  /** Carries pairs of 16-bit elements as words, and not as values. The factor must have two lanes or more. */
  readonly packed?: boolean;
}

/** A slot that this thread fills in each step. */
interface Carried {
  /** A condition, where the panel has fewer slots than the group has threads for. */
  readonly exists: string | undefined;
  readonly outer: string;
  readonly depth: string;
  readonly slot: string;
  readonly values: readonly string[];
}

export class Carrier {
  private readonly outerEnd: string;
  private readonly zero: string;
  private readonly carried: readonly Carried[];

  constructor(
    private readonly builder: PassBuilder,
    private readonly options: CarrierOptions,
  ) {
    const { extent, perSlot, pitch, packed } = options;
    const { factor } = options.reader;
    const type = packed ? 'u32' : sumType(factor.kernel);
    this.outerEnd = builder.size(factor.outer);
    this.zero = builder.literal(type, 0);
    const slots = (extent * options.depth) / perSlot;
    const perLine = (factor.alongDepth ? options.depth : extent) / perSlot;
    this.carried = upTo(ceilDiv(slots, builder.groupSize)).map((round) => {
      const place = builder.constant('u32', `${builder.localId} + ${round * builder.groupSize}u`);
      const [line, within] = [`(${place} / ${perLine}u)`, `(${place} % ${perLine}u)`];
      const along = `(${within} * ${perSlot}u)`;
      const [outer, depth] = factor.alongDepth ? [line, along] : [along, line];
      return {
        exists: (round + 1) * builder.groupSize > slots ? `${place} < ${slots}u` : undefined,
        outer: builder.index(`${options.outerStart} + ${builder.toIndex(outer)}`),
        depth: builder.index(builder.toIndex(depth)),
        slot: builder.constant('u32', `${line} * ${pitch}u + ${within}`),
        values: upTo(packed ? perSlot / 2 : perSlot).map(() => builder.variable(type)),
      };
    });
  }

  /** Starts loading the panel that begins at `start` on the inner axis. What lies outside the matrix is 0. */
  fetch(start: string): void {
    const { builder, outerEnd } = this;
    const { reader, innerEnd, perSlot, packed } = this.options;
    const lanes = Math.min(perSlot, reader.factor.lanes);
    for (const { exists, outer, depth, values } of this.carried) {
      const inner = builder.index(`${start} + ${depth}`);
      const [line, lineEnd, along, alongEnd] = reader.factor.alongDepth
        ? [outer, outerEnd, inner, innerEnd]
        : [inner, innerEnd, outer, outerEnd];
      for (const value of values) builder.assign(value, this.zero);
      for (let lane = 0; lane < perSlot; lane += lanes) {
        const at = builder.advance(along, lane);
        const inside = [`${line} < ${lineEnd}`, `${at} < ${alongEnd}`, ...(exists ? [exists] : [])];
        builder.if(`(${inside.join(') && (')})`, () => {
          const loaded = packed ? reader.words(line, at, lanes) : reader.values(line, at, lanes);
          loaded.forEach((value, i) => builder.assign(values[(packed ? lane / 2 : lane) + i]!, value));
        });
      }
    }
  }

  /** Hands what `fetch` loaded to `store`, with its slot in the panel, a `u32`. */
  publish(store: (slot: string, values: readonly string[]) => void): void {
    for (const { exists, slot, values } of this.carried) {
      if (exists) this.builder.if(exists, () => store(slot, values));
      else store(slot, values);
    }
  }
}
