/**
 * Matrix products. A group computes a tile of C, stepping along the inner axis with a panel of each factor in shared
 * memory while the next is being loaded, and each thread keeps a block of sums in registers. A product with few tiles
 * takes small ones, whose groups share out each step among slices of their threads; one that also has a long inner axis
 * shares that out among groups, and a second pass adds their results. Where C is a vector or tiny, a tile would be
 * mostly empty, and the product is a reduce kernel.
 */
import { BYTES, VALUE_TYPE } from '../../ir/dtype.js';
import { gemmAsReduction } from '../../ir/kinds/gemm.js';
import { gemmLayout, type GemmKernel } from '../../ir/kernel.js';
import { indexTypeOf, PassBuilder, type PlanContext } from './builder.js';
import { hasWholeQuads, Panel } from './gemm-panel.js';
import { chooseGemmTiling, QUAD, sharedQuads, threadsOf, type GemmTiling } from './gemm-tiles.js';
import { ceilDiv, groupSizeOf, product, upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPass, GpuPlan } from './plan.js';
import { planReduce } from './reduce.js';
import { sharedQuadArray, type SharedQuads } from './shared-quads.js';

const MAX_UNTILED_AREA = 32;

class TiledProduct {
  private readonly type: FieldType;
  private readonly shared: SharedQuads;
  /** The group's matrix and part of the inner axis, and the corner of its tile. */
  private readonly matrix: string;
  private readonly part: string;
  private readonly corner: readonly [string, string];
  private readonly innerStart: string;
  private readonly innerEnd: string;
  /** The thread's slice, and its place in that. */
  private readonly slice: string;
  private readonly member: string;
  private readonly a: Panel;
  private readonly b: Panel;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: GemmKernel,
    private readonly tiling: GemmTiling,
  ) {
    const { tile, parts, partLength } = tiling;
    this.type = VALUE_TYPE[kernel.operands[0].dtype] as FieldType;
    this.shared = sharedQuadArray(builder, this.type, sharedQuads(tile));
    const grid = [parts, kernel.batch, ceilDiv(kernel.m, tile.rows), ceilDiv(kernel.n, tile.columns)] as const;
    const [part, matrix, row, column] = builder.unraveller(grid)(builder.launch(product(grid)));
    [this.part, this.matrix] = [part!, matrix!];
    this.corner = [
      builder.index(`${row} * ${builder.toIndex(tile.rows)}`),
      builder.index(`${column} * ${builder.toIndex(tile.columns)}`),
    ];
    const length = builder.size(partLength);
    this.innerStart = builder.index(`${part} * ${length}`);
    const partEnd = builder.index(`${this.innerStart} + ${length}`);
    this.innerEnd = builder.index(builder.op('min', builder.indexType, partEnd, builder.size(kernel.k)));

    const u32 = (value: string): string => builder.constant('u32', value);
    const members = builder.groupSize / tile.slices;
    const across = tile.columns / tile.ownColumns;
    this.slice = tile.slices > 1 ? u32(`${builder.localId} / ${members}u`) : '0u';
    this.member = tile.slices > 1 ? u32(`${builder.localId} % ${members}u`) : builder.localId;
    // Each four neighbours form a square, so they read two quads of each panel, which hardware serves at once.
    this.a = this.panel(0, u32(`${this.member} / ${2 * across}u * 2u + ${this.member} % 2u`), 0);
    this.b = this.panel(1, u32(`${this.member} / 2u % ${across}u`), this.a.endQuad);
  }

  write(): GpuPass {
    const { builder } = this;
    const { tile } = this.tiling;
    const sums = upTo(tile.ownRows).map(() => upTo(tile.ownColumns).map(() => builder.variable(this.type)));
    const panels = [this.a, this.b];
    for (const panel of panels) panel.fetch(this.innerStart);
    builder.for({ from: this.innerStart, to: this.innerEnd, step: tile.depth, type: builder.indexType }, (start) => {
      for (const panel of panels) panel.publish();
      builder.barrier();
      for (const panel of panels) panel.fetch(builder.advance(start, tile.depth));
      builder.for({ to: tile.depth / QUAD / tile.slices, unroll: true }, (round) =>
        this.multiply(sums, builder.constant('u32', `${round} * ${tile.slices}u + ${this.slice}`)),
      );
      builder.barrier();
    });
    const storeRow = this.rowStorer();
    if (tile.slices > 1) this.addSlices(sums, storeRow);
    else sums.forEach((row, own) => storeRow(`${own}u`, row));
    return builder.finish();
  }

  private panel(operand: 0 | 1, thread: string, firstQuad: number): Panel {
    const { builder, kernel } = this;
    const { tile } = this.tiling;
    const { transposed, leading, batchStride } = gemmLayout(kernel.operands[operand]);
    const alongDepth = transposed === (operand === 1);
    const outer = operand === 0 ? kernel.m : kernel.n;
    const steps = [alongDepth ? kernel.k : outer, leading, kernel.batch > 1 ? batchStride : 0];
    return new Panel(builder, {
      tile,
      view: builder.operand(operand),
      alongDepth,
      leading,
      wholeQuads: hasWholeQuads(kernel.operands[operand], steps),
      matrix: builder.index(`${this.matrix} * ${builder.size(batchStride)}`),
      outerStart: this.corner[operand],
      outerEnd: builder.size(outer),
      innerEnd: this.innerEnd,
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
      sums.forEach((row, i) =>
        row.forEach((sum, j) => builder.assign(sum, builder.op('fma', this.type, a(i, depth), b(j, depth), sum))),
      );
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

  /** Gives a function that stores one of the thread's rows: in C, or else in its part's copy of C in scratch memory. */
  private rowStorer(): (own: string, values: readonly string[]) => void {
    const { builder, kernel } = this;
    const inParts = this.tiling.parts > 1;
    const view = inParts ? builder.scratch(this.type) : builder.operand(2);
    const aligned = inParts ? kernel.n % QUAD === 0 : hasWholeQuads(kernel.operands[2], [kernel.n]);
    const lanes = aligned && this.b.ownsQuads ? QUAD : 1;
    const [batch, m, n] = [kernel.batch, kernel.m, kernel.n].map((size) => builder.size(size));
    const firstRow = builder.index(`(${this.part} * ${batch} + ${this.matrix}) * ${m}`);
    const columns = upTo(this.tiling.tile.ownColumns / lanes).map((i) =>
      builder.index(`${this.corner[1]} + ${builder.toIndex(this.b.placeOf(`${i * lanes}u`))}`),
    );
    return (own, values) => {
      const row = builder.index(`${this.corner[0]} + ${builder.toIndex(this.a.placeOf(own))}`);
      const start = builder.index(`(${firstRow} + ${row}) * ${n}`);
      columns.forEach((column, i) =>
        builder.if(`(${row} < ${m}) && (${column} < ${n})`, () =>
          builder.storeVector(view, `${start} + ${column}`, values.slice(i * lanes, (i + 1) * lanes)),
        ),
      );
    };
  }
}

function addParts(builder: PassBuilder, type: FieldType, size: number, parts: number): GpuPass {
  const group = builder.launch(ceilDiv(size, builder.groupSize));
  const element = builder.index(
    `${group} * ${builder.toIndex(builder.groupSize)} + ${builder.toIndex(builder.localId)}`,
  );
  const step = builder.size(size);
  builder.if(`${element} < ${step}`, () => {
    const [scratch, total] = [builder.scratch(type), builder.variable(type)];
    builder.for({ from: element, to: builder.size(parts * size), step, type: builder.indexType }, (index) =>
      builder.assign(total, builder.op('add', type, total, builder.load(scratch, index))),
    );
    builder.store(builder.operand(2), element, total);
  });
  return builder.finish();
}

export function planGemm(kernel: GemmKernel, context: PlanContext): GpuPlan {
  const { m, n } = kernel;
  if (m === 1 || n === 1 || m * n <= MAX_UNTILED_AREA) return planReduce(gemmAsReduction(kernel), context);
  const { operands } = kernel;
  const tiling = chooseGemmTiling(kernel, context.target);
  const { parts } = tiling;
  const size = kernel.batch * m * n;
  const indexType = indexTypeOf(kernel, context.dialect, [parts * size, kernel.k]);
  const builder = (name: string, groupSize: number): PassBuilder =>
    new PassBuilder(context, { name, groupSize, operands, indexType });
  const multiply = new TiledProduct(builder('gemm', threadsOf(tiling.tile)), kernel, tiling).write();
  if (parts === 1) return { passes: [multiply], scratchBytes: 0 };
  const type = VALUE_TYPE[operands[0].dtype] as FieldType;
  const add = addParts(builder('gemm_parts', groupSizeOf(context.target)), type, size, parts);
  return { passes: [multiply, add], scratchBytes: parts * size * BYTES[type] };
}
