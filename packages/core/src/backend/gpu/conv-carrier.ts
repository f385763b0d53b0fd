/** One factor of an implicit product on its way into shared memory. */
import { BYTES, VALUE_TYPE } from '../../ir/dtype.js';
import { kindOf, type ConvKernel } from '../../ir/kernel.js';
import { VECTOR_BYTES, type PassBuilder } from './builder.js';
import { once } from './code.js';
import { countersOf, lengthOf, type ImplicitProduct, type Loop, type Origin } from './conv-indexing.js';
import type { PanelCarrier } from './gemm-panel.js';
import { QUAD } from './gemm-tiles.js';
import { ceilDiv, upTo } from './geometry.js';

/** A loop as one factor sees it. `axis` is set where it may lead outside the factor. */
interface Walk {
  readonly length: number;
  readonly phased: number | undefined;
  readonly stride: number;
  readonly axis: number | undefined;
  readonly by: number;
}

/** What one side, the outer or the inner, adds to an element's index and to each coordinate that is checked. */
interface Share {
  readonly live: string;
  readonly index: string;
  readonly coordinates: readonly (string | undefined)[];
}

export interface ConvCarrierOptions {
  readonly kernel: ConvKernel;
  readonly product: ImplicitProduct;
  readonly origin: Origin;
  readonly operand: 0 | 1;
  /** The panel's lengths on the outer axis and the inner one. */
  readonly extent: number;
  readonly depth: number;
  /** Where the tile begins on the outer axis, and where the group's part of the inner one ends. */
  readonly outerStart: string;
  readonly innerEnd: string;
}

/** The spatial axes of the first factor along which windows leave it. */
function overhung({ computes, axes }: ConvKernel): number[] {
  return axes.flatMap(({ input, output, size, stride, dilation, before }, axis) => {
    const inside =
      computes === 'input'
        ? size === 1 && stride === 1 && before + input <= output
        : before === 0 && (output - 1) * stride + (size - 1) * dilation < input;
    return inside ? [] : [2 + axis];
  });
}

/** As few as the factor's strides allow. */
function walksOf(loops: readonly Loop[], operand: number, strides: readonly number[], checked: number[]): Walk[] {
  const walks: Walk[] = [];
  for (const { length, phased, moves } of loops.filter((loop) => loop.length > 1)) {
    const { axis, by } = moves[operand]!;
    const walk = { length, phased, stride: by * strides[axis]!, axis: checked.includes(axis) ? axis : undefined, by };
    const outer = walks.at(-1);
    const isPlain = (own: Walk): boolean => own.axis === undefined && own.phased === undefined;
    if (outer && isPlain(outer) && isPlain(walk) && outer.stride === walk.stride * length)
      walks.splice(-1, 1, { ...walk, length: outer.length * length });
    else walks.push(walk);
  }
  return walks;
}

/** Whether the four places of each quad differ in the innermost counter alone. */
function keepsQuads(walks: readonly Walk[]): boolean {
  const last = walks.at(-1);
  return last !== undefined && last.length % QUAD === 0 && last.phased === undefined;
}

export class ConvCarrier implements PanelCarrier {
  readonly alongDepth: boolean;
  readonly pitch: number;
  private readonly isVector: boolean;
  /** For each axis that is checked, its length. */
  private readonly bounds: readonly (readonly [axis: number, length: string])[];
  private readonly innerShares: (first: string) => Share[];
  private readonly loads: readonly {
    readonly exists: string | undefined;
    readonly outer: readonly Share[];
    readonly depth: string;
    readonly slot: string;
    readonly values: readonly string[];
  }[];

