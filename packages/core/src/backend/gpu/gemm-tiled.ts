/**
 * Matrix products in tiles. A group computes a tile of C, stepping along the inner axis with a panel of each factor in
 * shared memory while the next is being loaded, and each thread keeps a block of sums in registers. A product with few
 * tiles takes small ones, whose groups share out each step among slices of their threads; one that also has a long inner
 * axis shares that out among groups, and a second pass adds their results.
 */
import type { PassBuilder, PlanContext } from './builder.js';
import { addProduct, factorOf, FactorReader, gemmPlan, SumsWriter, sumType, type AnyGemm } from './gemm-operands.js';
import { Panel } from './gemm-panel.js';
import {
  chooseGemmTiling,
  QUAD,
  sharedQuads,
  threadsOf,
  placeTile,
  type TilePlace,
  type Tiling,
} from './gemm-tiles.js';
import { upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPlan } from './plan.js';
import { sharedQuadArray, type SharedQuads } from './shared-quads.js';

class TiledProduct {
  private readonly type: FieldType;
  private readonly shared: SharedQuads;
  private readonly place: TilePlace;
  /** The thread's slice, and its place in that. */
  private readonly slice: string;
  private readonly member: string;
  private readonly a: Panel;
  private readonly b: Panel;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AnyGemm,
    private readonly tiling: Tiling,
  ) {
    const { tile } = tiling;
    this.type = sumType(kernel);
    this.shared = sharedQuadArray(builder, this.type, sharedQuads(tile));
    this.place = placeTile(builder, kernel, tiling);

    const u32 = (value: string): string => builder.constant('u32', value);
    const members = builder.groupSize / tile.slices;
    const across = tile.columns / tile.ownColumns;
    this.slice = tile.slices > 1 ? u32(`${builder.localId} / ${members}u`) : '0u';
    this.member = tile.slices > 1 ? u32(`${builder.localId} % ${members}u`) : builder.localId;
    // Each four neighbours form a square, so they read two quads of each panel, which hardware serves at once.
    this.a = this.panel(0, u32(`${this.member} / ${2 * across}u * 2u + ${this.member} % 2u`), 0);
    this.b = this.panel(1, u32(`${this.member} / 2u % ${across}u`), this.a.endQuad);
  }

  write(): void {
    const { builder } = this;
    const { tile } = this.tiling;
    const sums = upTo(tile.ownRows).map(() => upTo(tile.ownColumns).map(() => builder.variable(this.type)));
    const panels = [this.a, this.b];
    for (const panel of panels) panel.fetch(this.place.innerStart);
    builder.for(
      { from: this.place.innerStart, to: this.place.innerEnd, step: tile.depth, type: builder.indexType },
      (start) => {
        for (const panel of panels) panel.publish();
        builder.barrier();
        for (const panel of panels) panel.fetch(builder.advance(start, tile.depth));
        builder.for({ to: tile.depth / QUAD / tile.slices, unroll: true }, (round) =>
          this.multiply(sums, builder.constant('u32', `${round} * ${tile.slices}u + ${this.slice}`)),
        );
        builder.barrier();
      },
    );
    const storeRow = this.rowStorer();
    if (tile.slices > 1) this.addSlices(sums, storeRow);
    else sums.forEach((row, own) => storeRow(`${own}u`, row));
  }

  private panel(operand: 0 | 1, thread: string, firstQuad: number): Panel {
    const { builder, kernel } = this;
    const { tile } = this.tiling;
    return new Panel(builder, {
      tile,
      reader: new FactorReader(builder, factorOf(kernel, operand), this.place.matrix),
      outerStart: this.place.corner[operand],
      innerEnd: this.place.innerEnd,
      extent: operand === 0 ? tile.rows : tile.columns,
      own: operand === 0 ? tile.ownRows : tile.ownColumns,
      thread,
      shared: this.shared,
      firstQuad,
    });
  }

  /** Adds the products of one quad of the depth. */
  private multiply(sums: readonly (readonly string[])[], quad: string): void {
    const { builder } = this;
    const [a, b] = [this.a.reader(quad), this.b.reader(quad)];
    for (const depth of upTo(QUAD)) {
      sums.forEach((row, i) => row.forEach((sum, j) => addProduct(builder, this.type, sum, a(i, depth), b(j, depth))));
    }
  }

  /** Every slice has the whole tile's sums over its own share. Each then adds up and stores some of the rows. */
  private addSlices(
    sums: readonly (readonly string[])[],
    storeRow: (own: string, row: readonly string[]) => void,
  ): void {
    const { builder, shared, type } = this;
    const { slices, ownRows, ownColumns } = this.tiling.tile;
    const members = builder.groupSize / slices;
    const quads = upTo(ownColumns / QUAD);
    const slot = (own: string, quad: number, thread: string): string =>
      `(${own} * ${quads.length}u + ${quad}u) * ${builder.groupSize}u + ${thread}`;
    sums.forEach((row, own) => {
      for (const quad of quads)
        shared.store(slot(`${own}u`, quad, builder.localId), row.slice(QUAD * quad, QUAD * (quad + 1)));
    });
    builder.barrier();
    builder.for({ from: this.slice, to: ownRows, step: slices }, (own) => {
      const totals = upTo(ownColumns).map(() => builder.variable(type));
      builder.for({ to: slices, unroll: true }, (slice) => {
        const values = quads.flatMap((quad) => shared.load(slot(own, quad, `${slice} * ${members}u + ${this.member}`)));
        totals.forEach((total, j) => builder.assign(total, builder.op('add', type, total, values[j]!)));
      });
      storeRow(own, totals);
    });
  }

  /** Gives a function that stores one of the thread's rows. */
  private rowStorer(): (own: string, values: readonly string[]) => void {
    const { builder } = this;
    const writer = new SumsWriter(builder, this.kernel, this.place.matrix, this.place.part);
    const lanes = writer.lanes(this.b.ownsQuads ? QUAD : 1);
    const columns = upTo(this.tiling.tile.ownColumns / lanes).map((i) =>
      builder.index(`${this.place.corner[1]} + ${builder.toIndex(this.b.placeOf(`${i * lanes}u`))}`),
    );
    return (own, values) => {
      const row = builder.index(`${this.place.corner[0]} + ${builder.toIndex(this.a.placeOf(own))}`);
      columns.forEach((column, i) => writer.store(row, column, values.slice(i * lanes, (i + 1) * lanes)));
    };
  }
}

export function planTiledGemm(kernel: AnyGemm, context: PlanContext): GpuPlan {
  const tiling = chooseGemmTiling(kernel, context.target);
  const options = { name: 'gemm', groupSize: threadsOf(tiling.tile), parts: tiling.parts };
  return gemmPlan(kernel, context, options, (builder) => new TiledProduct(builder, kernel, tiling).write());
}
