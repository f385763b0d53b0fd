/**
 * A tile of scores, and the two products that attention and its gradients are made of. Both stream their factors through
 * shared memory a part at a time, so the size of a head costs only registers.
 */
import { addProduct, addressing, lanesOf, Team, widthOf, type AnyAttention } from './attention-pass.js';
import type { PassBuilder } from './builder.js';
import { QUAD } from './gemm-tiles.js';
import { ceilDiv, floorPowerOfTwo, groupSizeOf, upTo } from './geometry.js';
import type { GpuTarget } from './plan.js';
import { sharedQuadArray, type SharedQuads } from './shared-quads.js';

export interface ScoreTiling {
  /** The threads along the rows, and along the columns. Those of one row also share out its results. */
  readonly down: number;
  readonly across: number;
  /** The scores that a thread holds. Its columns come in quads. */
  readonly ownRows: number;
  readonly ownColumns: number;
  /** The quads of a head that are in shared memory at a time. */
  readonly depth: number;
}

/** By preference, as measured on an NVIDIA H100. */
const SCORE_TILINGS: readonly ScoreTiling[] = [
  { down: 16, across: 8, ownRows: 4, ownColumns: 8, depth: 16 },
  { down: 16, across: 16, ownRows: 4, ownColumns: 4, depth: 16 },
  { down: 16, across: 8, ownRows: 4, ownColumns: 4, depth: 8 },
  { down: 8, across: 16, ownRows: 2, ownColumns: 4, depth: 8 },
];

/** The most scores and sums that a thread holds. */
const MOST_HELD = 128;

/** The quads of a head that each thread of a row sums. */
const ownQuadsOf = (tiling: ScoreTiling, width: number): number => ceilDiv(width, QUAD * tiling.across);

/** The quads of shared memory for the rows' factor and for the columns'. Lines get an odd length, to start in different banks. */
function areasOf(tiling: ScoreTiling, { size, valueSize }: AnyAttention): [rows: number, columns: number] {
  const { down, across, ownRows, ownColumns, depth } = tiling;
  const columns = across * ownColumns;
  return [
    down * ownRows * (Math.max(depth, columns / QUAD) | 1),
    Math.max(columns * (depth | 1), QUAD * across * ownQuadsOf(tiling, Math.max(size, valueSize))),
  ];
}

/** For a pass that holds `tiles` tiles of scores at once, and sums heads of these widths. */
export function chooseScoreTiling(
  kernel: AnyAttention,
  target: GpuTarget,
  tiles: number,
  widths: readonly number[],
): ScoreTiling {
  const fits = (tiling: ScoreTiling): boolean => {
    const { down, across, ownRows, ownColumns } = tiling;
    const [rows, columns] = areasOf(tiling, kernel);
    const sums = widths.reduce((total, width) => total + QUAD * ownQuadsOf(tiling, width), 0);
    const exchanged = target.subgroupSize < 2 * across ? ownRows * down * across : 0;
    return (
      down * across <= target.maxGroupSize &&
      4 * (QUAD * (rows + columns) + exchanged) <= target.sharedBytes &&
      ownRows * (tiles * ownColumns + sums) <= MOST_HELD
    );
  };
  const threads = groupSizeOf(target, 32);
  const across = Math.min(threads, 8);
  return SCORE_TILINGS.find(fits) ?? { down: threads / across, across, ownRows: 2, ownColumns: QUAD, depth: 4 };
}

/** The rows of one head of an operand, from `first` on. Those from `end` on count as zeros. All are `u32`. */
export interface Rows {
  readonly operand: number;
  readonly sequence: string;
  readonly head: string;
  readonly first: string;
  readonly end: string;
}

/** For each of a thread's rows, its values. */
export type Held = readonly (readonly string[])[];

