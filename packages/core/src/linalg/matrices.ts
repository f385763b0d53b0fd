/** What all of linalg's functions do with their arguments, and small helpers for stacks of matrices. */
import { asDType, checkBuffers, commonDType, composed, workingFloat } from '../api/arrays/parts.js';
import { diagonalOf as mainDiagonalOf } from '../api/arrays/shape-methods.js';
import type { DeviceBuffer } from '../api/buffer.js';
import { where } from '../api/combine.js';
import type { SliceSpec } from '../api/signatures.js';
import { tree } from '../api/tree.js';
import { isFloat, isInteger, type DType } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { floatOf } from '../ir/promote.js';
import { broadcastShapes, showShape, type Shape } from '../ir/shape.js';

/** Matrices along the last two axes. The types know of one dtype, which stands for `f64` too. */
export type Matrix = DeviceBuffer<'f32'>;

export const rowsOf = (x: DeviceBuffer): number => x.shape.at(-2)!;
export const columnsOf = (x: DeviceBuffer): number => x.shape.at(-1)!;
export const batchOf = (x: DeviceBuffer): Shape => x.shape.slice(0, -2);

export function checkMatrices(op: string, x: DeviceBuffer, form: 'square' | 'any' = 'any'): void {
  checkBuffers(op, [x]);
  if (x.shape.length >= 2 && (form === 'any' || rowsOf(x) === columnsOf(x))) return;
  const matrices = form === 'square' ? 'square matrices' : 'matrices';
  throw new ShapeError(`${op}: needs ${matrices} along the last two axes, not shape ${showShape(x.shape)}`);
}

/** Runs `compute` on the inputs as `f32` or `f64`, and rounds its floats to the dtype that the inputs promote to. */
export function inFloats(op: string, inputs: readonly DeviceBuffer[], compute: (...x: Matrix[]) => unknown): never {
  return composed(op, inputs, () => {
    const common = commonDType(inputs);
    if (!isFloat(common) && !isInteger(common) && common !== 'bool')
      throw new DTypeError(`${op}: needs real numbers, not ${common}`);
    const [dtype, wide] = [floatOf(common), workingFloat(common)];
    const result = compute(...inputs.map((x) => asDType(x, wide) as Matrix)) as DeviceBuffer;
    return dtype === wide ? result : tree.map((x) => (x.dtype === wide ? x.cast(dtype) : x), result);
  });
}

/**
 * Runs `solve` on matrices with one batch shape. A `b` of one axis is a vector, which every matrix of `a` gets, and the
 * result then has no axis for columns.
 */
export function withRightSides(
  op: string,
  a: DeviceBuffer,
  b: DeviceBuffer,
  solve: (a: Matrix, b: Matrix) => Matrix,
): never {
  return inFloats(op, [a, b], (left, right) => {
    const isVector = right.shape.length === 1;
    const sides = isVector ? right.unsqueeze(-1) : right;
    if (rowsOf(sides) !== rowsOf(left)) {
      throw new ShapeError(
        `${op}: b must be a vector of length ${rowsOf(left)} or matrices of that many rows, to go with shape ` +
          `${showShape(a.shape)}, not shape ${showShape(b.shape)}`,
      );
    }
    const batch = broadcastShapes(op, [batchOf(left), batchOf(sides)]);
    const spread = (x: Matrix): Matrix => x.broadcastTo([...batch, rowsOf(x), columnsOf(x)]);
    const solution = solve(spread(left), spread(sides));
    return isVector ? solution.squeeze(-1) : solution;
  });
}

export function part<T extends DType>(x: DeviceBuffer<T>, rows: SliceSpec, columns: SliceSpec): DeviceBuffer<T> {
  return x.slice('...', rows, columns);
}

export function diagonalOf<T extends DType>(x: DeviceBuffer<T>, offset = 0): DeviceBuffer<T> {
  return mainDiagonalOf(part(x, [Math.max(-offset, 0)], [Math.max(offset, 0)]));
}

export function identity(like: Matrix, rows: number, columns: number = rows): Matrix {
  return like.device.eye(rows, { columns, dtype: like.dtype });
}

export function zeros(like: Matrix, shape: Shape = like.shape): Matrix {
  return like.device.zeros(shape, { dtype: like.dtype });
}

/** True on the diagonal. */
export function diagonalMask(like: Matrix, n: number): DeviceBuffer<'bool'> {
  return like.device.eye(n, { dtype: 'bool' });
}

/** The symmetric matrix with the lower triangle of `x`. */
export function mirrored(x: Matrix): Matrix {
  return where(x.device.ones([rowsOf(x), rowsOf(x)], { dtype: 'bool' }).tril(), x, x.mT);
}

/** The power of two at or below each magnitude, kept where its reciprocal is normal too. Dividing by it is exact. */
export function powerOfTwoBelow(magnitude: Matrix): Matrix {
  const isWide = (magnitude.dtype as DType) === 'f64';
  const limit = isWide ? 2 ** 1022 : 2 ** 126;
  const bits = magnitude.clip(1 / limit, limit).bitcast(isWide ? 'i64' : 'i32');
  return bits.and(isWide ? 0x7ffn << 52n : 0xff << 23).bitcast(magnitude.dtype);
}
