/** Maps that read along one axis and write along another, through tiles in shared memory. */
import { BYTES } from '../../ir/dtype.js';
import type { MapKernel } from '../../ir/kernel.js';
import { affordableRuns, threadsToFill } from './access.js';
import { PassBuilder, indexTypeOf, type PlanContext } from './builder.js';
import { fromBits, toBits } from './convert.js';
import { NodePrinter, type LaneRun, type LaneValues } from './node-printer.js';
import { bitsType } from './formulas.js';
import { ceilDiv, ceilPowerOfTwo, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuPass, GpuTarget } from './plan.js';
import { TUNING } from './tuning.js';

/** Less than this stays in the caches however it is read. */
const SMALLEST_TILED = 2 ** 14;
const SMALL_TILE_AREA = 1024;

/** The loads that have their neighbours along `axis`, and not along the last. */
export interface Crossing {
  readonly axis: number;
  readonly staged: readonly number[];
}

/** A tile's extent along the crossing's axis and along the last. */
interface TransposeTile {
  readonly height: number;
  readonly width: number;
}

/** `undefined` where no load crosses the output's rows, or too little is read for that to matter. */
export function crossingOf(kernel: MapKernel): Crossing | undefined {
  const crossAxes = kernel.nodes.map((node) => {
    const strides = node.op === 'load' ? kernel.operands[node.operand]!.strides.map(Math.abs) : [0];
    return strides.at(-1)! > 1 ? strides.indexOf(1) : -1;
  });
  const axis = crossAxes.find((found) => found >= 0);
  if (axis === undefined || product(kernel.shape) < SMALLEST_TILED) return undefined;
  return { axis, staged: upTo(kernel.nodes.length).filter((id) => crossAxes[id] === axis) };
}

function chooseTransposeTile(
  kernel: MapKernel,
  { axis, staged }: Crossing,
  target: GpuTarget,
  groupSize: number,
): TransposeTile | undefined {
  const size = product(kernel.shape);
  const bytes = staged.reduce((total, id) => total + BYTES[bitsType(kernel.nodes[id]!.type)], 0);
  const [rows, columns] = [ceilPowerOfTwo(kernel.shape[axis]!), ceilPowerOfTwo(kernel.shape.at(-1)!)];
  const largest = size >= 8 * threadsToFill(target) ? TUNING.tileArea : SMALL_TILE_AREA;
  for (let area = Math.min(largest, 16 * groupSize, rows * columns); area >= groupSize; area /= 2) {
    const side = area > SMALL_TILE_AREA ? TUNING.tileSide : 32;
    const height = Math.min(rows, area / Math.min(columns, side, area));
    const width = area / height;
    if ((height + 1) * width * bytes <= target.sharedBytes) return { height, width };
  }
  return undefined;
}

/** `undefined` where tiles would not help, or do not fit. */
export function planTranspose(kernel: MapKernel, crossing: Crossing, context: PlanContext): GpuPass | undefined {
  const groupSize = groupSizeOf(context.target, TUNING.tileGroup);
  const tiling = chooseTransposeTile(kernel, crossing, context.target, groupSize);
  if (!tiling) return undefined;
  const { axis, staged } = crossing;
  const { height, width } = tiling;
  const { shape, nodes } = kernel;
  const indexType = indexTypeOf(kernel, context.dialect, [product(shape)]);
  const builder = new PassBuilder(context, { name: 'transpose', groupSize, operands: kernel.operands, indexType });
  const printer = new NodePrinter(builder, kernel);

  const tiles = shape.with(axis, ceilDiv(shape[axis]!, height)).with(-1, ceilDiv(shape.at(-1)!, width));
  const tile = builder.unraveller(tiles)(builder.launch(product(tiles)));
  const top = builder.index(`${tile[axis]} * ${builder.toIndex(height)}`);
  const left = builder.index(`${tile.at(-1)} * ${builder.toIndex(width)}`);
  const [rows, columns] = [builder.size(shape[axis]!), builder.size(shape.at(-1)!)];
  const runAt = (y: string, x: string, known = new Map<number, LaneValues>()): LaneRun => {
    const row = builder.clamp(`${top} + ${builder.toIndex(y)}`, rows);
    const column = builder.clamp(`${left} + ${builder.toIndex(x)}`, columns);
    const live = builder.constant('bool', `${row.live} && ${column.live}`);
    return printer.at({ coordinates: tile.with(axis, row.index).with(-1, column.index), live, known });
  };
  /** The place of a thread's `turn`th element, as its quotient and remainder by `side`. */
  const split = (turn: string, side: number): [string, string] => {
    const [whole, part] = [`${builder.localId} / ${side}u`, `${builder.localId} % ${side}u`];
    if (side <= groupSize) return [`(${whole} + ${turn} * ${groupSize / side}u)`, `(${part})`];
    return [`(${turn} / ${side / groupSize}u)`, `(${part} + (${turn} % ${side / groupSize}u) * ${groupSize}u)`];
  };
  // The odd pitch keeps both a row and a column of the tile spread over the banks.
  const arrays = staged.map((id) => builder.shared(bitsType(nodes[id]!.type), (height + 1) * width));
  const cell = (array: number, y: string, x: string): string => `${arrays[array]}[${x} * ${height + 1}u + ${y}]`;
  const turns = (height * width) / groupSize;

  const reads = upTo(turns).map((turn) => {
    const [x, y] = split(`${turn}u`, height);
    const run = runAt(y, x);
    return { x, y, values: staged.map((id) => toBits(builder, nodes[id]!.type, run.values(id)[0]!)) };
  });
  for (const { x, y, values } of reads) values.forEach((bits, array) => builder.assign(cell(array, y, x), bits));
  builder.barrier();

  const roots = kernel.stores.map(({ node }) => node);
  const atOnce = affordableRuns(nodes, nodes.filter((node) => 'operand' in node).length, 1, turns);
  builder.for({ to: turns, step: atOnce }, (turn) => {
    const runs = upTo(atOnce).map((more) => {
      const [y, x] = split(`(${turn} + ${more}u)`, width);
      const fetch = (id: number, array: number): [number, LaneValues] => {
        const { type } = nodes[id]!;
        return [id, [builder.constant(type, fromBits(builder, type, cell(array, y, x)))]];
      };
      return runAt(y, x, new Map(staged.map(fetch)));
    });
    for (const run of runs) run.preload(roots);
    for (const run of runs) run.store(kernel.stores);
  });
  printer.finish();
  return builder.finish();
}
