/** A product in tiles, of factors that may be gathered from anywhere in pieces of 16 bytes, with its epilogue. */
import {
  addingParts,
  ceilDiv,
  EpiloguePrinter,
  upTo,
  type GpuPass,
  type GpuPlan,
  type ProductBase,
  type ResultRun,
} from '@custos/core/backend';
import { PIECE, TensorBuilder, type TensorCoreContext } from './builder.js';
import type { Half } from './instructions.js';
import { PANEL, rowsOf, tileBytes, tiles, type Banding } from './tiles.js';

export interface ProductTiling extends Banding {
  readonly columns: number;
  readonly stages: number;
  readonly resident: number;
  /** The groups that share the inner axis of a tile. */
  readonly parts: number;
}

export interface ProductSizes {
  readonly batch: number;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  /** Whether neighbouring rows of A share small pieces, which are then worth keeping in the nearest cache. */
  readonly overlaps?: boolean;
}

export interface Factor {
  /** Whether its pieces run along the outer axis. */
  readonly turned: boolean;
  /** Prints where the piece lies that begins at these `u32` places, which may be past the end. Unless live, it is zeros. */
  locate(outer: string, inner: string): { readonly pointer: string; readonly live: string };
}

export interface Product extends ProductSizes {
  readonly kernel: ProductBase;
  readonly name: string;
  readonly resultShape: readonly number[];
  /** The result's axis along which the columns run. */
  readonly axis: number;
  /** What a run of columns must divide, to stay on that axis. */
  readonly run: number;
  /** For the `u32` that numbers a matrix of the batch. */
  print(
    builder: TensorBuilder,
    matrix: string,
  ): { a: Factor; b: Factor; place(row: string, column: string): Omit<ResultRun, 'axis'> };
}

const MULTIPLY = `
  const auto tileA = [&](int stage) { return A{sharedStart() + stage * (A::BYTES + B::BYTES)}; };
  const auto tileB = [&](int stage) { return B{tileA(stage).end()}; };
  const auto fetch = [&](int stage, int step) {
    if (step < endStep) {
      tileA(stage).eachPiece([&](unsigned to, int row, int column) {
        copyA(to, firstRow + (A::IS_TURNED ? column : row), 64 * step + (A::IS_TURNED ? row : column));
      });
      tileB(stage).eachPiece([&](unsigned to, int row, int column) {
        copyB(to, firstColumn + (B::IS_TURNED ? column : row), 64 * step + (B::IS_TURNED ? row : column));
      });
    }
    commitCopies();
  };
  float sums[BANDS][COLUMNS / 2];
  clear(sums);
  EACH(stage, STAGES - 1) fetch(stage, firstStep + stage);
  for (int step = firstStep, stage = 0, spare = STAGES - 1; step < endStep; step++) {
    awaitCopies<STAGES - 2>();
    multiply(sums, tileA(stage), tileB(stage), true);
    fetch(spare, step + STAGES - 1);
    spare = stage;
    stage = stage + 1 == STAGES ? 0 : stage + 1;
    awaitProducts<0>();
    settle(sums);
  }
  // By way of shared memory, a thread gets neighbours in a row, and one copy of the epilogue serves for many.
  __syncthreads();
  float* staged = (float*)shared;
  EACH(band, BANDS) EACH(i, COLUMNS / 4)
    *(float2*)(staged + rowOf(band, i & 1) * PITCH + columnOf(2 * i)) = make_float2(sums[band][2 * i], sums[band][2 * i + 1]);
  __syncthreads();`;

/** The runs of the result whose loads a thread has in flight together. */
const RUNS_AT_ONCE = 4;

/** Keeps the rows that a warp stages on different banks. */
const pitchOf = ({ columns }: ProductTiling): number => columns + 8;

