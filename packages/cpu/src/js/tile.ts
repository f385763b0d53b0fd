/** A block is a tile: a few rows along one axis by a few columns along another, row-major in the registers. */
import type { KernelOperand } from '@custos/core/backend';
import type { Arguments } from './memory.js';
import { BLOCK } from './registers.js';

/** Columns of a tile over memory that runs along the rows: few enough that their cache lines stay loaded. */
const TRANSPOSED_COLUMNS = 16;

export interface Tiling {
  /** -1 where there is only one axis. */
  readonly rowAxis: number;
  readonly columnAxis: number;
  /** The most rows and columns in a tile. */
  readonly rows: number;
  readonly columns: number;
}

export function chooseTiling(shape: readonly number[], operands: readonly KernelOperand[], rowAxis: number): Tiling {
  const columnAxis = shape.length - 1;
  const height = shape[rowAxis] ?? 1;
  const transposed = operands.some(
    ({ strides }) => Math.abs(strides[rowAxis] ?? 0) === 1 && Math.abs(strides[columnAxis]!) > 1,
  );
  const widest = transposed ? Math.max(TRANSPOSED_COLUMNS, Math.floor(BLOCK / height)) : BLOCK;
  const columns = Math.min(shape[columnAxis]!, widest);
  return { rowAxis, columnAxis, rows: Math.min(height, Math.floor(BLOCK / columns)), columns };
}

/** Where one command has got to. */
export class Tile {
  /** The coordinates of the tile's first position. */
  readonly origin: number[];
  rows = 1;
  columns = 1;

  constructor(
    readonly command: Arguments,
    private readonly shape: readonly number[],
    private readonly tiling: Tiling,
  ) {
    this.origin = shape.map(() => 0);
    this.fit();
  }

  get size(): number {
    return this.rows * this.columns;
  }

  offsetBy(strides: readonly number[]): number {
    let offset = 0;
    for (let axis = 0; axis < strides.length; axis++) offset += this.origin[axis]! * strides[axis]!;
    return offset;
  }

  /** Moves to the next tile over the axes from `first` up to `end`. After the last, it returns to the first. */
  advance(first: number, end: number): boolean {
    const { origin, shape, tiling } = this;
    let axis = end - 1;
    for (; axis >= first; axis--) {
      origin[axis]! += axis === tiling.columnAxis ? tiling.columns : axis === tiling.rowAxis ? tiling.rows : 1;
      if (origin[axis]! < shape[axis]!) break;
      origin[axis] = 0;
    }
    this.fit();
    return axis >= first;
  }

  private fit(): void {
    const { rowAxis, columnAxis, rows, columns } = this.tiling;
    if (rowAxis >= 0) this.rows = Math.min(rows, this.shape[rowAxis]! - this.origin[rowAxis]!);
    this.columns = Math.min(columns, this.shape[columnAxis]! - this.origin[columnAxis]!);
  }
}

/** Some work on the current tile. */
export type Step = (tile: Tile) => void;

export function runSteps(steps: readonly Step[], tile: Tile): void {
  for (let i = 0; i < steps.length; i++) steps[i]!(tile);
}

/** Steps a position through `shape` in row-major order. After the last, it returns to the first. */
function nextPosition(position: number[], shape: readonly number[]): boolean {
  for (let axis = position.length - 1; axis >= 0; axis--) {
    if (++position[axis]! < shape[axis]!) return true;
    position[axis] = 0;
  }
  return false;
}

/** Visits each row along the last axis, with where it begins in each operand. */
export function forEachRow(
  { shape, operands }: { readonly shape: readonly number[]; readonly operands: readonly KernelOperand[] },
  offsets: readonly number[],
  visit: (starts: readonly number[]) => void,
): void {
  const position = shape.slice(1).map(() => 0);
  const starts = [...offsets];
  do {
    for (let operand = 0; operand < operands.length; operand++) {
      const { strides } = operands[operand]!;
      let start = offsets[operand]!;
      for (let axis = 0; axis < position.length; axis++) start += position[axis]! * strides[axis]!;
      starts[operand] = start;
    }
    visit(starts);
  } while (nextPosition(position, shape));
}
