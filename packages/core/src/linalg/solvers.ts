/** Linear systems, inverses and determinants. */
import { composed } from '../api/arrays/parts.js';
import type { DeviceBuffer } from '../api/buffer.js';
import { where } from '../api/combine.js';
import type { FloatOf, Promoted } from '../api/types.js';
import { isFloat, type DType } from '../ir/dtype.js';
import { CustosError, DTypeError, showValue } from '../ir/errors.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { determinant, inverse, logDeterminant, solved } from './eliminations.js';
import { checkMatrices, diagonalMask, inFloats, rowsOf, withRightSides } from './matrices.js';

/** What matrices of this dtype give: integers give `f32`. */
export type Real<T extends DType> = DeviceBuffer<FloatOf<T>>;

export interface TriangularOptions {
  /** Which triangle of `a` is read. There is no default, since libraries disagree on one. */
  readonly upper: boolean;
  /** Takes the diagonal to be ones, whatever it holds. */
  readonly unitDiagonal?: boolean | undefined;
}

/** The `x` for which `a.matmul(x)` is `b`, which is one vector or matrices. NaN where `a` is singular. */
export function solve<A extends DType, B extends DType>(
  a: DeviceBuffer<A>,
  b: DeviceBuffer<B>,
  ...extra: []
): Real<Promoted<A, B>> {
  checkNoMore('solve', 2, extra);
  checkMatrices('solve', a, 'square');
  return withRightSides('solve', a, b, (left, right) => solved('solve', left, right));
}

/** As `solve`, reading only one triangle of `a`. */
export function solveTriangular<A extends DType, B extends DType>(
  a: DeviceBuffer<A>,
  b: DeviceBuffer<B>,
  options: TriangularOptions,
): Real<Promoted<A, B>> {
  const op = 'solveTriangular';
  const { upper, unitDiagonal } = optionsOf(op, options, ['upper', 'unitDiagonal']);
  if (typeof upper !== 'boolean')
    throw new CustosError(`${op}: say which triangle to read, with { upper: true } or false, not ${showValue(upper)}`);
  checkMatrices(op, a, 'square');
  return withRightSides(op, a, b, (left, right) => {
    const triangle = unitDiagonal ? where(diagonalMask(left, rowsOf(left)), 1, left) : left;
    return solved(upper ? 'solveUpper' : 'solveLower', triangle, right);
  });
}

/** NaN where `a` is singular. `solve` is faster and more exact than a product with this. */
export function inv<T extends DType>(a: DeviceBuffer<T>, ...extra: []): Real<T> {
  checkNoMore('inv', 1, extra);
  checkMatrices('inv', a, 'square');
  return inFloats('inv', [a], inverse);
}

export function det<T extends DType>(a: DeviceBuffer<T>, ...extra: []): Real<T> {
  checkNoMore('det', 1, extra);
  checkMatrices('det', a, 'square');
  return inFloats('det', [a], determinant);
}

/** The determinant as `sign × exp(logAbsDet)`, which does not overflow. A singular matrix gives 0 and −Infinity. */
export function slogdet<T extends DType>(a: DeviceBuffer<T>, ...extra: []): { sign: Real<T>; logAbsDet: Real<T> } {
  checkNoMore('slogdet', 1, extra);
  checkMatrices('slogdet', a, 'square');
  return inFloats('slogdet', [a], (x) => {
    const [sign, logAbsDet] = logDeterminant(x);
    return { sign, logAbsDet };
  });
}

function power(a: DeviceBuffer, n: number): DeviceBuffer {
  if (n === 1) return a;
  const root = power(a, Math.floor(n / 2));
  return n % 2 === 0 ? root.matmul(root) : root.matmul(root).matmul(a);
}

/** `a` multiplied by itself, by repeated squaring. A negative `n` takes the inverse first, and so needs floats. */
export function matrixPower<T extends DType>(a: DeviceBuffer<T>, n: number, ...extra: []): DeviceBuffer<T> {
  const op = 'matrixPower';
  checkNoMore(op, 2, extra);
  checkMatrices(op, a, 'square');
  if (!Number.isSafeInteger(n)) throw new CustosError(`${op}: n must be a whole number, not ${showValue(n)}`);
  if (n < 0 && !isFloat(a.dtype)) throw new DTypeError(`${op}: a negative n needs floats, not ${a.dtype}. Cast first`);
  if (n < 0) return inFloats(op, [a], (x) => power(inverse(x), -n));
  return composed(op, [a], () => {
    if (n > 1) return power(a, n);
    return (n === 1 ? a : a.device.eye(rowsOf(a), { dtype: a.dtype }).broadcastTo(a.shape)).clone();
  });
}
