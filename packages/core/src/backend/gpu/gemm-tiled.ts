/**
 * Matrix products in tiles. A group computes a tile of C, stepping along the inner axis with a panel of each factor in
 * shared memory while the next is being loaded, and each thread keeps a block of sums in registers. A product with few
 * tiles takes small ones, whose groups share out each step among slices of their threads; one that also has a long inner
 * axis shares that out among groups, and a second pass adds their results.
 */
import type { PassBuilder, PlanContext } from './builder.js';
import { Carrier } from './gemm-carrier.js';
import { addProduct, factorOf, FactorReader, gemmPlan, SumsWriter, sumType, type AnyGemm } from './gemm-operands.js';
import { Panel, type PanelCarrier } from './gemm-panel.js';
import {
  chooseGemmTiling,
  pitchOf,
  placeTile,
  QUAD,
  sharedQuads,
  threadsOf,
  type Tile,
  type Tiling,
} from './gemm-tiles.js';
import { upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPlan } from './plan.js';
import { sharedQuadArray, type SharedQuads } from './shared-quads.js';

/** One group's tile: where its factors come from, and where its sums go. */
export interface TileWork {
  readonly type: FieldType;
  readonly tile: Tile;
  /** Its part of the inner axis, of the index type. */
  readonly innerStart: string;
  readonly innerEnd: string;
  /** For the factor of the rows, or of the columns. */
  carrierOf(side: 0 | 1, extent: number): PanelCarrier;
  /** Gives a function that stores a thread's sums in one row. Rows and `columns` count within the tile, as `u32`. */
  rowStorer(columns: readonly string[], inQuads: boolean): (row: string, sums: readonly string[]) => void;
}

export class TiledProduct {
  private readonly type: FieldType;
  private readonly shared: SharedQuads;
  /** The thread's slice, and its place in that. */
  private readonly slice: string;
  private readonly member: string;
  private readonly a: Panel;
  private readonly b: Panel;

  constructor(
    private readonly builder: PassBuilder,
    private readonly work: TileWork,
  ) {
    const { tile } = work;
    this.type = work.type;
    this.shared = sharedQuadArray(builder, this.type, sharedQuads(tile));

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
    const { tile } = this.work;
    const sums = upTo(tile.ownRows).map(() => upTo(tile.ownColumns).map(() => builder.variable(this.type)));
    const panels = [this.a, this.b];
    for (const panel of panels) panel.fetch(this.work.innerStart);
    builder.for(
      { from: this.work.innerStart, to: this.work.innerEnd, step: tile.depth, type: builder.indexType },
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
    const columns = upTo(tile.ownColumns).map((own) => this.b.placeOf(`${own}u`));
    const store = this.work.rowStorer(columns, this.b.ownsQuads);
    const storeRow = (own: string, row: readonly string[]): void => store(this.a.placeOf(own), row);
    if (tile.slices > 1) this.addSlices(sums, storeRow);
    else sums.forEach((row, own) => storeRow(`${own}u`, row));
  }

  private panel(side: 0 | 1, thread: string, firstQuad: number): Panel {
    const { builder, work, shared } = this;
    const { rows, columns, ownRows, ownColumns, depth } = work.tile;
    const [extent, own] = side === 0 ? [rows, ownRows] : [columns, ownColumns];
    return new Panel(builder, { carrier: work.carrierOf(side, extent), extent, depth, own, thread, shared, firstQuad });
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
    const { slices, ownRows, ownColumns } = this.work.tile;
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
}

function gemmWork(builder: PassBuilder, kernel: AnyGemm, tiling: Tiling): TileWork {
  const { tile } = tiling;
  const { matrix, corner, part, innerStart, innerEnd } = placeTile(builder, kernel, tiling);
  return {
    type: sumType(kernel),
    tile,
    innerStart,
    innerEnd,
    carrierOf(side, extent) {
      const reader = new FactorReader(builder, factorOf(kernel, side), matrix);
      const { alongDepth } = reader.factor;
      const pitch = pitchOf(tile, extent, alongDepth);
      const options = { reader, outerStart: corner[side], innerEnd, extent, depth: tile.depth, perSlot: QUAD, pitch };
      return Object.assign(new Carrier(builder, options), { alongDepth, pitch });
    },
    rowStorer(columns, inQuads) {
      const writer = new SumsWriter(builder, kernel, matrix, part);
      const lanes = writer.lanes(inQuads ? QUAD : 1);
      const firsts = upTo(columns.length / lanes).map((i) =>
        builder.index(`${corner[1]} + ${builder.toIndex(columns[i * lanes]!)}`),
      );
      return (within, sums) => {
        const row = builder.index(`${corner[0]} + ${builder.toIndex(within)}`);
        firsts.forEach((column, i) => writer.store(row, column, sums.slice(i * lanes, (i + 1) * lanes)));
      };
    },
  };
}

export function planTiledGemm(kernel: AnyGemm, context: PlanContext): GpuPlan {
  const tiling = chooseGemmTiling(kernel, context.target);
  const options = { name: 'gemm', groupSize: threadsOf(tiling.tile), parts: tiling.parts };
  return gemmPlan(kernel, context, options, (builder) =>
    new TiledProduct(builder, gemmWork(builder, kernel, tiling)).write(),
  );
}
