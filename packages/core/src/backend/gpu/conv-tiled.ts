/** A convolution as an implicit product: a tiled gemm whose panels are gathered from the windows as they are needed. */
import { BYTES, VALUE_TYPE } from '../../ir/dtype.js';
import type { ConvKernel } from '../../ir/kernel.js';
import { convShape } from '../../ir/kinds/conv.js';
import { indexTypeOf, PassBuilder, type PlanContext } from './builder.js';
import { ConvCarrier } from './conv-carrier.js';
import { countersOf, implicitProductOf, lengthOf, originOf, type Loop, type Origin } from './conv-indexing.js';
import { ConvResult } from './conv-result.js';
import { TiledProduct } from './gemm-tiled.js';
import { cheapestTiling, fittingTiles, QUAD, threadsOf, type Tile } from './gemm-tiles.js';
import { ceilDiv, product, upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import type { GpuPlan } from './plan.js';

/** The rows are the image's side. Its panel costs more to gather than the other, so the speeds are below gemm's. */
const CONV_TILES: readonly Tile[] = [
  { rows: 128, columns: 128, depth: 16, ownRows: 8, ownColumns: 8, slices: 1, speed: 0.9 },
  { rows: 128, columns: 64, depth: 16, ownRows: 8, ownColumns: 4, slices: 1, speed: 0.77 },
  { rows: 64, columns: 64, depth: 16, ownRows: 4, ownColumns: 4, slices: 1, speed: 0.63 },
  { rows: 128, columns: 32, depth: 16, ownRows: 4, ownColumns: 4, slices: 1, speed: 0.54 },
  { rows: 128, columns: 16, depth: 16, ownRows: 4, ownColumns: 4, slices: 1, speed: 0.36 },
  { rows: 32, columns: 32, depth: 32, ownRows: 4, ownColumns: 4, slices: 4, speed: 0.45 },
];

function turned(tile: Tile): Tile {
  return { ...tile, rows: tile.columns, columns: tile.rows, ownRows: tile.ownColumns, ownColumns: tile.ownRows };
}

/** Gives a function from a row or a column to the result's coordinates that it settles, and whether it exists. */
function resultLocator(
  builder: PassBuilder,
  kernel: ConvKernel,
  loops: readonly Loop[],
  origin: Origin,
): (place: string) => { coordinates: readonly (string | undefined)[]; live: string } {
  const shape = convShape(kernel, kernel.computes);
  const [counters, end] = [countersOf(builder, loops, origin), builder.size(lengthOf(loops))];
  const moves = loops.map(({ moves }) => moves[2]!);
  // A phase may have one input less than the others.
  const phased = moves.map(({ axis, by }) =>
    by > 1 ? { by: builder.size(by), end: builder.size(shape[axis]!) } : null,
  );
  return (given) => {
    const place = builder.index(given);
    const coordinates: string[] = [];
    const conditions = [`${place} < ${end}`];
    counters(place).forEach((counter, i) => {
      const [{ axis }, phase] = [moves[i]!, phased[i]];
      const start = origin.starts[2]![axis];
      coordinates[axis] = builder.index(`${counter}${phase ? ` * ${phase.by}` : ''}${start ? ` + ${start}` : ''}`);
      if (phase) conditions.push(`${coordinates[axis]} < ${phase.end}`);
    });
    return { coordinates, live: builder.constant('bool', `(${conditions.join(') && (')})`) };
  };
}

export function planTiledConv(kernel: ConvKernel, context: PlanContext): GpuPlan {
  const { operands } = kernel;
  const type = VALUE_TYPE[operands[0].dtype] as FieldType;
  const implicit = implicitProductOf(kernel);
  // Neighbouring threads take neighbouring columns, so the columns are the factor along which the result lies.
  const step = (operand: 0 | 1): number =>
    Math.min(...implicit.outer[operand].map(({ moves }) => operands[2].strides[moves[2]!.axis]! || Infinity));
  const sides = step(0) < step(1) ? ([1, 0] as const) : ([0, 1] as const);
  const [rows, columns] = [implicit.outer[sides[0]], implicit.outer[sides[1]]];
  const [m, n, k] = [lengthOf(rows), lengthOf(columns), lengthOf(implicit.inner)];
  const tiles = fittingTiles(sides[0] === 0 ? CONV_TILES : CONV_TILES.map(turned), BYTES[type], context.target);
  const batch = implicit.group.length * product(implicit.phases);
  const { tile, parts, partLength } = cheapestTiling(tiles, { batch, m, n, k }, context.target);
  const size = product(convShape(kernel, kernel.computes));
  const indexType = indexTypeOf(kernel, context.dialect, [parts * size, m, n, k]);
  const builder = new PassBuilder(context, { name: 'conv', groupSize: threadsOf(tile), operands, indexType });

  // Groups that read the same part of the image run together.
  const counts = [ceilDiv(m, tile.rows), ceilDiv(n, tile.columns)];
  const grid = [parts, implicit.group.length, counts[sides[0]]!, counts[sides[1]]!, ...implicit.phases];
  const [part, group, ...rest] = builder.unraveller(grid)(builder.launch(product(grid)));
  const origin = originOf(builder, kernel, implicit, [group!, ...rest.slice(2)]);
  const corner = [tile.rows, tile.columns].map((extent, side) =>
    builder.index(`${rest[sides[side]!]} * ${builder.toIndex(extent)}`),
  );
  const whole = builder.size(lengthOf(implicit.inner.filter(({ phased }) => phased === undefined)));
  const [length, end] = [builder.size(partLength), builder.index([whole, ...origin.taps.flat()].join(' * '))];
  const innerStart = builder.index(`${part} * ${length}`);
  const innerEnd = builder.index(builder.op('min', indexType, builder.index(`${innerStart} + ${length}`), end));
  const result = new ConvResult(builder, kernel, parts, part!);

  new TiledProduct(builder, {
    ...{ type, tile, innerStart, innerEnd },
    carrierOf: (side, extent) =>
      new ConvCarrier(builder, {
        ...{ kernel, product: implicit, origin, operand: sides[side] },
        ...{ extent, depth: tile.depth, outerStart: corner[side]!, innerEnd },
      }),
    rowStorer(own, inQuads) {
      const last = columns.at(-1)!;
      const { axis, by } = last.moves[2]!;
      const lanes = inQuads && by === 1 && last.length % QUAD === 0 ? result.lanes(QUAD, axis) : 1;
      const [rowAt, columnAt] = [rows, columns].map((loops) => resultLocator(builder, kernel, loops, origin));
      const runs = upTo(own.length / lanes).map((i) => columnAt!(`${corner[1]} + ${builder.toIndex(own[i * lanes]!)}`));
      return (within, sums) => {
        const row = rowAt!(`${corner[0]} + ${builder.toIndex(within)}`);
        runs.forEach((column, i) => {
          const coordinates = operands[2].strides.map((_, at) => row.coordinates[at] ?? column.coordinates[at]!);
          const live = `${row.live} && ${column.live}`;
          result.store({ coordinates, axis, live }, sums.slice(i * lanes, (i + 1) * lanes));
        });
      };
    },
  }).write();
  return result.finish(context);
}