export class ScoreTile {
  readonly rows: number;
  readonly columns: number;
  /** The threads of a row. */
  readonly team: Team;
  /** The thread's place along each axis. */
  readonly down: string;
  readonly across: string;
  private readonly left: SharedQuads;
  private readonly right: SharedQuads;
  private readonly rightQuads: number;
  private readonly addresses = new Map<number, ReturnType<typeof addressing>>();

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AnyAttention,
    private readonly tiling: ScoreTiling,
  ) {
    const { down, across, ownRows, ownColumns } = tiling;
    [this.rows, this.columns] = [down * ownRows, across * ownColumns];
    // Each four neighbours form a square, as in gemm.
    const pair = Math.min(down, 2);
    this.down = this.u32(`${builder.localId} / ${pair * across}u * ${pair}u + ${builder.localId} % ${pair}u`);
    this.across = this.u32(`${builder.localId} / ${pair}u % ${across}u`);
    this.team = new Team(builder, across, pair, ownRows);
    const [left, right] = areasOf(tiling, kernel);
    [this.left, this.right] = [sharedQuadArray(builder, 'f32', left), sharedQuadArray(builder, 'f32', right)];
    this.rightQuads = right;
  }

  /** The thread's rows, in a tile that begins at `first`. */
  ownRows(first: string): string[] {
    return upTo(this.tiling.ownRows).map((own) => this.u32(`${first} + ${this.down} + ${own * this.tiling.down}u`));
  }

  ownColumns(first: string): string[] {
    return upTo(this.tiling.ownColumns).map((own) => this.u32(`${first} + ${this.placeOf(own)}`));
  }

  /** How many elements of a row of this operand a thread sums. */
  ownWidth(operand: number): number {
    return QUAD * ownQuadsOf(this.tiling, widthOf(this.kernel, operand));
  }

  zeros(count: number): string[][] {
    return upTo(this.tiling.ownRows).map(() => upTo(count).map(() => this.builder.variable('f32')));
  }

  /** The dot product of each row of `a` with each row of `b`, which are the tile's columns. */
  dots(a: Rows, b: Rows): Held {
    const { builder, tiling, rows, columns } = this;
    const quads = ceilDiv(widthOf(this.kernel, a.operand), QUAD);
    const steps = ceilDiv(quads, tiling.depth);
    const depth = ceilDiv(quads, steps);
    const pitch = depth | 1;
    const products = this.zeros(tiling.ownColumns);
    builder.for({ to: steps * depth, step: depth }, (start) => {
      // The lines of `b` are dealt out, so that neighbouring threads read neighbouring lines.
      const dealt = (line: string): string => `(${line} % ${QUAD}u * ${columns / QUAD}u + ${line} / ${QUAD}u)`;
      this.publish([
        this.fetch(a, rows, start, depth, this.left, (line) => `${line} * ${pitch}u`),
        this.fetch(b, columns, start, depth, this.right, (line) => `${dealt(line)} * ${pitch}u`),
      ]);
      builder.for({ to: depth }, (quad) => {
        const lefts = products.map((_, own) =>
          this.left.load(`(${this.down} + ${own * tiling.down}u) * ${pitch}u + ${quad}`),
        );
        for (const own of upTo(tiling.ownColumns)) {
          const line = ((own % QUAD) * columns) / QUAD + Math.floor(own / QUAD) * tiling.across;
          const right = this.right.load(`(${this.across} + ${line}u) * ${pitch}u + ${quad}`);
          for (const lane of upTo(QUAD))
            products.forEach((row, i) => addProduct(builder, row[own]!, lefts[i]![lane]!, right[lane]!));
        }
      });
    });
    return products;
  }

  /** Adds to each row's `sums` the rows of `b`, each times its column's weight. */
  addWeighted(sums: Held, weights: Held, b: Rows): void {
    const { builder, tiling, columns } = this;
    const pitch = (columns / QUAD) | 1;
    const ownQuads = this.ownWidth(b.operand) / QUAD;
    const width = ownQuads * tiling.across;
    const lines = Math.min(columns, floorPowerOfTwo(this.rightQuads / width));
    const lineOf = (own: number): string => `(${this.down} + ${own * tiling.down}u) * ${pitch}u`;
    builder.barrier();
    weights.forEach((row, own) => {
      for (const quad of upTo(row.length / QUAD))
        this.left.store(
          `${lineOf(own)} + ${this.across} + ${quad * tiling.across}u`,
          row.slice(QUAD * quad, QUAD * (quad + 1)),
        );
    });
    builder.for({ to: columns, step: lines }, (start) => {
      const part = { ...b, first: this.u32(`${b.first} + ${start}`) };
      this.publish([this.fetch(part, lines, '0u', width, this.right, (line) => `${line} * ${width}u`)]);
      builder.for({ to: lines / QUAD }, (quad) => {
        const lefts = sums.map((_, own) => this.left.load(`${lineOf(own)} + ${start} / ${QUAD}u + ${quad}`));
        for (const line of upTo(QUAD)) {
          const right = upTo(ownQuads).flatMap((own) =>
            this.right.load(`${quad} * ${QUAD * width}u + ${this.across} + ${line * width + own * tiling.across}u`),
          );
          sums.forEach((row, i) => row.forEach((total, j) => addProduct(builder, total, lefts[i]![line]!, right[j]!)));
        }
      });
    });
  }

  store(target: Rows, values: Held): void {
    const { builder, kernel } = this;
    const { operand } = target;
    const lanes = lanesOf(kernel, [operand], QUAD);
    this.ownRows(target.first).forEach((row, own) => {
      const start = this.startOf(target, row);
      for (let lane = 0; lane < values[own]!.length; lane += lanes) {
        const column = this.u32(this.placeOf(lane));
        builder.if(`(${row} < ${target.end}) && (${column} < ${widthOf(kernel, operand)}u)`, () =>
          builder.storeVector(
            builder.operand(operand),
            `${start} + ${builder.toIndex(column)}`,
            values[own]!.slice(lane, lane + lanes),
          ),
        );
      }
    });
  }

  /** Where the thread's element `own` lies along a row of scores or of sums. */
  private placeOf(own: number): string {
    return `${this.across} * ${QUAD}u + ${Math.floor(own / QUAD) * QUAD * this.tiling.across + (own % QUAD)}u`;
  }

  private startOf({ operand, sequence, head }: Rows, row: string): string {
    if (!this.addresses.has(operand)) this.addresses.set(operand, addressing(this.builder, this.kernel, operand));
    return this.addresses.get(operand)!(sequence, head, row);
  }

  /** Loads `quads` quads, from quad `start` on, of each of `lines` rows. Gives what puts them in shared memory. */
  private fetch(
    source: Rows,
    lines: number,
    start: string,
    quads: number,
    area: SharedQuads,
    slotOf: (line: string) => string,
  ): () => void {
    const { builder, kernel } = this;
    const { groupSize, localId } = builder;
    const lanes = lanesOf(kernel, [source.operand], QUAD);
    const stores = upTo(ceilDiv(lines * quads, groupSize)).map((round) => {
      const place = `(${localId} + ${round * groupSize}u)`;
      const isEven = groupSize % quads === 0;
      const line = this.u32(
        isEven ? `${localId} / ${quads}u + ${(round * groupSize) / quads}u` : `${place} / ${quads}u`,
      );
      const quad = this.u32(`${isEven ? localId : place} % ${quads}u`);
      const exists = (round + 1) * groupSize > lines * quads ? [`${line} < ${lines}u`] : [];
      const row = this.u32(`${source.first} + ${line}`);
      const rowStart = this.startOf(source, row);
      const values = upTo(QUAD).map(() => builder.variable('f32'));
      for (let lane = 0; lane < QUAD; lane += lanes) {
        const column = this.u32(`(${start} + ${quad}) * ${QUAD}u + ${lane}u`);
        const inside = [...exists, `${row} < ${source.end}`, `${column} < ${widthOf(kernel, source.operand)}u`];
        builder.if(`(${inside.join(') && (')})`, () => {
          const loaded = builder.loadVector(
            builder.operand(source.operand),
            `${rowStart} + ${builder.toIndex(column)}`,
            lanes,
          );
          loaded.forEach((value, i) => builder.assign(values[lane + i]!, value));
        });
      }
      const store = (): void => area.store(`${slotOf(line)} + ${quad}`, values);
      return exists[0] ? (): void => builder.if(exists[0]!, store) : store;
    });
    return () => stores.forEach((store) => store());
  }

  private publish(fetched: readonly (() => void)[]): void {
    this.builder.barrier();
    for (const store of fetched) store();
    this.builder.barrier();
  }

  private u32(value: string): string {
    return this.builder.constant('u32', value);
  }
}