export function productPass(product: Product, context: TensorCoreContext, tiling: ProductTiling): GpuPass {
  const { kernel, name, batch, m, n, k } = product;
  const { warps, bands, columns, resident, parts } = tiling;
  const { operands } = kernel;
  const [rows, half] = [rowsOf(tiling), operands[0].dtype as Half];
  const builder = new TensorBuilder(context, { name, groupSize: 32 * warps, operands, half, resident });
  const steps = ceilDiv(ceilDiv(k, PANEL), parts);
  const stages = Math.max(2, Math.min(tiling.stages, steps));
  builder.fix({ BANDS: bands, COLUMNS: columns, STAGES: stages, PITCH: pitchOf(tiling) });
  builder.include(tiles(context.architecture, half, [columns]));

  const grid = [batch, parts, ceilDiv(m, rows), ceilDiv(n, columns)];
  const [matrix, part, down, across] = builder.unraveller(grid)(builder.launch(grid.reduce((a, b) => a * b)));
  builder.name('i32', { m, n, steps, allSteps: ceilDiv(k, PANEL) });
  builder.line(`const int firstRow = ${down} * ${rows}, firstColumn = ${across} * COLUMNS;`);
  builder.line(`const int firstStep = ${part} * steps, endStep = min(allSteps, firstStep + steps);`);
  const { a, b, place } = product.print(builder, matrix!);
  let stageBytes = 0;
  for (const [letter, factor, outer] of [
    ['A', a, rows],
    ['B', b, columns],
  ] as const) {
    const shape: [number, number] = factor.turned ? [PANEL, outer] : [outer, PANEL];
    stageBytes += tileBytes(...shape);
    builder.line(`typedef Tile<${shape.join(', ')}, ${factor.turned}> ${letter};`);
    builder.lambda(`copy${letter}`, 'unsigned to, unsigned outer, unsigned inner', () => {
      const { pointer, live } = factor.locate('outer', 'inner');
      builder.line(`copy<16, ${factor === a && product.overlaps === true}>(to, ${pointer}, ${live});`);
    });
  }
  builder.line(MULTIPLY);

  const results = new Results(builder, product, parts, part!);
  const lanes = results.lanes(PIECE, product.run);
  const perRow = columns / lanes;
  const apart = builder.groupSize / perRow;
  const atOnce = Math.min(RUNS_AT_ONCE, rows / apart);
  const own = builder.index(`threadIdx.x % ${perRow} * ${lanes}`);
  const column = builder.index(`firstColumn + ${own}`);
  builder.line(`if (${column} >= n) return;`);
  const live = builder.index(`min(${rows}, m - firstRow)`);
  builder.line('#pragma unroll 1');
  builder.for({ from: `threadIdx.x / ${perRow}`, to: live, step: atOnce * apart }, (first) =>
    results.store(
      upTo(atOnce).map((i) => {
        // Past the end, a thread does its first row again, which needs no branch.
        const row = builder.index(`${first} + ${i * apart} < ${live} ? ${first} + ${i * apart} : ${first}`);
        const sums = builder.fresh();
        builder.line(`const auto ${sums} = *(Floats<${lanes}>*)(staged + ${row} * PITCH + ${own});`);
        return {
          ...place(builder.index(`firstRow + ${row}`), column),
          sums: upTo(lanes).map((lane) => `${sums}.at[${lane}]`),
        };
      }),
    ),
  );
  return builder.finish(Math.max(stages * stageBytes, 4 * rows * pitchOf(tiling)));
}

type Result = Pick<Product, 'kernel' | 'resultShape' | 'axis'>;

/** Takes a pass's sums: through the epilogue, or to the scratch memory if they are only one of several parts. */
export class Results {
  readonly #epilogue: EpiloguePrinter;

  constructor(
    private readonly builder: TensorBuilder,
    private readonly result: Result,
    private readonly parts: number,
    private readonly part: string,
  ) {
    this.#epilogue = new EpiloguePrinter(builder, result.kernel, result.resultShape);
    builder.include('template <int N> struct alignas(N < 4 ? 4 * N : 16) Floats { float at[N]; };');
  }

  /** The longest runs, up to `wanted`, that are vectors of the result and divide `length`. */
  lanes(wanted: number, length: number): number {
    return this.#epilogue.lanes(Math.min(wanted, length & -length), this.result.axis);
  }

  store(runs: readonly (ResultRun & { readonly sums: readonly string[] })[]): void {
    const { builder } = this;
    const { kernel, resultShape, axis } = this.result;
    if (this.parts === 1) return this.#epilogue.storeAll(runs.map((run) => ({ ...run, axis })));
    const start = `${this.part} * ${builder.size(resultShape.reduce((a, b) => a * b))}`;
    const strides = kernel.operands[2].strides.map((stride) => builder.size(stride));
    const scratch = builder.scratch('f32');
    for (const { coordinates, live = 'true', sums } of runs) {
      const index = builder.index(
        [start, ...coordinates.map((place, own) => `${place} * ${strides[own]}`)].join(' + '),
      );
      builder.if(live, () => builder.storeVector(scratch, index, sums));
    }
  }
}

/** The plan of a pass that hands its sums to `Results`. */
export function finished(pass: GpuPass, result: Result, parts: number, context: TensorCoreContext): GpuPlan {
  if (parts === 1) return { passes: [pass], scratchBytes: 0 };
  return addingParts(pass, result.kernel, { shape: result.resultShape, parts, indexType: 'u32' }, context);
}

/** Smaller tiles, and then parts of the inner axis, until the groups fill the card. */
export function productTiling(
  { batch, m, n, k, overlaps }: ProductSizes,
  { target }: TensorCoreContext,
): ProductTiling {
  const groups = (rows: number, columns: number): number => batch * ceilDiv(m, rows) * ceilDiv(n, columns);
  const units = target.computeUnits;
  const columns = n <= 16 ? 16 : n <= 32 ? 32 : n <= 64 ? 64 : 128;
  const base = { warps: 4, bands: 1, columns, stages: 3, resident: 3, parts: 1 };
  if (m > 64 && groups(128, columns) >= 2 * units) {
    // Short sums wait for the memory, which more groups hide.
    if (columns > 64) return k <= 2 * PANEL ? { ...base, stages: 2, resident: 4 } : { ...base, warps: 8, resident: 2 };
    // Fewer stages leave more of the memory to the cache.
    return overlaps ? { ...base, bands: 2, stages: 2, resident: 4 } : { ...base, bands: 2 };
  }
  if (groups(64, columns) >= units) return base;
  // Narrow tiles with many copies in flight end sooner than a second pass that adds parts.
  if (k <= 16 * PANEL) return { ...base, columns: Math.min(columns, 32), stages: 6 };
  const narrow = Math.min(columns, 64);
  const parts = Math.max(1, Math.floor(Math.min((2 * units) / groups(64, narrow), k / (6 * PANEL))));
  return { ...base, columns: narrow, stages: 4, parts };
}
