/**
 * Products of one row with matrices that lie by rows, as in decoding. A group's threads keep the row in registers, and
 * stream some rows of the matrices past it. They ask for the first of those before they look at the row, and where the
 * dialect can, before the kernel in front has ended.
 */
import type { Bundle } from '../../ir/bundle.js';
import { BYTES } from '../../ir/dtype.js';
import type { Kernel } from '../../ir/kernel.js';
import { PassBuilder, VECTOR_BYTES, type BoundArray, type PlanContext } from './builder.js';
import { fromBits, unpackWords } from './convert.js';
import { levelsProduct, roundedChunk } from './gemm-levels.js';
import { addProduct, rangeOf, RANGES } from './gemm-operands.js';
import { upTo } from './geometry.js';
import { NodePrinter } from './node-printer.js';
import type { GpuPlan } from './plan.js';
import { halvedSums, StateCombiner } from './reducer.js';
import type { StrandLayout, VectorLayout } from './vector-layout.js';
import { type VectorProduct, type VectorProducts, type WeightFormat } from './vector-products.js';
import { computeRow, loadRow, type Chunk } from './vector-row.js';

/** The most partial sums that are added as one tree. */
const WIDEST_TREE = 16;

interface Stream {
  readonly weights: BoundArray;
  readonly ranges: BoundArray | undefined;
  readonly leading: string;
  /** Variables for each row of a step and each chunk: a vector's words, and then any range. */
  readonly held: readonly (readonly (readonly string[])[])[];
}

/** What one group does for a strand. */
class StrandPass {
  private readonly format: WeightFormat;
  private readonly n: string;
  private readonly chunks: readonly Chunk[];
  private readonly first: string;
  private readonly count: string;
  private readonly streams: readonly Stream[];

  constructor(
    private readonly builder: PassBuilder,
    private readonly products: VectorProducts,
    private readonly strand: readonly VectorProduct[],
    private readonly layout: StrandLayout & { readonly vectors: number },
    group: string,
  ) {
    const { n, k, format } = strand[0]!;
    const { vectors, rows, steps } = layout;
    this.format = format;
    this.n = builder.size(n);
    this.chunks = upTo(vectors).map((turn) => {
      const index = builder.advance(builder.localId, turn * builder.groupSize);
      const isCertain = (turn + 1) * builder.groupSize * format.depth <= k;
      return isCertain ? { index } : builder.clamp(index, builder.size(k / format.depth));
    });
    const share = builder.size(rows * steps);
    this.first = builder.index(`${group} * ${share}`);
    this.count = this.least(share, `(${this.n} - ${this.first})`);
    const variables = (): string[] => upTo(format.quantized ? 5 : 4).map(() => builder.variable('u32'));
    this.streams = strand.flatMap(({ part, matrices }) =>
      builder.within(part, () =>
        matrices.map(({ operand, leading }) => ({
          weights: builder.operand(operand),
          ranges: format.quantized && builder.operand(RANGES),
          leading: builder.size(leading),
          held: upTo(rows).map(() => this.chunks.map(variables)),
        })),
      ),
    );
  }

  write(storesRow: string): void {
    const { builder, streams, chunks, strand } = this;
    const { rows, mostRows } = this.layout;
    const { prologue } = this.products;
    const load = this.loader();
    const views = streams.flatMap(({ weights, ranges }) => (ranges ? [weights, ranges] : [weights]));
    builder.early(views, () => load('0u'));
    const finish = this.finisher();
    const row = prologue
      ? computeRow(builder, prologue, { chunks, depth: this.format.depth, stores: storesRow })
      : loadRow(builder, strand[0]!, chunks);
    const multiply = this.multiplier(row);

    const [lanes, pitch] = [builder.subgroupSize, streams.length * mostRows + 1];
    const copies = builder.groupSize / lanes;
    const shared = builder.shared('f32', copies * pitch);
    const bits = upTo(Math.log2(lanes)).map((bit) => 2 ** bit);
    builder.for({ to: this.count, step: rows }, (done) => {
      const own = streams.map(({ held }) => held.map(multiply));
      builder.if(`${done} + ${rows}u < ${this.count}`, () => load(`${done} + ${rows}u`));
      own.forEach((all, stream) => {
        const { sums, slot, repeating } = halvedSums(builder, 'f32', all, bits);
        const at = builder.index(
          `${builder.localId} / ${lanes}u * ${pitch}u + ${stream * mostRows}u + ${done} + ${slot}`,
        );
        builder.if(`(${builder.localId} & ${repeating}u) == 0u`, () =>
          sums.forEach((sum, i) => builder.assign(`${shared}[${at} + ${i}u]`, sum)),
        );
      });
    });
    builder.barrier();
    const adder = new StateCombiner(builder, 'sum', ['f32']);
    finish((total, stream, place) =>
      builder.for({ to: copies, step: WIDEST_TREE }, (copy) => {
        const terms = upTo(Math.min(copies, WIDEST_TREE)).map((i) =>
          adder.named([`${shared}[(${copy} + ${i}u) * ${pitch}u + ${stream * mostRows}u + ${place}]`]),
        );
        builder.assign(total, adder.combine([[total], adder.combine(terms)])[0]!);
      }),
    );
  }

  private least(a: string, b: string): string {
    return this.builder.index(this.builder.op('min', 'u32', a, this.builder.index(b)));
  }

