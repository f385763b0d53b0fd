/**
 * Products of `f16` on subgroup matrices. Panels pass through shared memory as halves, with zeros outside the matrices,
 * so any size and layout will do. A subgroup's sums are opaque, so they too pass through it, on their way to the epilogue.
 */
import {
  Carrier,
  factorOf,
  FactorReader,
  gemmPlan,
  placeTile,
  SumsWriter,
  upTo,
  type AnyGemm,
  type OwnPlanner,
  type PassBuilder,
  type TilePlace,
  type Tiling,
} from '@custos/core/backend';
import {
  chooseMatrixTiling,
  HALVES_PER_SLOT,
  panelSlots,
  pitchOf,
  sharedSlots,
  SUMS_PER_SLOT,
  type MatrixTile,
} from './tiles.js';
import { matrixTypes, withMatrices, type MatrixUnit } from './units.js';

/** With fewer, the shared templates keep up with the memory. */
const MIN_ROWS = 9;

interface HalfPanel {
  fetch(start: string): void;
  publish(): void;
  /** Loads the subgroup's matrix `own` for one step along the panel, and names it. */
  matrix(own: number, step: number): string;
}

class MatrixProduct {
  private readonly tile: MatrixTile;
  private readonly shared: string;
  private readonly place: TilePlace;
  /** The subgroup's place in the group, down and across. */
  private readonly subgroup: readonly string[];

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AnyGemm,
    private readonly unit: MatrixUnit,
    tiling: Tiling<MatrixTile>,
  ) {
    this.tile = tiling.tile;
    this.shared = builder.shared('u32', sharedSlots(this.tile), true);
    this.place = placeTile(builder, kernel, tiling);
    const [down, across] = this.tile.subgroups;
    this.subgroup = [`subgroup / ${across}u % ${down}u`, `subgroup % ${across}u`].map((own) =>
      builder.constant('u32', own),
    );
  }

  write(): void {
    const { builder, tile } = this;
    const { innerStart, innerEnd } = this.place;
    const panels = [this.panel(0), this.panel(1)];
    const sums = upTo(tile.own[0]).map(() =>
      upTo(tile.own[1]).map(() => this.declare('var', `${matrixTypes(this.unit).result}()`)),
    );
    for (const panel of panels) panel.fetch(innerStart);
    builder.for({ from: innerStart, to: innerEnd, step: tile.depth }, (start) => {
      for (const panel of panels) panel.publish();
      builder.barrier();
      for (const panel of panels) panel.fetch(builder.advance(start, tile.depth));
      for (const step of upTo(tile.steps)) {
        const right = upTo(tile.own[1]).map((own) => panels[1]!.matrix(own, step));
        sums.forEach((row, own) => {
          const left = panels[0]!.matrix(own, step);
          row.forEach((sum, j) =>
            builder.assign(sum, `subgroupMatrixMultiplyAccumulate(${left}, ${right[j]}, ${sum})`),
          );
        });
      }
      builder.barrier();
    });
    this.store(sums);
  }

  private declare(keyword: 'let' | 'var', value: string): string {
    const name = this.builder.fresh();
    this.builder.line(`${keyword} ${name} = ${value};`);
    return name;
  }

  private panel(operand: 0 | 1): HalfPanel {
    const { builder, tile, unit, shared, place } = this;
    const factor = factorOf(this.kernel, operand);
    const reader = new FactorReader(builder, factor, place.matrix);
    const [extent, side] = operand === 0 ? [tile.rows, unit.M] : [tile.columns, unit.N];
    const pitch = pitchOf(factor.alongDepth ? tile.depth : extent, HALVES_PER_SLOT);
    const first = operand * panelSlots(tile.rows, tile.depth);
    const packed = reader.dtype === 'f16' && factor.lanes > 1;
    const carrier = new Carrier(builder, {
      reader,
      outerStart: place.corner[operand],
      innerEnd: place.innerEnd,
      extent,
      depth: tile.depth,
      perSlot: HALVES_PER_SLOT,
      pitch,
      packed,
    });
    const pair = (values: readonly string[], word: number): string =>
      upTo(2)
        .map((half) => `(${builder.op('toF16', 'f32', values[2 * word + half]!)} << ${16 * half}u)`)
        .join(' | ');
    const [outerSlots, innerSlots] = factor.alongDepth
      ? [side * pitch, unit.K / HALVES_PER_SLOT]
      : [side / HALVES_PER_SLOT, unit.K * pitch];
    const type = matrixTypes(unit)[operand === 0 ? 'left' : 'right'];
    const order = factor.alongDepth === (operand === 0) ? 'row_major' : 'col_major';
    return {
      fetch: (start) => carrier.fetch(start),
      publish: () =>
        carrier.publish((slot, values) => {
          const words = packed ? values : upTo(4).map((word) => pair(values, word));
          builder.assign(`${shared}[${first}u + ${slot}]`, `vec4u(${words.join(', ')})`);
        }),
      matrix: (own, step) => {
        const fixed = first + own * outerSlots + step * innerSlots;
        const slot = `${this.subgroup[operand]} * ${tile.own[operand] * outerSlots}u + ${fixed}u`;
        return this.declare('let', `subgroupMatrixLoad<${type}, ${order}>(&${shared}, ${slot}, ${pitch}u)`);
      },
    };
  }

  /** In each round, every subgroup puts down one row of its matrices, and the whole group stores those. */
  private store(sums: readonly (readonly string[])[]): void {
    const { builder, tile, shared, place } = this;
    const { M, N } = this.unit;
    const writer = new SumsWriter(builder, this.kernel, place.matrix, place.part);
    const lanes = writer.lanes(SUMS_PER_SLOT);
    const [pitch, perLine] = [pitchOf(tile.columns, SUMS_PER_SLOT), tile.columns / SUMS_PER_SLOT];
    const first = `${this.subgroup[0]} * ${M * pitch}u + ${this.subgroup[1]} * ${(tile.own[1] * N) / SUMS_PER_SLOT}u`;
    builder.for({ to: sums.length }, (round) => {
      sums.forEach((row, own) =>
        builder.if(`${round} == ${own}u`, () =>
          row.forEach((sum, j) =>
            builder.line(
              `subgroupMatrixStore<row_major>(&${shared}, ${first} + ${(j * N) / SUMS_PER_SLOT}u, ${sum}, ${pitch}u);`,
            ),
          ),
        ),
      );
      builder.barrier();
      builder.for({ from: builder.localId, to: tile.subgroups[0] * M * perLine, step: tile.threads }, (slot) => {
        const [line, within] = [`(${slot} / ${perLine}u)`, `(${slot} % ${perLine}u)`];
        const values = this.declare('let', `bitcast<vec4f>(${shared}[${line} * ${pitch}u + ${within}])`);
        const row = builder.index(
          `${place.corner[0]} + (${line} / ${M}u * ${sums.length}u + ${round}) * ${M}u + ${line} % ${M}u`,
        );
        for (let lane = 0; lane < SUMS_PER_SLOT; lane += lanes) {
          const column = builder.index(`${place.corner[1]} + ${within} * ${SUMS_PER_SLOT}u + ${lane}u`);
          writer.store(
            row,
            column,
            upTo(lanes).map((i) => `${values}[${lane + i}]`),
          );
        }
      });
      builder.barrier();
    });
  }
}

export function matrixPlanner(unit: MatrixUnit): OwnPlanner {
  return (kernel, context) => {
    if (kernel.kind !== 'gemm' && kernel.kind !== 'fusedGemm' && kernel.kind !== 'quantizedGemm') return undefined;
    const { m, n, k, operands } = kernel;
    if (operands[0].dtype !== 'f16' || m < MIN_ROWS || n < unit.N || k < unit.K) return undefined;
    const tiling = chooseMatrixTiling(kernel, unit, context.target);
    if (!tiling) return undefined;
    const plan = gemmPlan(
      kernel,
      { ...context, dialect: withMatrices(context.dialect) },
      { name: 'matrix_gemm', groupSize: tiling.tile.threads, parts: tiling.parts },
      (builder) => new MatrixProduct(builder, kernel, unit, tiling).write(),
    );
    return { ...plan, runner: 'subgroup matrices' };
  };
}
