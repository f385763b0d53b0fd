/** Maps that read along one axis and write along another, where each thread turns a square of vectors in registers. */
import { codeSizeOf } from '../../ir/code-size.js';
import { BYTES } from '../../ir/dtype.js';
import type { MapKernel } from '../../ir/kernel.js';
import { isVector } from './access.js';
import { PassBuilder, indexTypeOf, type PlanContext } from './builder.js';
import { NodePrinter, laneOf, type LaneValues } from './node-printer.js';
import { ceilDiv, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuPass } from './plan.js';
import type { Crossing } from './transpose.js';
import { TUNING } from './tuning.js';

const SIDE = 4;
/** The threads whose accesses the memory serves together. */
const WARP = 32;

function suits(kernel: MapKernel, { axis, staged }: Crossing, { dialect }: PlanContext): boolean {
  const { shape, nodes, operands } = kernel;
  // Otherwise a tile in shared memory is a little faster.
  if (!dialect.guardsAccesses && operands.every(({ dtype }) => BYTES[dtype] >= 4)) return false;
  const last = shape.length - 1;
  const turned = new Set(staged.map((id) => (nodes[id] as { operand: number }).operand));
  const isAligned = operands.every((operand, i) =>
    turned.has(i) ? isVector(operand, axis, SIDE) : operand.strides[last] === 0 || isVector(operand, last, SIDE),
  );
  const fillsTiles = [axis, last].every((own) => shape[own]! % SIDE === 0 && shape[own]! >= TUNING.tileSide);
  return isAligned && fillsTiles && SIDE * SIDE * codeSizeOf(nodes) <= TUNING.unrolledCost && turned.size <= 2;
}

/** `undefined` where the operands make no vectors, or a square takes too many registers. */
export function planBlockTranspose(kernel: MapKernel, crossing: Crossing, context: PlanContext): GpuPass | undefined {
  const groupSize = groupSizeOf(context.target, TUNING.tileGroup);
  if (groupSize < WARP || !suits(kernel, crossing, context)) return undefined;
  const { axis, staged } = crossing;
  const { shape } = kernel;
  const indexType = indexTypeOf(kernel, context.dialect, [product(shape)]);
  const builder = new PassBuilder(context, { name: 'transpose', groupSize, operands: kernel.operands, indexType });
  const printer = new NodePrinter(builder, kernel);

  // Each warp takes a patch of squares that is several wide both ways, so that it reads and writes whole sectors.
  const [down, across] = [TUNING.squareNeighbours, WARP / TUNING.squareNeighbours];
  const warpsDown = Math.min(TUNING.tileSide / SIDE / down, groupSize / WARP);
  const [height, width] = [down * warpsDown, groupSize / (down * warpsDown)];
  const id = builder.localId;
  const y = `(${id} % ${down}u + ${id} / ${WARP}u % ${warpsDown}u * ${down}u)`;
  const x = `(${id} % ${WARP}u / ${down}u + ${id} / ${WARP * warpsDown}u * ${across}u)`;

  const tiles = shape.with(axis, ceilDiv(shape[axis]!, SIDE * height)).with(-1, ceilDiv(shape.at(-1)!, SIDE * width));
  const tile = builder.unraveller(tiles)(builder.launch(product(tiles)));
  const corner = (own: number, squares: number, square: string): { index: string; live: string } =>
    builder.clamp(
      `(${tile.at(own)} * ${builder.toIndex(squares)} + ${builder.toIndex(square)}) * ${builder.toIndex(SIDE)}`,
      builder.size(shape.at(own)!),
    );
  const [top, left] = [corner(axis, height, y), corner(-1, width, x)];
  const live = builder.constant('bool', `${top.live} && ${left.live}`);
  const at = (row: number, column: number): string[] =>
    tile.with(axis, builder.advance(top.index, row)).with(-1, builder.advance(left.index, column));

  const columns = upTo(SIDE).map((column) => printer.at({ coordinates: at(0, column), axis, lanes: SIDE }));
  const rows = upTo(SIDE).map((row) => {
    const turn = (node: number): [number, LaneValues] => [node, columns.map((run) => laneOf(run.values(node), row))];
    return printer.at({ coordinates: at(row, 0), lanes: SIDE, live, known: new Map(staged.map(turn)) });
  });
  for (const run of rows) run.preload(kernel.stores.map(({ node }) => node));
  for (const run of rows) run.store(kernel.stores);
  printer.finish();
  return builder.finish();
}