  /** Gives a function that loads a step's weights, from one of the group's rows on. Rows past the end repeat the last. */
  private loader(): (done: string) => void {
    const { builder, format } = this;
    const { quantized, dtype, depth } = format;
    const perVector = VECTOR_BYTES / BYTES[dtype];
    const groups = quantized && builder.size(this.strand[0]!.k / quantized.groupSize);
    const groupOf = quantized && builder.divider(quantized.groupSize / depth);
    const inGroups = this.chunks.map(({ index }) => groupOf?.(index)[0]);
    return (done) =>
      upTo(this.layout.rows).forEach((own) => {
        const row = this.least(builder.index(`${this.n} - 1u`), `${this.first} + ${done} + ${own}u`);
        for (const { weights, ranges, leading, held } of this.streams) {
          const start = builder.index(`${row} * ${leading} + ${builder.localId} * ${perVector}u`);
          this.chunks.forEach(({ index, live }, turn) => {
            const at = live
              ? `${row} * ${leading} + ${index} * ${perVector}u`
              : builder.advance(start, turn * builder.groupSize * perVector);
            const words = builder.loadWords(weights, at, perVector);
            if (ranges) words.push(builder.load(ranges, `${row} * ${groups} + ${inGroups[turn]}`));
            words.forEach((word, i) => builder.assign(held[own]![turn]![i]!, word));
          });
        }
      });
  }

  /** Gives a function from the thread's vectors of one row of a matrix to its share of their sum. */
  private multiplier(row: readonly string[]): (vectors: readonly (readonly string[])[]) => string {
    const { builder, chunks } = this;
    const { dtype, depth, quantized } = this.format;
    const terms = chunks.map((_, turn): ((words: readonly string[]) => string) => {
      const own = row.slice(turn * depth, (turn + 1) * depth);
      const rounded = quantized && roundedChunk(builder, quantized.bits, own);
      if (rounded)
        return (words) =>
          levelsProduct(builder, quantized.bits, words.slice(0, 4), rangeOf(builder, words[4]!))(rounded);
      return (words) => {
        const sum = builder.variable('f32');
        unpackWords(builder, dtype, words).forEach((bits, i) =>
          addProduct(builder, 'f32', sum, own[i]!, builder.constant('f32', fromBits(builder, dtype, bits))),
        );
        return sum;
      };
    });
    const adder = new StateCombiner(builder, 'sum', ['f32']);
    return (vectors) =>
      adder.combine(
        chunks.map(({ live }, turn) => {
          const term = adder.named([terms[turn]!(vectors[turn]!)]);
          return live ? adder.onlyIf(live, term) : term;
        }),
      )[0]!;
  }

  /** Starts the loads that the results need. Gives a function that stores those, with the sums that `add` collects. */
  private finisher(): (add: (total: string, stream: number, place: string) => void) => void {
    const { builder, strand } = this;
    const { links } = this.products;
    // Where a binding has no halves of words, a 16-bit store by itself is two atomic steps.
    const inPairs = this.layout.rows > 1 && strand.every(({ finish }) => finish.shape.at(-1)! % 2 === 0);
    const lanes = builder.dialect.typedBindings && inPairs ? 2 : 1;
    const { index: place, live } = builder.clamp(`${builder.localId} * ${lanes}u`, this.count);
    const variables = (type: Parameters<PassBuilder['variable']>[0]): string[] =>
      upTo(lanes).map(() => builder.variable(type));
    const totals: string[][] = [];
    const results = new Map<number, string[]>();
    const runs = strand.map(({ part, finish, matrices }) =>
      builder.within(part, () => {
        const known = new Map<number, string[]>();
        finish.nodes.forEach((node, id) => {
          const source = node.op === 'load' ? links.get(part.firstOperand + node.operand) : undefined;
          if (source !== undefined) known.set(id, results.get(source)!);
        });
        for (const { sums } of matrices) {
          totals.push(variables('f32'));
          for (const id of sums) known.set(id, totals.at(-1)!);
        }
        for (const { operand, node } of finish.stores)
          results.set(part.firstOperand + operand, variables(finish.nodes[node]!.type));
        const printer = new NodePrinter(builder, finish);
        const coordinates = builder.unraveller(finish.shape)(builder.index(`${this.first} + ${place}`));
        const run = printer.at({ coordinates, lanes, known });
        run.preload(finish.stores.map(({ node }) => node));
        return { part, finish, printer, run };
      }),
    );
    return (add) =>
      builder.if(live, () => {
        totals.forEach((own, stream) => own.forEach((total, lane) => add(total, stream, `${place} + ${lane}u`)));
        for (const { part, finish, printer, run } of runs)
          builder.within(part, () => {
            for (const store of finish.stores)
              run
                .stored(store)
                .forEach((value, lane) =>
                  builder.assign(results.get(part.firstOperand + store.operand)![lane]!, value),
                );
            run.store(finish.stores);
            printer.finish();
          });
      });
  }
}

export function planVectorProducts(
  { operands }: Kernel | Bundle,
  products: VectorProducts,
  { groupSize, vectors, strands }: VectorLayout,
  context: PlanContext,
): GpuPlan {
  const builder = new PassBuilder(context, { name: 'vector_gemm', groupSize, operands });
  builder.sideBySide(
    strands.map((layout, place) => () => {
      const group = builder.launch(layout.groups);
      const storesRow = place === 0 ? `(${group} == 0u)` : builder.literal('bool', 0);
      new StrandPass(builder, products, products.strands[place]!, { ...layout, vectors }, group).write(storesRow);
      // PoCL can skip the stores between the last barrier and a return.
      if (strands.length > 1) builder.barrier();
    }),
  );
  return { passes: [builder.finish()], scratchBytes: 0 };
}
