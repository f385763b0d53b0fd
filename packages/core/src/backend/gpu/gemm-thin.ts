/**
 * Products with few rows, whose time is that of reading B. Threads load vectors of B straight into registers, and use
 * each for several rows of A, which stays in the cache. Their sums meet only at the end.
 */
import type { PassBuilder, PlanContext } from './builder.js';
import { addQuantizedChunk } from './gemm-levels.js';
import { addProduct, factorOf, FactorReader, gemmPlan, SumsWriter, sumType, type AnyGemm } from './gemm-operands.js';
import type { ThinLayout } from './gemm-thin-layout.js';
import { placeTile, type TilePlace } from './gemm-tiles.js';
import { ceilDiv, upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPlan } from './plan.js';
import { halvedSums } from './reducer.js';

/** A thread's elements of a factor's outer axis. Those past the end repeat others, so that no load needs a branch. */
interface Owned {
  readonly reader: FactorReader;
  /** Where the runs of `lanes` begin. */
  readonly starts: readonly string[];
  readonly lanes: number;
}

class ThinProduct {
  private readonly type: FieldType;
  private readonly place: TilePlace;
  private readonly team: string;
  private readonly a: Owned;
  private readonly b: Owned;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AnyGemm,
    private readonly layout: ThinLayout,
  ) {
    const { rows, columns, depth, teams, inner, parts } = layout;
    this.type = sumType(kernel);
    // Groups that read the same columns run together, so that all but one find them in the cache.
    const partLength = ceilDiv(kernel.k, parts * depth) * depth;
    this.place = placeTile(builder, kernel, { tile: { rows, columns: teams * columns }, parts, partLength }, true);
    this.team = builder.constant('u32', `${builder.localId} / ${inner}u % ${teams}u`);
    this.a = this.owned(0, this.place.corner[0], rows);
    this.b = this.owned(1, `${this.place.corner[1]} + ${builder.toIndex(`(${this.team} * ${columns}u)`)}`, columns);
  }

  write(): void {
    const { builder, kernel, a, b } = this;
    const { rows, columns, depth, outer, teams, inner } = this.layout;
    const sums = upTo(rows).map(() => upTo(columns).map(() => builder.variable(this.type)));
    const member = `(${builder.localId} / ${teams * inner}u * ${inner}u + ${builder.localId} % ${inner}u)`;
    const { innerStart: start, innerEnd: to } = this.place;
    const from = builder.index(`${start} + ${builder.toIndex(`(${member} * ${depth}u)`)}`);
    builder.for({ from, to, step: outer * inner * depth, type: builder.indexType }, (at) => {
      if (kernel.kind === 'quantizedGemm') return addQuantizedChunk(builder, kernel.bits, { a, b, at, depth }, sums);
      const right = this.chunk(b, at);
      const left = this.chunk(a, at);
      sums.forEach((row, i) => {
        for (const step of upTo(depth))
          row.forEach((sum, j) => addProduct(builder, this.type, sum, left[i]![step]!, right[j]![step]!));
      });
    });
    this.addMembers(sums.flat());
  }

  private owned(operand: 0 | 1, first: string, count: number): Owned {
    const { builder } = this;
    const factor = factorOf(this.kernel, operand);
    const lanes = factor.alongDepth ? 1 : Math.min(count, factor.lanes);
    const last = builder.size(factor.outer - lanes);
    const starts = upTo(count / lanes).map((run) =>
      builder.index(builder.op('min', builder.indexType, builder.index(builder.advance(first, run * lanes)), last)),
    );
    return { reader: new FactorReader(builder, factor, this.place.matrix), starts, lanes };
  }

  /** For each owned element, its values along the chunk that begins at `at`. */
  private chunk({ reader, starts, lanes }: Owned, at: string): string[][] {
    const { depth } = this.layout;
    return starts.flatMap((start) => {
      if (reader.factor.alongDepth) return [reader.values(start, at, depth)];
      const lines = upTo(depth).map((step) => reader.values(this.builder.advance(at, step), start, lanes));
      return upTo(lanes).map((lane) => lines.map((line) => line[lane]!));
    });
  }

  /** What `halvedSums` leaves meets in shared memory, from which neighbouring threads store neighbouring results. */
  private addMembers(own: readonly string[]): void {
    const { builder, type } = this;
    const { rows, columns, teams, inner } = this.layout;
    const id = builder.localId;
    const bits = upTo(Math.log2(builder.groupSize))
      .map((bit) => 2 ** bit)
      .filter((bit) => bit < inner || bit >= inner * teams);
    const [swapped, apart] = [true, false].map((near) => bits.filter((bit) => bit < builder.subgroupSize === near));
    const add = (x: string, y: string): string => builder.constant(type, builder.op('add', type, x, y));
    const { sums, slot: kept, repeating } = halvedSums(builder, type, own, swapped!);
    const slot = [`${this.team} * ${own.length}u`, kept];
    const [results, copies] = [teams * own.length, 2 ** apart!.length];
    const shared = builder.shared(type, copies * results);
    apart!.forEach((bit, place) => slot.push(`(${id} / ${bit}u % 2u) * ${results << place}u`));
    const first = builder.constant('u32', slot.join(' + '));
    builder.if(`(${id} & ${repeating}u) == 0u`, () =>
      sums.forEach((sum, i) => builder.assign(`${shared}[${first} + ${i}u]`, sum)),
    );
    builder.barrier();

    const writer = new SumsWriter(builder, this.kernel, this.place.matrix, this.place.part);
    // Where a binding has no halves of words, a 16-bit store by itself is two atomic steps.
    const lanes = writer.lanes(builder.dialect.typedBindings ? Math.min(2, columns) : 1);
    const width = teams * columns;
    builder.for({ from: `${id} * ${lanes}u`, to: results, step: builder.groupSize * lanes }, (place) => {
      const [row, column] = [`${place} / ${width}u`, `${place} % ${width}u`].map((value) =>
        builder.constant('u32', value),
      );
      const at = builder.constant(
        'u32',
        `(${column} / ${columns}u * ${rows}u + ${row}) * ${columns}u + ${column} % ${columns}u`,
      );
      const totals = upTo(lanes).map(() => builder.variable(type));
      builder.for({ to: copies, unroll: copies <= 32 }, (copy) =>
        totals.forEach((total, lane) =>
          builder.assign(total, add(total, `${shared}[${copy} * ${results}u + ${at} + ${lane}u]`)),
        ),
      );
      const [i, j] = [row!, column!].map((own, axis) =>
        builder.index(`${this.place.corner[axis]} + ${builder.toIndex(own)}`),
      );
      writer.store(i!, j!, totals);
    });
  }
}

export function planThinGemm(kernel: AnyGemm, layout: ThinLayout, context: PlanContext): GpuPlan {
  const { outer, teams, inner, parts } = layout;
  return gemmPlan(kernel, context, { name: 'thin_gemm', groupSize: outer * teams * inner, parts }, (builder) =>
    new ThinProduct(builder, kernel, layout).write(),
  );
}