  constructor(
    private readonly builder: PassBuilder,
    private readonly options: ConvCarrierOptions,
  ) {
    const { kernel, product, origin, operand, extent, depth, outerStart, innerEnd } = options;
    const { dtype, strides, align } = kernel.operands[operand];
    const shape = kindOf(kernel).operandShape(kernel, operand);
    const checked = operand === 0 ? overhung(kernel) : [];
    this.bounds = checked.map((axis) => [axis, builder.size(shape[axis]!)]);
    const [outer, inner] = [product.outer[operand], product.inner].map((loops) =>
      walksOf(loops, operand, strides, checked),
    ) as [Walk[], Walk[]];

    // Neighbouring threads follow memory. A thread's quad does too if it is a vector, and else it goes across.
    const starts = origin.starts[operand]!;
    const step = (walks: Walk[]): number => Math.abs(walks.at(-1)?.stride ?? 0) || Infinity;
    const nearest = inner.at(-1)?.axis === undefined ? step(inner) <= step(outer) : step(inner) < step(outer);
    const hasPixelsAlongMemory = kernel.computes !== 'weights' && operand === 0 && strides[1] !== 1;
    const threadsAlongDepth = nearest && !hasPixelsAlongMemory;
    const [along, across] = threadsAlongDepth ? [inner, outer] : [outer, inner];
    const steps = [...along.slice(0, -1), ...across].map(({ stride }) => stride);
    starts.forEach((_, axis) => {
      const { moves } = product.group;
      steps.push(strides[axis]! * (axis === moves[operand]!.axis ? moves[operand]!.by : 1));
    });
    this.isVector =
      keepsQuads(along) &&
      along.at(-1)!.stride === 1 &&
      along.at(-1)!.axis === undefined &&
      align >= Math.min(QUAD, VECTOR_BYTES / BYTES[dtype]) &&
      steps.every((stride) => stride % QUAD === 0);
    const alongDepth = (this.alongDepth = this.isVector === threadsAlongDepth);

    const base = starts.flatMap((start, axis) => `${start} * ${builder.size(strides[axis]!)}`);
    const outerEnd = builder.size(lengthOf(product.outer[operand]));
    const outerShares = once(this.sharer(outer, outerEnd, !alongDepth, base, starts));
    this.innerShares = this.sharer(inner, innerEnd, alongDepth, [], []);

    const [outerQuads, depthQuads] = alongDepth ? [extent, depth / QUAD] : [extent / QUAD, depth];
    // A quad to spare makes the lines begin in different banks.
    this.pitch = alongDepth ? depthQuads + 1 : outerQuads + Number(threadsAlongDepth && depth <= extent);
    const [side, quads] = [threadsAlongDepth ? depthQuads : outerQuads, outerQuads * depthQuads];
    const { localId, groupSize } = builder;
    this.loads = upTo(ceilDiv(quads, groupSize)).map((round) => {
      const minor = `(${localId} % ${side}u + ${(round * groupSize) % side}u)`;
      const major = `(${localId} / ${side}u + ${Math.floor((round * groupSize) / side)}u)`;
      const [outerAt, depthAt] = threadsAlongDepth ? [major, minor] : [minor, major];
      const [line, within] = alongDepth ? [outerAt, depthAt] : [depthAt, outerAt];
      return {
        exists: groupSize > quads ? `${localId} < ${quads}u` : undefined,
        outer: outerShares(`${outerStart} + ${builder.toIndex(alongDepth ? outerAt : `(${outerAt} * ${QUAD}u)`)}`),
        depth: builder.toIndex(alongDepth ? `(${depthAt} * ${QUAD}u)` : depthAt),
        slot: `${line} * ${this.pitch}u + ${within}`,
        values: upTo(QUAD).map(() => builder.variable(VALUE_TYPE[dtype])),
      };
    });
  }

  /** Starts loading the step that begins at `start` on the inner axis. What lies outside the factor is 0. */
  fetch(start: string): void {
    const { builder } = this;
    const view = builder.operand(this.options.operand);
    const innerShares = once(this.innerShares);
    const lanes = this.isVector ? QUAD : 1;
    for (const { exists, outer, depth, values } of this.loads) {
      const inner = innerShares(`${start} + ${depth}`);
      for (const value of values) builder.assign(value, builder.literal(VALUE_TYPE[view.dtype], 0));
      for (let lane = 0; lane < QUAD; lane += lanes) {
        const [first, second] = [outer[lane] ?? outer[0]!, inner[lane] ?? inner[0]!];
        const inside = this.bounds.map(
          ([axis, length]) => `${this.sum([first.coordinates[axis], second.coordinates[axis]])} < ${length}`,
        );
        const conditions = [first.live, second.live, ...inside, ...(exists ? [exists] : [])];
        builder.if(`(${conditions.join(') && (')})`, () => {
          const loaded = builder.loadVector(view, `${first.index} + ${second.index}`, lanes);
          loaded.forEach((value, i) => builder.assign(values[lane + i]!, value));
        });
      }
    }
  }

  publish(store: (slot: string, values: readonly string[]) => void): void {
    for (const { exists, slot, values } of this.loads) {
      if (exists) this.builder.if(exists, () => store(slot, values));
      else store(slot, values);
    }
  }

  private sum(terms: readonly (string | undefined)[]): string {
    return `(${terms.filter((term) => term !== undefined).join(' + ') || this.builder.toIndex(0)})`;
  }

  /** Gives a function from a place along the walks to its share, or with `inQuads` to those of the quad that begins there. */
  private sharer(
    walks: readonly Walk[],
    end: string,
    inQuads: boolean,
    base: readonly string[],
    starts: readonly (string | undefined)[],
  ): (first: string) => Share[] {
    const { builder } = this;
    const counters = countersOf(builder, walks, this.options.origin);
    const factor = (value: number): string => (value === 1 ? builder.toIndex(1) : builder.size(value));
    const strides = walks.map(({ stride }) => factor(stride));
    const moves = walks.map(({ axis, by }) => (axis === undefined ? undefined : factor(by)));
    const shareOf = (at: readonly string[], live: string): Share => {
      const coordinates: (string | undefined)[] = [];
      for (const [axis] of this.bounds) {
        const own = walks.findIndex((walk) => walk.axis === axis);
        coordinates[axis] = builder.index(this.sum([starts[axis], own < 0 ? undefined : `${at[own]} * ${moves[own]}`]));
      }
      const index = builder.index(this.sum([...base, ...strides.map((stride, i) => `${at[i]} * ${stride}`)]));
      return { live, index, coordinates };
    };
    const locate = (place: string): [string[], string] => {
      const named = builder.index(place);
      return [counters(named), builder.constant('bool', `${named} < ${end}`)];
    };
    const lanes = upTo(inQuads && !this.isVector ? QUAD : 1);
    return (first) => {
      if (!keepsQuads(walks)) return lanes.map((lane) => shareOf(...locate(`${first} + ${builder.toIndex(lane)}`)));
      const [at, live] = locate(first);
      return lanes.map((lane) => shareOf(at.with(-1, `(${at.at(-1)} + ${builder.toIndex(lane)})`), live));
    };
  }
}
